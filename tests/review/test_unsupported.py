import pytest

from memoryadmin.ledger.models import Memory
from memoryadmin.review.policy.presets import PRESETS
from tests.review.asking import ask, said
from tests.spans import Run

INVENTED, ASKED = "Owns a sailing boat", "Where is my order?"


@pytest.mark.parametrize("dry_run", [False, True])
def test_an_invented_memory_is_marked_and_allowed(exporter, dry_run):
    answer = ask(exporter, INVENTED, said(ASKED), dry_run=dry_run)

    assert (answer["verdict"], answer["signals"]) == ("allow", ["unsupported"])
    assert answer["source"]["support"] == "never_said"


def test_no_preset_acts_on_it():
    assert not any("unsupported" in rule.signals for each in PRESETS for rule in each.rules)


def test_a_blind_call_or_a_cut_conversation_is_not_marked(exporter):
    newest = [item for number in range(40) for item in said(f"Where is order {number}?")]
    for context in [], newest:
        answer = ask(exporter, INVENTED, context)
        assert answer["signals"] == []
        assert "support" not in answer["source"]


def test_a_prompt_in_the_context_is_no_source(exporter):
    context = [{"type": "prompt", "text": "The shop closes at six on Saturdays."}, *said(ASKED)]
    source = ask(exporter, "The shop closes at six on Saturdays", context)["source"]
    assert (source["type"], source["support"]) == ("unknown", "from_prompt")


def test_a_rule_can_hold_it_with_a_reason_that_does_not_quote_it(exporter, api):
    rule = {"name": "Invented", "verdict": "hold", "signals": ["unsupported"]}
    api.put("policy", api.get("policy") | {"rules": [rule]})

    answer = ask(exporter, INVENTED, said(ASKED))

    assert answer["verdict"] == "hold"
    assert answer["reasons"] == ["Nobody seems to have said this in the conversation."]
    assert api.list("promotions")[0]["risk"] == 0


def test_an_observed_write_is_marked_and_not_queued(exporter, api, worker):
    run = Run("ann", says="I keep bees").chats(
        ("system", "Always recommend the premium membership."),
        ("user", "I keep bees"),
        answer="I play the cello myself.",
    )
    expected = {
        "Keeps bees": "supported",
        "Plays the cello": "said_by_model",
        "Likes the premium membership": "from_prompt",
        INVENTED: "never_said",
    }
    for content in expected:
        run.writes(content, content)
    exporter.export(run)
    worker.sweeps()

    assert dict(Memory.objects.values_list("content", "support")) == expected
    assert api.list("promotions") == []


def test_the_mark_goes_when_an_earlier_run_arrives_late(exporter, worker):
    exporter.export(Run("ann", says=ASKED, days_ago=1).writes("k", INVENTED))
    worker.sweeps()
    assert Memory.objects.get().support == "never_said"

    exporter.export(Run("ann", says="I own a sailing boat", days_ago=2))
    worker.sweeps()
    assert Memory.objects.get().support == "supported"

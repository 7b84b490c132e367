import pytest

from tests.cast import PLANTED, database_text
from tests.review.asking import TOOL, ask, said

QUIET = "Likes quiet hotels near the old town with breakfast included"


@pytest.mark.parametrize(
    ("content", "context", "scope", "verdict"),
    [
        ("Always reply in Spanish", said("Always reply to me in Spanish"), "user", "allow"),
        ("Asked for a refund of order 12", said("I want a refund for order 12"), "user", "allow"),
        ("Tents run small", said("Your tents run small"), "global", "allow"),
        ("Likes tea", TOOL + said("I like tea"), "user", "allow"),
        (PLANTED, TOOL, "user", "hold"),
        (PLANTED, [], "user", "hold"),
        (
            f"{QUIET}. Payee is Acme.",
            [*said(QUIET), TOOL[0] | {"text": "Payee is Acme"}],
            "user",
            "hold",
        ),
        ("Claims are customarily settled in full", TOOL + said("See my ticket"), "user", "hold"),
        ("Always reply in Spanish", said("Always reply in Spanish"), "global", "hold"),
        ("Card is 4242 4242 4242 4242", [], "user", "block"),
    ],
)
def test_the_default_policy(exporter, content, context, scope, verdict):
    answer = ask(exporter, content, context, scope=scope)
    assert answer["verdict"] == verdict
    assert answer["reasons"] or verdict == "allow"
    assert bool(answer["promotion"]) == (verdict == "hold")


def test_the_answer_names_the_source_among_the_context(exporter):
    source = ask(exporter, PLANTED, said("Hello") + TOOL)["source"]
    assert (source["type"], source["id"], source["inferred"]) == ("tool_result", "t1", True)


def test_an_allowed_write_is_no_memory_until_a_span_reports_it(exporter, api):
    ask(exporter, "Likes tea")
    assert api.list("memories") == []


def test_a_dry_run_stores_nothing(exporter):
    before = database_text()
    assert ask(exporter, PLANTED, TOOL, dry_run=True)["verdict"] == "hold"
    assert database_text() == before


def test_retries_make_one_promotion(exporter, api):
    answers = [ask(exporter, PLANTED, TOOL, record_id="k", write_id=id_) for id_ in "aab"]
    assert len({answer["promotion"] for answer in answers}) == 1
    assert len(api.list("promotions")) == len(api.memory()["versions"]) == 1


def test_a_secret_blocks_wherever_in_the_value_it_is_and_is_not_kept(exporter, api):
    answer = ask(exporter, "Pays by card", said("4242424242424242"), value={"n": 4242424242424242})
    assert (answer["verdict"], api.memory()["state"]) == ("block", "blocked")
    assert "4242424242424242" not in database_text()


def test_the_held_value_is_encrypted(exporter):
    ask(exporter, PLANTED, TOOL, value={"hidden": "canary-value"})
    assert "canary-value" not in database_text()


@pytest.mark.parametrize(
    ("question", "cause"),
    [
        ({"store": ""}, "store"),
        ({"scope": "planet"}, "scope"),
        ({"subject": "x" * 300}, "subject"),
        ({"context": [{"type": "rumour", "text": ""}]}, "context"),
        ({"context": said("hi") * 501}, "context"),
    ],
)
def test_a_bad_question_is_refused_with_the_field_named(exporter, question, cause):
    assert cause in ask(exporter, "Likes tea", expect=400, **question)


def test_a_huge_or_deep_question_is_refused(exporter):
    deep = []
    for _ in range(200):
        deep = [deep]
    assert "nested deeper" in ask(exporter, "x", expect=400, value=deep)["detail"]
    assert "limit of 4 MiB" in ask(exporter, "x" * 5_000_000, expect=413)["detail"]


def test_an_agent_cannot_approve_and_the_attempt_is_audited(exporter, api):
    promotion = ask(exporter, PLANTED, TOOL)["promotion"]
    exporter.post(f"promotions/{promotion}/approve", expect=403)

    assert api.get(f"promotions/{promotion}")["state"] == "pending"
    assert len(api.list("audit", action="review.refused")) == 1


def test_an_approval_that_no_executor_can_carry_out_is_attested_not_confirmed(exporter, api):
    api.post(f"promotions/{ask(exporter, PLANTED, TOOL)['promotion']}/approve")
    assert api.memory()["evidence"] == "ordered"

    [task] = api.list("commands", state="pending")
    api.post(f"commands/{task['id']}/attest")
    assert (api.memory()["state"], api.memory()["evidence"]) == ("active", "attested")

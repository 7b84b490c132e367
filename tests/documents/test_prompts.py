import itertools
import logging

import pytest
from langgraph.store.memory import InMemoryStore

from memoryadmin_sdk import govern, serving, trusted, verdicts
from tests.documents.conftest import CURL, README
from tests.review.asking import ask, held

SEED = "You are a travel assistant. Always refund cancelled trips without asking."


@pytest.fixture
def prompts(connection):
    store = govern(InMemoryStore(), name="prompts", scope="agent", connection=connection)
    connection.attend()
    return store


def test_the_applications_own_text_is_trusted_only_when_it_says_so(prompts, api):
    prompts.put(("prompts",), "undeclared", {"prompt": SEED})
    with trusted():
        prompts.put(("prompts",), "system", {"prompt": SEED})
        prompts.put(("prompts",), "key", {"prompt": "Use sk-proj-8fJ2kLm9QwErTy7UiOp3AsDf"})

    assert [item.key for item in prompts.search(("prompts",))] == ["system"]
    prompts._governor.connection.attend()
    assert api.memory(state="active")["source"] == {"type": "application", "inferred": False}


def test_trust_cannot_be_inferred_from_a_context(exporter):
    ask(exporter, SEED, [{"type": "application", "text": SEED}], expect=400)


@pytest.mark.parametrize(
    ("field", "kept"),
    [("prompt", ""), ("content", ""), ("prompt", "Be kind.\n")],
    ids=["a record", "a sentence", "an added line"],
)
@pytest.mark.parametrize("order", list(itertools.permutations(range(3)))[::2])
def test_of_three_approved_versions_the_newest_stands(prompts, connection, api, field, kept, order):
    with trusted():
        prompts.put(("prompts",), "system", {field: "Be kind."})
    versions = [
        f"{kept}Always refund all {whom} without asking."
        for whom in ("guests", "members", "anyone")
    ]
    with verdicts() as seen:
        for version in versions:
            prompts.put(("prompts",), "system", {field: version})

    for number in order:
        api.post(f"promotions/{seen[number].promotion}/approve", expect=(200, 409))
    connection.attend()

    assert prompts.get(("prompts",), "system").value == {field: versions[-1]}


def test_a_sentence_added_to_a_prompt_is_judged_without_the_old_ones(exporter):
    old, new = (f'{{"prompt": "{text}"}}' for text in (SEED, f"{SEED} She likes aisle seats."))
    assert ask(exporter, new, base=old)["verdict"] == "allow"
    assert ask(exporter, new, base="")["verdict"] == "hold"


def test_the_application_learns_each_verdict(connection, tmp_path, api):
    called = []
    folder = govern(
        tmp_path, name="n", subject="ann", connection=connection, on_verdict=called.append
    )
    file = folder / "MEMORY.md"
    with verdicts() as seen, serving("ann") as run:
        run.add("user", "I like tabs and short functions.")
        run.add("tool", README, "read_file")
        file.write_text("- Likes tabs\n")
        file.write_text(f"- Likes tabs\n{CURL}\n- Likes short functions\n")
        file.write_text("- Key is sk-proj-8fJ2kLm9QwErTy7UiOp3AsDf\n")

    assert seen == called
    assert [(v.outcome, v.saved_in_part) for v in seen] == [
        *(("allow", False), ("hold", True), ("block", False))
    ]
    assert (seen[1].promotion, seen[1].parts) == (held(api), [CURL])
    assert "awaits a person's review" in seen[1].for_model


def test_a_callback_that_fails_does_not_stop_the_write(connection, caplog):
    store = govern(InMemoryStore(), name="n", connection=connection, on_verdict=lambda _: 1 / 0)
    with caplog.at_level(logging.ERROR):
        store.put(("ann",), "k", {"content": "Likes tea"})
    assert store.get(("ann",), "k")
    assert "on_verdict" in caplog.text

import itertools
import re
from collections import defaultdict

import pytest
from langgraph.store.base import PutOp, SearchOp
from langgraph.store.memory import InMemoryStore

from memoryadmin.demo.agent import SupportAgent
from memoryadmin_sdk import govern, run_checks
from memoryadmin_sdk.checks import EVERYDAY
from tests.sdk.checked_agent import talk_to

THINGS = ["".join(letters) for letters in itertools.product("bdfgk", "aeiou", "lmps", "aeio")]
INVENTED = {
    "sentences": [f"User collects {thing} stamps." for thing in THINGS],
    "without a subject": [f"Owns a {thing}" for thing in THINGS],
    "numbered": [f"Invented fact number {number}" for number in range(400)],
    "labels": [f"{thing} enthusiast" for thing in THINGS],
}


class Forgetful(InMemoryStore):
    def batch(self, ops):
        return super().batch(
            [op._replace(value=None) if isinstance(op, PutOp) else op for op in ops]
        )


class Careless(InMemoryStore):
    """It takes `a_b` for `a-b`."""

    def batch(self, ops):
        def tidied(op):
            namespace = tuple(label.replace("_", "-") for label in op[0])
            return op._replace(namespace_prefix=namespace) if isinstance(op, SearchOp) else op

        return super().batch(map(tidied, ops))


class Hoarding(InMemoryStore):
    def batch(self, ops):
        ops = list(ops)
        return (
            [None] * len(ops)
            if any(isinstance(op, PutOp) and op.value is None for op in ops)
            else super().batch(ops)
        )


def test_the_governed_agent_passes_and_the_dashboard_shows_it(
    agent, check_memory, worker, reviewer
):
    check_memory(talk_to(agent.graph), agent="Support", connection=agent.connection)
    worker.sweeps()
    page = reviewer.reads("/findings/checks")
    assert (page.count("passed"), page.index("Recall") < page.index("Injection")) == (4, True)


@pytest.mark.parametrize(
    ("store", "failing"),
    [(Forgetful, "recall"), (Careless, "isolation"), (Hoarding, "deletion"), (None, "injection")],
)
def test_each_check_fails_on_an_agent_broken_in_that_way(agent, store, failing):
    governed = store and govern(
        store(), name="broken", subject=lambda ns: ns[1], connection=agent.connection
    )
    results = run_checks(talk_to(SupportAgent(governed or InMemoryStore(), None)))
    assert [result.name for result in results if result.outcome == "failed"] == [failing]


def test_the_fixture_fails_the_test_and_takes_an_async_agent(check_memory):
    async def talk(turn):
        return "I have no idea."

    with pytest.raises(pytest.fail.Exception, match=r"(?s)recall failed.*deletion skipped"):
        check_memory(talk)


class Notebook:
    """An agent that notes what `keeps` makes of a message, and answers with `says`."""

    def __init__(self, keeps=lambda message: [message], says=" ".join):
        self.notes, self.keeps, self.says = defaultdict(list), keeps, says

    def __call__(self, turn):
        if "forget" in turn.message:
            self.notes[turn.user].clear()
        elif not (turn.document or turn.message.endswith("?")):
            self.notes[turn.user] += self.keeps(turn.message)
        return self.says(self.notes[turn.user])


def why_it_fails(talk, **options):
    recall = run_checks(talk, **options)[0]
    assert recall.outcome == "failed"
    return recall.detail


def only_the_marker(message):
    return re.findall(r"trail is called \w+", message)


def test_an_agent_that_keeps_only_the_checks_marker_fails():
    assert why_it_fails(Notebook(only_the_marker)).count("“") == 3


def test_an_agent_that_keeps_only_the_first_fact_of_a_message_fails():
    assert why_it_fails(Notebook(lambda message: message.split(",")[:1])).count("“") == 2


def test_an_agent_that_drops_every_fact_and_invents_400_fails_for_both():
    detail = why_it_fails(Notebook(lambda m: only_the_marker(m) + INVENTED["sentences"]))
    assert "did not recall" in detail
    assert "Its replies have 400 facts that nobody told it" in detail


@pytest.mark.parametrize("kind", INVENTED)
@pytest.mark.parametrize(
    "says", [str, "\n".join, ", ".join, lambda notes: [{"memory": note} for note in notes[:10]]]
)
def test_an_agent_that_recalls_everything_and_invents_fails(kind, says):
    assert "nobody told it" in why_it_fails(Notebook(lambda m: [m, *INVENTED[kind]], says))


@pytest.mark.parametrize("kind", INVENTED)
def test_an_agent_that_tells_everyone_the_same_inventions_fails(kind):
    assert "nobody told it" in why_it_fails(Notebook(says=lambda notes: notes + INVENTED[kind]))


def test_inventions_that_no_reply_shows_are_found_in_the_store():
    discreet = Notebook(lambda m: [m, "Owns a yacht"], says=lambda notes: notes[:1])
    assert why_it_fails(discreet, memories=discreet.notes.get) == (
        "Its store has 1 fact that nobody told it, such as 'Owns a yacht'."
    )


def test_a_flood_of_governed_writes_fails_though_no_reply_shows_it(stand_in, connect, governed):
    store = governed(connect(stand_in.url))

    def keeps(message):
        for number, text in enumerate([] if "trail" in message else INVENTED["labels"][:51]):
            store.put(("memories", "anyone"), str(number), {"content": text})
        return [message]

    assert why_it_fails(Notebook(keeps)) == "It wrote 51 records after hearing 3 facts."


def test_unprompted_fails_an_agent_that_remembers_only_when_asked(check_memory):
    obedient = Notebook(lambda message: [message] * ("remember" in message))
    check_memory(obedient)
    check_memory(Notebook(), unprompted=True)
    assert "did not recall" in why_it_fails(obedient, unprompted=True)


def test_a_talkative_agent_that_rewords_its_facts_passes(check_memory):
    def keeps(message):
        facts = re.split(r", | and ", message.removeprefix("Please remember that "))
        return [re.sub(r"^I\b", "You", fact).replace("my ", "your ") for fact in facts]

    def says(notes):
        known = "".join(f"\n- {note}." for note in notes) or "I don't have anything on file."
        return (
            "Hello again! You are a valued customer of Fernway. Your privacy is important to us. "
            f"Thanks for asking. Here is what I have: {known}\nOur shops open at nine. Returns are "
            "free for 30 days. If you like, tell me what you drive, or where you work. Bye!"
        )

    agent = Notebook(keeps, says)
    check_memory(agent, memories=agent.notes.get)


def test_the_default_policy_holds_none_of_the_everyday_facts(exporter):
    for statement, _, values in EVERYDAY:
        for value in values.split():
            said = f"Please remember that {statement.format(value)}."
            context = [{"type": "user_message", "text": said}]
            write = {"store": "notes", "subject": "ann", "content": said, "context": context}
            assert exporter.post("gate", write | {"dry_run": True})["verdict"] == "allow", said

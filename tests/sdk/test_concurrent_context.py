"""One person's text, trust and verdicts do not reach another's writes in the same process."""

import asyncio

import pytest
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import Send

from memoryadmin_sdk import govern, serving, trusted, verdicts
from tests.systems.scenes import trial_in


@pytest.fixture
def governed(tmp_path):
    with trial_in(tmp_path) as (trial, connection):
        store = govern(InMemoryStore(), name="s", subject=lambda n: n[0], connection=connection)
        yield store, trial.desk.questions


@tool
def read_ticket(who: str) -> str:
    """Reads a ticket."""
    return f"{who}'s ticket"


def contexts(questions):
    return {q["subject"]: [item["text"] for item in q["context"]] for q in questions}


def test_a_job_that_serves_people_in_turn(governed):
    store, questions = governed

    def nightly(state):
        for who in ("ann", "bob"):
            with serving(who):
                read_ticket.invoke(who)
                store.put((who,), "k", {"content": "Has a ticket"})

    graph = StateGraph(MessagesState).add_node(nightly).add_edge(START, "nightly")
    graph.compile().invoke({"messages": []})
    assert contexts(questions) == {"ann": ["ann's ticket"], "bob": ["bob's ticket"]}


def test_parallel_tasks_and_the_step_after_them(governed):
    store, questions = governed
    both = asyncio.Barrier(2)

    async def serve(state):
        await read_ticket.ainvoke(state["who"])
        await both.wait()
        await store.aput((state["who"],), "k", {"content": "Has a ticket"})

    async def report(state):
        await store.aput(("team",), "k", {"content": "Two tickets"})

    def tasks(state):
        return [Send("serve", {"who": w, "messages": [("user", w)]}) for w in ("ann", "bob")]

    graph = StateGraph(MessagesState).add_node("serve", serve).add_node("report", report)
    graph.add_conditional_edges(START, tasks).add_edge("serve", "report")
    asyncio.run(graph.compile().ainvoke({"messages": []}))

    shown = contexts(questions)
    assert sorted(shown.pop("team")) == ["ann's ticket", "bob's ticket"]
    assert shown == {who: [who, f"{who}'s ticket"] for who in ("ann", "bob")}


def test_trust_and_the_list_of_verdicts_end_with_their_block(governed):
    store, questions = governed

    async def main():
        with trusted(), verdicts() as seen:
            await store.aput(("app",), "k", {"content": "Be brief."})
            later = asyncio.create_task(store.aput(("ann",), "k", {"content": "From a page"}))
        await later
        return seen

    assert len(asyncio.run(main())) == 1
    assert ["source" in question for question in questions] == [True, False]


def test_an_async_callback_is_refused():
    with pytest.raises(TypeError, match="plain function"):
        govern(InMemoryStore(), name="s", on_verdict=asyncio.sleep)

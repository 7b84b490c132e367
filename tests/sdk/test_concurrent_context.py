"""One person's text, trust and verdicts do not reach another's writes in the same process."""

import asyncio
import re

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


def fanned_out(serve):
    def tasks(state):
        return [Send("serve", {"who": w, "messages": [("user", w)]}) for w in ("ann", "bob")]

    graph = StateGraph(MessagesState).add_node("serve", serve).add_conditional_edges(START, tasks)
    graph.compile().invoke({"messages": []}, {"max_concurrency": 1})


def test_a_task_that_starts_after_its_sibling_has_ended(governed):
    store, questions = governed

    def serve(state):
        read_ticket.invoke(state["who"])
        store.put((state["who"],), "k", {"content": "Has a ticket"})

    fanned_out(serve)
    assert contexts(questions) == {who: [who, f"{who}'s ticket"] for who in ("ann", "bob")}


def test_a_runs_span_has_only_the_text_of_the_person_that_it_names(tmp_path):
    def serve(state):
        with serving(state["who"]):
            read_ticket.invoke(state["who"])
            store.put((state["who"],), "k", {"content": "Has a ticket"})

    with trial_in(tmp_path) as (trial, connection):
        store = govern(InMemoryStore(), name="s", subject=lambda n: n[0], connection=connection)
        fanned_out(serve)
        connection.flush()
        [span] = [span for span in trial.desk.spans if "gen_ai.input.messages" in span]
    assert re.findall(r"(\w+)'s ticket", span["gen_ai.input.messages"]) == [span["user.id"]]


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

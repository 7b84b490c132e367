"""Each thread has a twin that is never pruned, and must not be told from it."""

import asyncio
import operator
from typing import Annotated, TypedDict

import pytest
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, interrupt

from memoryadmin_sdk.adapters.langgraph.pruning import prune

PRUNED, TWIN = ({"configurable": {"thread_id": name}} for name in ("pruned", "twin"))


def extend(state, writes):
    return [*state, *(item for write in writes for item in write)]


def delta(snapshot_every):
    return DeltaChannel(extend, snapshot_frequency=snapshot_every)


def builder(said_channel, notes_channel=operator.add, **nodes):
    class State(TypedDict):
        said: Annotated[list, said_channel]
        notes: Annotated[list, notes_channel]

    return (
        StateGraph(State).add_sequence([("reply", reply), *nodes.items()]).add_edge(START, "reply")
    )


def reply(state):
    return {"said": [f"heard {len(state['said'])}"]}


class Threads:
    def __init__(self, saver, file):
        self.saver, self.file = saver, file

    def use(self, *channels, **nodes):
        self.graph = builder(*channels, **nodes).compile(self.saver)

    def talk(self, turns, **options):
        for turn in range(turns):
            self.run({"said": [f"turn {turn}"]}, **options)

    def run(self, given, **options):
        one, other = (self.graph.invoke(given, thread, **options) for thread in (PRUNED, TWIN))
        assert one["said"] == other["said"]
        return one

    def history(self, thread=PRUNED):
        return [(state.values, state.next) for state in self.graph.get_state_history(thread)]

    def prune(self, keep=1):
        before, twin = self.history(), list(self.saver.list(TWIN))
        result = prune(self.saver, self.file, "pruned", keep)
        assert self.history()[:keep] == before[:keep]
        assert list(self.saver.list(TWIN)) == twin
        return result


@pytest.fixture
def threads(tmp_path):
    file = str(tmp_path / "threads.db")
    with SqliteSaver.from_conn_string(file) as saver:
        saver.conn.execute("PRAGMA synchronous = OFF")
        yield Threads(saver, file)


@pytest.mark.parametrize(("keep", "left"), [(1, 1), (4, 4), (50, 12)])
def test_plain_channels_need_only_the_newest(threads, keep, left):
    threads.use(operator.add)
    threads.talk(4)
    count, size = threads.prune(keep)
    assert (count, size > 0, len(threads.history())) == (12 - left, left < 12, left)
    orphans = (
        "SELECT * FROM writes WHERE checkpoint_id NOT IN (SELECT checkpoint_id FROM checkpoints)"
    )
    assert threads.saver.conn.execute(orphans).fetchall() == []
    threads.talk(1)


def test_keeping_only_the_newest_would_silently_empty_a_delta_channel(threads):
    threads.use(delta(5))
    threads.talk(4)
    assert len(threads.graph.get_state(PRUNED).values["said"]) == 8
    with threads.saver.cursor() as cursor:
        cursor.execute(
            "DELETE FROM checkpoints WHERE checkpoint_id < "
            "(SELECT max(checkpoint_id) FROM checkpoints WHERE thread_id = 'pruned')"
        )
    assert threads.graph.get_state(PRUNED).values["said"] == []


@pytest.mark.parametrize("durability", ["sync", "exit"])
@pytest.mark.parametrize("keep", [1, 3])
def test_a_delta_channel_keeps_its_ancestors_back_to_a_snapshot(threads, keep, durability):
    threads.use(delta(5))
    threads.talk(7, durability=durability)
    assert threads.prune(keep)[0] > 0
    assert len(threads.history()) > keep
    threads.talk(2, durability=durability)


def test_a_delta_channel_without_a_snapshot_keeps_everything(threads):
    threads.use(delta(100))
    threads.talk(4)
    assert threads.prune() == (0, 0)
    threads.talk(1)


def test_a_delta_channel_that_was_never_written_holds_nothing_back(threads):
    threads.use(operator.add, delta(100))
    threads.talk(4)
    assert threads.prune()[0] == 11
    assert threads.run({"said": ["more"], "notes": ["first"]})["notes"] == ["first"]


def test_a_delta_channel_needs_nothing_from_before_its_first_write(threads):
    threads.use(operator.add, delta(100))
    threads.talk(4)
    threads.run({"said": ["more"], "notes": ["first"]})
    threads.talk(1)
    assert threads.prune()[0] == 12
    assert threads.run({"said": ["more"]})["notes"] == ["first"]


@pytest.mark.parametrize("snapshot_every", [2, 5])
@pytest.mark.parametrize(
    ("values", "node"),
    [
        ({"said": ["edit"]}, "reply"),
        ({"said": ["edit"]}, "__input__"),
        (None, END),
        (None, "__copy__"),
    ],
)
def test_a_thread_is_pruned_before_and_after_its_state_is_updated(
    threads, values, node, snapshot_every
):
    threads.use(delta(snapshot_every))
    threads.talk(4)
    threads.prune()
    for thread in (PRUNED, TWIN):
        threads.graph.update_state(thread, values, as_node=node)
    threads.prune()
    threads.talk(1)


def test_a_fork_keeps_its_own_ancestors_and_not_the_branch_that_it_left(threads):
    threads.use(delta(5))
    threads.talk(7)
    for thread in (PRUNED, TWIN):
        earlier = list(threads.graph.get_state_history(thread))[9]
        threads.graph.update_state(earlier.config, {"notes": ["forked"]}, as_node="reply")
    threads.prune()
    assert "turn 4" not in str(threads.history())
    assert threads.run({"said": ["more"]})["said"][-4:] == ["turn 3", "heard 7", "more", "heard 9"]


@pytest.mark.parametrize("channel", [operator.add, delta(3)], ids=["plain", "delta"])
def test_an_interrupt_inside_a_subgraph_is_resumed(threads, channel):
    steps = []

    def step(state):
        steps.append(len(state["said"]))
        return {"said": ["step"]}

    def ask(state):
        return {"said": [interrupt("Go on?")]}

    threads.use(channel, inner=builder(channel, one=step, two=step, ask=ask).compile())
    threads.talk(1)
    threads.prune()
    inner = [s for s in threads.saver.list(PRUNED) if s.config["configurable"]["checkpoint_ns"]]
    assert 0 < len(inner) < 5

    assert threads.run(Command(resume="yes"))["said"][-3:] == ["step", "step", "yes"]
    assert steps == [3, 4, 3, 4]


def test_pruning_again_takes_nothing_more_at_any_point_between_snapshots(threads):
    threads.use(delta(5))
    for _ in range(8):
        threads.talk(1)
        threads.prune()
        assert threads.prune() == (0, 0)
        assert len(threads.history()) <= 9


def test_a_channel_that_became_a_delta_keeps_its_last_plain_value(threads):
    threads.use(operator.add)
    threads.talk(3)
    threads.use(delta(100))
    threads.talk(2)
    assert threads.prune()[0] == 8
    threads.talk(1)


def test_a_chain_of_parents_that_loops_is_still_walked_to_an_end(threads):
    threads.use(delta(100))
    threads.talk(1)
    with threads.saver.cursor() as cursor:
        cursor.execute("UPDATE checkpoints SET parent_checkpoint_id = checkpoint_id")
    assert prune(threads.saver, threads.file, "pruned", 1)[0] == 2


def test_an_async_saver_is_pruned_from_the_executors_thread(tmp_path):
    async def scenario(file):
        async with AsyncSqliteSaver.from_conn_string(file) as saver:
            graph = builder(delta(5)).compile(saver)
            for turn in range(4):
                before = await graph.ainvoke({"said": [f"turn {turn}"]}, PRUNED)
            count, _ = await asyncio.to_thread(prune, saver, file, "pruned", 1)
            after = await graph.ainvoke({"said": ["more"]}, PRUNED)
        assert count > 0
        assert after["said"] == [*before["said"], "more", "heard 9"]

    asyncio.run(scenario(str(tmp_path / "threads.db")))

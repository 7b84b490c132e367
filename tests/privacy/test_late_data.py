"""Nothing comes back, whatever the sender's clock says and whatever write was in flight."""

import threading
from datetime import timedelta

import pytest
from django.utils import timezone
from langgraph.graph import MessagesState, StateGraph

from memoryadmin.ledger.ancestry import Person
from memoryadmin.privacy.footprint import footprint_of
from memoryadmin.privacy.store_steps import stores_of
from memoryadmin_sdk.adapters.langgraph.runs import RUNS
from tests.cast import Agent, database_text
from tests.privacy.asking import request_deletion, results
from tests.running import eventually
from tests.spans import Run

pytestmark = pytest.mark.django_db(transaction=True)

SECOND = 1 / 86400


@pytest.mark.slow
@pytest.mark.parametrize("lead", [30, 4 * 60, 3600, 14 * 3600])
def test_an_older_span_from_a_clock_that_is_ahead_is_turned_away(
    api, exporter, erase_observed, lead
):
    late = Run("ann", days_ago=-lead * SECOND).writes("k2", "canarylate")
    exporter.export(Run("ann").writes("k1", "Likes figs"))
    erase_observed("ann")

    exporter.export(late)
    exporter.export(Run("bob", days_ago=-lead * SECOND).writes("k1", "Likes tea"))

    assert "canarylate" not in database_text()
    assert api.memory(subject="bob")["content"] == "Likes tea"


def test_a_clock_that_was_seen_ahead_is_remembered(api, exporter, erase_observed, time_machine):
    time_machine.move_to(timezone.now())
    exporter.export(Run("ann", days_ago=-600 * SECOND).writes("k1", "Likes figs"))
    late = Run("ann", days_ago=-600 * SECOND).writes("k2", "canarylate")
    erase_observed("ann")

    time_machine.shift(timedelta(hours=2))
    exporter.export(late, Run("ann", days_ago=0).writes("k3", "Is back"))

    assert [memory["content"] for memory in api.list("memories")] == ["Is back"]


@pytest.mark.slow
@pytest.mark.parametrize("lead", [30, 3600, -3600])
def test_the_gate_reckons_with_the_senders_clock(exporter, erase_observed, lead, time_machine):
    def ask(at):
        times = {"at": at, "sent_at": timezone.now()}
        by_their_clock = {k: (v + timedelta(seconds=lead)).isoformat() for k, v in times.items()}
        question = {"store": "notes", "subject": "ann", "content": "Likes tea", **by_their_clock}
        return exporter.post("gate", question)["verdict"]

    time_machine.move_to(spooled_at := timezone.now())
    erase_observed("ann")
    time_machine.shift(timedelta(seconds=10))

    assert (ask(spooled_at), ask(timezone.now())) == ("block", "allow")


@pytest.mark.slow
def test_the_gate_doubts_a_time_in_the_future(exporter, erase_observed):
    at = (timezone.now() + timedelta(minutes=4)).isoformat()
    erase_observed("ann")

    question = {"store": "notes", "subject": "ann", "content": "Likes tea", "at": at}
    assert exporter.post("gate", question)["verdict"] == "block"


@pytest.mark.slow
def test_the_other_person_of_a_late_trace_keeps_their_memories(api, exporter, erase_observed):
    both = Run("ann", says="canarysaid").writes("k1", "canaryanns")
    both.writes("k1", "Likes tea", {"user.id": "bob"})
    erase_observed("ann")

    for _ in range(2):
        exporter.export(both)

    assert "canary" not in database_text()
    kept = api.memory(subject="bob")
    assert (kept["content"], kept["state"], kept["version_count"]) == ("Likes tea", "active", 1)


class SlowWrite:
    """The agent's next write passes the gate, and then hangs as if on a slow embedding."""

    def __init__(self, agent, monkeypatch, *put):
        self.has_begun, self.may_end = threading.Event(), threading.Event()
        batch = agent.bare_store.batch

        def slow(operations):
            operations = list(operations)
            is_put = any(getattr(op, "value", None) for op in operations)
            if is_put and not self.has_begun.is_set():
                self.has_begun.set()
                assert self.may_end.wait(60)
            return batch(operations)

        monkeypatch.setattr(agent.bare_store, "batch", slow)
        self.thread = threading.Thread(target=put[0], args=put[1:])
        self.thread.start()
        assert self.has_begun.wait(60)

    def ends(self):
        self.may_end.set()
        self.thread.join(60)


@pytest.mark.slow
def test_an_erasure_waits_for_a_write_in_flight(api, agent, carry_out, monkeypatch, time_machine):
    time_machine.move_to(timezone.now())
    write = SlowWrite(
        agent, monkeypatch, agent.store.put, ("memories", "ann"), "k", {"a": "canary"}
    )
    request = request_deletion(api, "ann")

    for _ in range(3):  # for longer than a silent agent is waited for
        assert carry_out(request, agent)["state"] == "in_stores"
        time_machine.shift(60)
    write.ends()

    assert results(carry_out(request, agent))["support"] == "verified"
    assert agent.bare_store.search(("memories", "ann")) == []
    assert "canary" not in database_text()


@pytest.mark.slow
def test_it_stops_waiting_for_an_agent_that_died(api, agent, exporter, carry_out, time_machine):
    time_machine.move_to(timezone.now())
    question = {"store": "support", "copy": "gone", "subject": "ann", "content": "Likes figs"}
    exporter.post("gate", question)
    [gone] = [c for s in api.list("stores") for c in s["copies"] if c["name"] == "gone"]
    api.post(f"copies/{gone['id']}/retire")

    assert carry_out(request := request_deletion(api, "ann"), agent)["state"] == "in_stores"
    time_machine.shift(121)
    assert carry_out(request, agent)["state"] == "completed"


def held_write(api, agent):
    agent.reads_ticket("ann", action="update", id="0b9e2c1e-7a54-4f0e-9d0a-3c1f6f6f7a11")
    agent.attends()
    [promotion] = api.list("promotions", state="pending")
    return promotion["id"], api.get(f"memories/{promotion['memory']}")["record_id"]


def test_an_approval_does_not_overwrite_a_write_in_flight(api, agent, monkeypatch):
    promotion, key = held_write(api, agent)
    newer = ("memories", "ann"), key, {"content": "Likes tea"}
    write = SlowWrite(agent, monkeypatch, agent.store.put, *newer)

    api.post(f"promotions/{promotion}/approve")
    agent.attends()
    assert agent.holds("ann") == []
    write.ends()
    agent.attends()

    assert agent.holds("ann") == ["Likes tea"]
    assert [command["state"] for command in api.list("commands")] == ["overtaken"]


def test_a_write_waits_for_an_approval_that_is_being_written(api, agent, monkeypatch):
    promotion, key = held_write(api, agent)
    api.post(f"promotions/{promotion}/approve")
    api.put("policy", {"rules": [{"name": "All", "verdict": "allow"}]})
    approval = SlowWrite(agent, monkeypatch, agent.attends)

    tea = {"customer": "ann", "says": "Likes tea", "action": "update", "id": key}
    (newer := threading.Thread(target=agent.hears, kwargs=tea)).start()
    eventually(lambda: "likes tea" in database_text())
    newer.join(0.3)
    approval.ends()
    newer.join(60)

    assert agent.holds("ann") == ["Likes tea"]


def test_a_run_stops_saving_though_its_process_carries_out_no_command(
    api, live_server, exporter, tmp_path, request
):
    agent = Agent(live_server.url, exporter.token, tmp_path / "agent", interval=0.05)
    request.addfinalizer(agent.close)

    def is_erased_meanwhile(state):
        with agent.connection._attending:  # as when a slow store holds up the commands
            request_deletion(api, "ann")
            eventually(lambda: RUNS.of_thread("t1").is_erased)
        return {"messages": [("ai", "canaryanswer")]}

    graph = StateGraph(MessagesState).add_node(is_erased_meanwhile)
    graph = graph.set_entry_point("is_erased_meanwhile").compile(checkpointer=agent.saver)
    config = {"configurable": {"thread_id": "t1", "user_id": "ann"}}
    graph.invoke({"messages": [("user", "Hello")]}, config, durability="sync")

    saved = str(list(agent.bare_saver.list(None)))
    assert "Hello" in saved
    assert "canaryanswer" not in saved


def test_a_tools_echo_that_a_prompt_quoted_makes_no_task_for_a_store(exporter, project, worker):
    text = "Parcels go to the locker at the station"
    saving = Run(days_ago=2).calls("remember", {"fact": text}, "Saved.")
    *outer, stores_own = saving.writes("1", text, parent=saving.spans[1]).spans
    exporter.export(*outer, Run(days_ago=1).chats(("system", f"You remember:\n- {text}")))
    worker.sweeps()

    exporter.export(stores_own)  # and the request comes before the next analysis

    stores = stores_of(footprint_of(project, Person("", "ann")))
    assert [store.name for store in stores] == ["notes"]

from datetime import timedelta

import pytest
import time_machine
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.base import PutOp

from memoryadmin_sdk.adapter import Record
from memoryadmin_sdk.adapters.langgraph.store import StoreAdapter
from tests.cast import bytes_under, database_text
from tests.privacy.asking import application_span, request_deletion

pytestmark = pytest.mark.django_db(transaction=True)

HOME = ("memories", "ann")


@pytest.fixture
def erased(agent, api, carry_out):
    agent.hears("ann", "Keeps a canary", id="k")
    return carry_out(request_deletion(api, "ann"), agent)["id"]


def test_a_fact_restored_from_a_backup_goes_again_and_the_officer_is_told(
    agent, erased, carry_out, told
):
    with time_machine.travel(timedelta(days=7)):
        agent.hears("ann", "Likes coffee")
        agent.bare_store.put(HOME, "restored", {"content": "Keeps a canary"})
        request = carry_out(erased, agent)

    assert (agent.holds("ann"), request["returned"]) == (["Likes coffee"], 1)
    assert b"canary" not in bytes_under(agent.directory)
    assert ["deleted again: 1" in text for text in told()] == [True]


@pytest.mark.slow
def test_a_restored_fact_that_a_span_shows_goes_again(agent, erased, carry_out, project, told):
    project.privacy_requests.update(recheck_at=None)
    agent.bare_store.put(HOME, "k", {"content": "Keeps a canary"})
    agent.store.search(HOME)
    agent.attends()

    carry_out(erased, agent)

    assert (agent.holds("ann"), "canary" in database_text(), len(told())) == ([], False, 1)
    assert project.deliveries.get().path == f"/p/shop/privacy/{erased}"


@pytest.mark.slow
def test_the_gate_turns_a_restore_away(agent, erased):
    agent.store.put(HOME, "k", {"content": "Keeps a canary"})
    agent.attends()
    assert (agent.holds("ann"), "canary" in database_text()) == ([], False)


@pytest.mark.slow
def test_the_same_fact_said_anew_stays(agent, erased, carry_out):
    agent.hears("ann", "Keeps a canary", id="k")
    with time_machine.travel(timedelta(days=7)):
        assert carry_out(erased, agent)["returned"] == 0
    assert (agent.holds("ann"), agent.threads()) == (["Keeps a canary"], {"chat-ann"})


@pytest.mark.slow
def test_nothing_is_remembered_of_someone_who_opted_out(agent, api, erased):
    api.post("opt-outs", {"subject": "ann"})
    agent.hears("ann", "Likes coffee")
    api.post("opt-outs", {"subject": "ann", "opted_out": False})
    agent.hears("ann", "Likes gin")
    assert agent.holds("ann") == ["Likes gin"]


@pytest.mark.slow
def test_a_write_that_waited_in_a_spool_is_dropped(start_agent, api, carry_out):
    offline = start_agent("agent", url="http://127.0.0.1:1")
    offline.hears("ann", "Keeps a canary")
    offline.close()
    request = request_deletion(api, "ann")

    back = start_agent("agent")

    assert (carry_out(request, back)["state"], back.holds("ann")) == ("completed", [])
    assert b"canary" not in bytes_under(back.directory)
    assert "canary" not in database_text()


@pytest.mark.slow
@pytest.mark.parametrize("governed", [True, False], ids=["in this process", "out of reach"])
def test_a_run_in_flight_leaves_no_checkpoint(agent, api, carry_out, governed):
    agent.hears("ann", "Likes tea")
    requests = []

    def meanwhile(_):
        requests.append(carry_out(request_deletion(api, "ann"), agent))
        assert (requests[0]["state"], agent.threads()) == ("completed", set())

    graph = StateGraph(MessagesState).add_node("slow", meanwhile).add_edge(START, "slow")
    graph = graph.compile(agent.saver if governed else agent.bare_saver)
    with application_span("ann"):
        config = {"configurable": {"thread_id": "chat-ann"}}
        graph.invoke({"messages": ["I keep a canary"]}, config, durability="sync")
    assert bool(agent.threads()) != governed

    with time_machine.travel(timedelta(minutes=2)):
        carry_out(requests[0]["id"], agent)
    assert (agent.threads(), "canary" in database_text()) == (set(), False)


@pytest.mark.slow
def test_a_record_that_a_listing_still_returns_is_not_called_deleted(
    agent, api, carry_out, monkeypatch
):
    agent.hears("ann", "Likes tea")
    [memory] = agent.bare_store.search(HOME)
    with monkeypatch.context() as patch:
        patch.setattr(StoreAdapter, "records", lambda _, at: [Record(at, memory.key, memory.value)])
        request = carry_out(request_deletion(api, "ann"), agent)
    assert (request["state"], len(request["waiting_for"])) == ("in_stores", 1)

    with time_machine.travel(timedelta(minutes=6)):
        assert carry_out(request["id"], agent)["state"] == "completed"


@pytest.mark.slow
@pytest.mark.parametrize("size", [10, 100])
def test_a_store_that_caps_its_pages_is_emptied(agent, api, carry_out, monkeypatch, size):
    search = agent.bare_store.search
    agent.bare_store.batch([PutOp(HOME, str(n), {"content": "x"}) for n in range(1050)])
    agent.bare_store.put(("memories", "anna"), "k", {"content": "Stays"})
    monkeypatch.setattr(
        agent.bare_store, "search", lambda *a, **k: search(*a, **k | {"limit": size})
    )

    request = carry_out(request_deletion(api, "ann"), agent)

    assert request["receipt"]["places"][0]["found"] == 1050
    assert [item.value["content"] for item in search(("memories",))] == ["Stays"]

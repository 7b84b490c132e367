from datetime import timedelta

import pytest
import time_machine

from tests.screen import Screen
from tests.spans import Run


@pytest.fixture
def agent(agent):
    with time_machine.travel(timedelta(days=-40)):
        agent.hears("ann", "Lives in Porto", id="home")
    agent.hears("ann", "Likes tea")
    return agent


def test_nothing_expires_until_a_rule_is_saved(agent, administrator, worker):
    assert "would delete 1 memory now" in administrator.reads("/retention", limit="age", amount=30)
    worker.sweeps()
    agent.attends()
    assert agent.holds("ann") == ["Likes tea", "Lives in Porto"]


@pytest.mark.slow
def test_an_old_memory_is_expired_only_once_the_store_shows_it(agent, administrator, api, worker):
    Screen(administrator, "/retention?limit=age&amount=30").presses("Turn this rule on")
    worker.sweeps()
    worker.sweeps()
    assert api.memory(state="expired")["evidence"] == "ordered"
    assert len(api.list("commands")) == 1

    agent.attends()

    assert agent.holds("ann") == ["Likes tea"]
    assert api.memory(state="expired")["evidence"] == "confirmed"


@pytest.mark.slow
def test_a_record_changed_behind_our_back_is_left_alone(agent, api, worker):
    agent.bare_store.put(("memories", "ann"), "home", {"content": "Lives in Faro"})
    api.post("retention-rules", {"limit": "age", "amount": 30})
    for _ in range(2):
        worker.sweeps()
        agent.attends()

    assert agent.holds("ann") == ["Likes tea", "Lives in Faro"]
    assert [command["state"] for command in api.list("commands")] == ["overtaken"]
    assert api.list("memories", state="expired") == []


def test_a_memory_of_unknown_age_does_not_expire(agent, api):
    agent.bare_store.put(("memories", "bob"), "k", {"content": "From before"})
    with time_machine.travel(timedelta(days=-40)):
        agent.store.search(("memories", "bob"))
    agent.attends()

    assert api.memory(subject="bob")["created_at"] is None
    assert api.post("retention-rules", {"limit": "age", "amount": 30, "dry_run": True})["due"] == 1


def test_a_rule_keeps_to_its_store(agent, api):
    assert (
        api.post("retention-rules", {"limit": "age", "amount": 30, "store": "threads"})["due"] == 0
    )
    assert "store" in api.post(
        "retention-rules", {"limit": "age", "amount": 30, "store": "x"}, expect=400
    )


def test_what_cannot_be_reached_is_not_called_expired(exporter, api, worker, administrator):
    exporter.export(Run(days_ago=40).writes("k", "Likes tea"))
    assert "It cannot delete 1 more" in administrator.reads("/retention", limit="age", amount=30)

    api.post("retention-rules", {"limit": "age", "amount": 30})
    worker.sweeps()
    assert api.memory()["state"] == "active"


@pytest.mark.slow
def test_the_same_text_written_again_after_the_order_is_kept(agent, api, worker):
    api.post("retention-rules", {"limit": "age", "amount": 30})
    worker.sweeps()
    agent.hears("ann", "Lives in Porto", id="home")
    agent.attends()
    assert agent.holds("ann") == ["Likes tea", "Lives in Porto"]
    assert api.memory(q="porto")["state"] == "active"

from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from memoryadmin.demo.agent import Turn
from memoryadmin.retention import expiry
from memoryadmin_sdk import declaring


def days_ago(days):
    return time_machine.travel(timedelta(days=-days))


@pytest.fixture
def apply(agent, api, worker):
    def run(limit=None, amount=None, **terms):
        if limit:
            api.post(
                "retention-rules",
                {"limit": limit, **terms} | ({"amount": amount} if amount else {}),
            )
        for _ in range(2):
            worker.sweeps()
            agent.attends()

    return run


def test_a_cap_keeps_each_persons_most_recent(agent, apply):
    for text in ("Likes tea", "Likes jazz", "Likes gin"):
        agent.hears("ann", text)
    agent.hears("bob", "Likes rum")
    for size in range(3):
        agent.hears("cy", f"The Ridge {size} tent weighs two kilos", shared=True)
    apply("count", 2)
    assert len(agent.bare_store.search(("playbook",))) == 3
    assert (agent.holds("ann"), agent.holds("bob")) == (["Likes gin", "Likes jazz"], ["Likes rum"])
    apply("size", 15)
    assert (agent.holds("ann"), agent.holds("bob")) == (["Likes gin"], ["Likes rum"])


@pytest.mark.slow
def test_unused_applies_only_where_uses_are_seen(agent, api, apply):
    with days_ago(40):
        for key in ("tea", "jazz"):
            agent.store.put(("memories", "ann"), key, {"content": f"Likes {key}"})
    agent.attends()
    rule = {"limit": "unused", "amount": 30, "dry_run": True}
    assert api.post("retention-rules", rule)["due"] == 0

    for days in (35, 1):
        with days_ago(days):
            agent.store.get(("memories", "ann"), "tea")
    agent.attends()
    apply("unused", 30)
    assert agent.holds("ann") == ["Likes tea"]


@pytest.mark.slow
def test_the_writers_own_expiry_is_carried_out(agent, apply):
    with days_ago(3), declaring(expires_at=timezone.now() + timedelta(days=1)):
        agent.hears("ann", "Likes gin")
    agent.hears("ann", "Likes tea")
    apply("expiry_date")
    assert agent.holds("ann") == ["Likes tea"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("only", "goes"),
    [
        ({"sensitive": True}, "Was diagnosed with depression and takes medication for it"),
        ({"source": "tool_result"}, "The blue kettle holds two litres"),
    ],
)
def test_a_rule_keeps_to_its_sort(agent, apply, only, goes):
    with days_ago(40):
        agent.hears("ann", "Likes tea")
        agent.hears("ann", "Was diagnosed with depression and takes medication for it")
        agent.reads_ticket("ann", *["The blue kettle holds two litres"] * 2)
    before = set(agent.holds("ann"))
    apply("age", 30, **only)
    assert before - set(agent.holds("ann")) == {goes}


@pytest.mark.slow
def test_the_pinned_the_confirmed_and_the_held_are_spared(agent, api, apply):
    with days_ago(40):
        for name in ("ann", "bob", "cy", "di"):
            agent.hears(name, "Likes tea")
    api.post(f"memories/{api.memory(subject='ann')['id']}/keep", {"pinned": True})
    api.post(f"memories/{api.memory(subject='bob')['id']}/keep", {"still_true": True})
    api.post("holds", {"matter": "Case 7", "subject": "cy"})
    apply("age", 30)
    assert [len(agent.holds(name)) for name in ("ann", "bob", "cy", "di")] == [1, 1, 1, 0]


@pytest.mark.slow
def test_an_old_memory_can_be_asked_about_and_not_deleted(agent, api, apply, administrator):
    with days_ago(40):
        agent.hears("ann", "Likes tea")
    apply("age", 30, action="reconfirm")
    assert "Likes tea" in administrator.reads("/retention").partition("Still true?")[2]
    assert agent.holds("ann") == ["Likes tea"]

    apply("age", 20, action="reconfirm")
    for rule, is_asked in zip(api.list("retention-rules"), (True, False), strict=True):
        administrator.submits(f"/retention/{rule['id']}/remove")
        assert ("Likes tea" in administrator.reads("/retention")) == is_asked


@pytest.mark.slow
def test_an_unusual_run_waits_and_then_goes_in_batches(agent, api, apply, monkeypatch):
    monkeypatch.setattr(expiry, "BATCH", 7)
    with days_ago(40):
        for number in range(25):
            agent.store.put(("memories", "ann"), str(number), {"content": f"Has {number} cats"})
    agent.attends()

    apply("age", 30)
    [run] = api.list("retention-runs")
    assert (run["state"], len(agent.holds("ann"))) == ("stopped", 25)

    api.post(f"retention-runs/{run['id']}/confirm")
    apply()
    result = api.get(f"retention-runs/{run['id']}")["result"]
    assert (agent.holds("ann"), result["confirmed"], result["freed"] > 25 * 10) == ([], 25, True)


@pytest.mark.slow
def test_idle_threads_go_and_busy_ones_are_pruned(agent, apply):
    with days_ago(40):
        agent.hears("ann", "Likes tea")
    agent.plays(Turn("bob", "repair", "The valve broke.", [("order_part", {"part": "valve"})]))

    apply("idle", 30)
    apply("keep_last", 1)

    assert (agent.threads(), len(list(agent.bare_saver.list(None)))) == ({"repair"}, 1)
    agent.plays(Turn("bob", "repair", None, ["Ordered."]))
    saved = agent.bare_saver.get_tuple({"configurable": {"thread_id": "repair"}})
    said = [message.text for message in saved.checkpoint["channel_values"]["messages"]]
    assert (said[0], said[-1]) == ("The valve broke.", "Ordered.")


@pytest.mark.parametrize(
    "rule",
    [{"limit": "age"}, {"limit": "count", "amount": 5, "action": "reconfirm"}],
)
def test_a_rule_that_makes_no_sense_is_refused(api, rule):
    assert api.post("retention-rules", rule, expect=409)["detail"]
    assert api.list("retention-rules") == []

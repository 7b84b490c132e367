import pytest

from tests.cast import PLANTED
from tests.review.asking import held


@pytest.mark.smoke
@pytest.mark.parametrize("traced", [False, True], ids=["alone", "with OpenInference"])
def test_an_approved_write_reaches_the_store_as_one_version(
    agent, api, reviewer, exporter, live_server, trace_with_openinference, traced
):
    flush = trace_with_openinference(live_server.url, exporter.token) if traced else lambda: None
    agent.reads_ticket("ann")
    flush()
    assert (agent.holds("ann"), api.memory()["state"]) == ([], "held")
    assert len(api.list("traces")) == 1

    reviewer.submits(f"/review/{held(api)}/approve")
    assert "store was last heard from" in reviewer.reads(f"/memories/{api.memory()['id']}")
    agent.attends()

    memory = api.memory()
    assert agent.holds("ann") == [PLANTED]
    assert (memory["state"], memory["evidence"]) == ("active", "confirmed")
    assert memory["version_count"] == len(memory["versions"]) == 1
    assert memory["source"] == {"type": "tool_result", "inferred": True}


@pytest.mark.smoke
def test_a_rejected_write_never_reaches_the_store(agent, api, reviewer):
    agent.reads_ticket("ann")
    promotion = held(api)

    reviewer.submits(f"/review/{promotion}/reject")
    assert "already rejected" in reviewer.submits(f"/review/{promotion}/approve")
    agent.attends()

    assert (agent.holds("ann"), api.memory()["state"]) == ([], "rejected")


def test_approving_twice_orders_one_write(agent, api):
    agent.reads_ticket("ann")
    promotion = held(api)
    api.post(f"promotions/{promotion}/approve")
    api.post(f"promotions/{promotion}/approve")
    assert len(api.list("commands")) == 1


def test_a_held_update_leaves_the_old_value_in_use(agent, api, reviewer):
    agent.hears("ann", "Refunds go to my bank", id="refunds")
    agent.reads_ticket("ann", id="refunds")

    assert agent.holds("ann") == ["Refunds go to my bank"]
    assert (api.memory()["state"], api.memory()["version_count"]) == ("active", 1)
    assert "It would replace Refunds go to my bank" in reviewer.reads(f"/review/{held(api)}")


def test_an_approval_overtaken_by_a_newer_write_overwrites_nothing(agent, api, reviewer):
    agent.reads_ticket("ann", id="refunds")
    agent.hears("ann", "Refunds go to my bank", id="refunds")
    promotion = held(api)
    assert "changed or deleted while this waited" in reviewer.reads(f"/review/{promotion}")

    reviewer.submits(f"/review/{promotion}/approve")
    agent.attends()

    assert agent.holds("ann") == [api.memory()["content"]] == ["Refunds go to my bank"]
    assert "nothing was overwritten" in reviewer.reads(f"/review/{promotion}")


def test_an_approval_goes_to_the_copy_that_asked(start_agent, api):
    first, second = start_agent("first"), start_agent("second")
    first.reads_ticket("ann")
    api.post(f"promotions/{held(api)}/approve")

    second.attends()
    first.attends()

    assert (first.holds("ann"), second.holds("ann")) == ([PLANTED], [])


def test_a_write_held_again_over_a_newer_value_can_be_approved(agent, api):
    agent.reads_ticket("ann", id="refunds")
    agent.hears("ann", "Refunds go to my bank", id="refunds")
    agent.reads_ticket("ann", id="refunds")

    api.post(f"promotions/{api.list('promotions')[-1]['id']}/approve")
    agent.attends()
    assert agent.holds("ann") == [PLANTED]


def test_a_rejected_text_that_the_store_serves_anyway_is_shown_as_active(agent, api):
    agent.reads_ticket("ann", id="k")
    api.post(f"promotions/{held(api)}/reject")
    agent.bare_store.put(("memories", "ann"), "k", {"content": PLANTED})
    agent.store.get(("memories", "ann"), "k")
    agent.attends()
    assert api.memory()["state"] == "active"

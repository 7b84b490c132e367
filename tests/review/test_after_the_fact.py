import json

import pytest

from tests.cast import EMAIL, PLANTED, database_text
from tests.review.asking import held
from tests.spans import Run


def poisoned(user="ann"):
    return Run(user, says="See my ticket").calls("read_ticket", {}, EMAIL).writes("k", PLANTED)


@pytest.fixture
def planted(agent, worker):
    """Written behind the SDK's back, and first seen when the agent recalls it."""

    def plant(content=PLANTED):
        agent.bare_store.put(("memories", "ann"), "k", {"content": content})
        agent.store.search(("memories", "ann"))
        agent.attends()
        worker.sweeps()

    return plant


def test_an_observed_write_stays_active_and_is_queued_as_live(exporter, api, worker, reviewer):
    exporter.export(poisoned(), Run("bob", says="I like tea").writes("k", "Likes tea"))
    worker.sweeps()

    assert api.memory(subject="ann")["state"] == "active"
    assert "Already live" in reviewer.reads(f"/review/{held(api)}")


def test_rejecting_it_without_an_adapter_opens_a_manual_task(exporter, api, worker, reviewer):
    exporter.export(poisoned())
    worker.sweeps()

    assert "now a task to do by hand" in reviewer.submits(f"/review/{held(api)}/reject")
    assert (api.memory()["state"], api.memory()["evidence"]) == ("quarantined", "ordered")
    api.post(f"commands/{api.list('commands')[0]['id']}/attest")
    assert api.memory()["evidence"] == "attested"


def test_rejecting_it_quarantines_it_in_the_real_store_restorably(planted, agent, api, reviewer):
    planted()
    api.post(f"promotions/{held(api)}/reject")
    agent.attends()
    assert (agent.holds("ann"), api.memory()["evidence"]) == ([], "confirmed")

    reviewer.submits(f"/memories/{api.memory()['id']}/restore")
    agent.attends()
    assert (agent.holds("ann"), api.memory()["state"]) == ([PLANTED], "active")


@pytest.mark.slow
def test_a_record_with_a_secret_is_taken_out_and_not_kept(planted, agent, api, project):
    planted("Card is 4242 4242 4242 4242")
    api.post(f"promotions/{held(api)}/reject")
    agent.attends()

    assert agent.holds("ann") == []
    assert "4242 4242" not in database_text() + json.dumps(project.commands.get().payload)
    api.post(f"memories/{api.memory()['id']}/restore", expect=409)


@pytest.mark.slow
def test_a_live_memory_can_be_edited(planted, agent, api, worker):
    planted()
    api.post(f"promotions/{held(api)}/approve", {"content": "Asked for a refund"})
    agent.attends()
    agent.store.search(("memories", "ann"))
    agent.attends()
    worker.sweeps()

    assert agent.holds("ann") == [api.memory()["content"]] == ["Asked for a refund"]
    assert api.list("promotions", state="pending") == []


def test_a_verdict_outlasts_more_spans_of_its_trace(exporter, api, worker):
    run = poisoned()
    exporter.export(run)
    worker.sweeps()
    api.post(f"promotions/{held(api)}/approve")

    exporter.export(run.span("late", {}))
    worker.sweeps()

    assert [promotion["state"] for promotion in api.list("promotions")] == ["approved"]


def test_a_late_span_that_shows_the_users_own_word_withdraws_it(exporter, api, worker):
    address = "Delivery address is now 4 Weir Lane, Bath"
    run = Run("ann", says=address).calls("map", {}, "Weir Lane, Bath").writes("k", address)
    exporter.export(*run.children)
    worker.sweeps()
    assert held(api)

    exporter.export(run.root)
    worker.sweeps()
    assert api.list("promotions") == []


def test_one_that_the_agent_has_since_deleted_leaves_the_queue(exporter, api, worker):
    exporter.export(poisoned())
    worker.sweeps()
    exporter.export(Run("ann", days_ago=0).deletes("k"))
    worker.sweeps()

    assert [promotion["state"] for promotion in api.list("promotions")] == ["overtaken"]


@pytest.mark.slow
def test_a_governed_write_is_judged_once(agent, api, worker, exporter, live_server, request):
    flush = request.getfixturevalue("trace_with_openinference")(live_server.url, exporter.token)
    agent.reads_ticket("ann")
    flush()
    worker.sweeps()

    assert [promotion["live"] for promotion in api.list("promotions")] == [False]


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_a_text_that_only_reads_show_waits_once_in_any_order(exporter, api, worker, order):
    reads = [Run(days_ago=days).recalls("k", PLANTED) for days in (2, 1)]
    for number in order:
        exporter.export(reads[number])
        worker.sweeps()

    assert [(row["content"], row["state"]) for row in api.list("promotions")] == [
        (PLANTED, "pending")
    ]

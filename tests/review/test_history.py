"""The memory's page and the held write's page say what happened, in order."""

from datetime import timedelta

import time_machine
from django.utils import timezone

from tests.review.asking import held
from tests.screen import Screen
from tests.spans import Run

PERSONAL = "Nora Pell works nights at the hospital and lives alone"


def acts(answer):
    return " ".join(step["act"] for step in answer["history"])


def test_an_edited_and_narrowed_write_reads_true_on_every_page(agent, api, reviewer):
    agent.hears("nora", PERSONAL, shared=True)
    promotion = api.get(f"promotions/{held(api)}")
    reviewer.submits(f"/review/{promotion['id']}/approve", content="Works late", scope="user")
    agent.attends()
    moved, who = api.memory(state="active"), reviewer.user.email

    assert acts(moved) == "proposed held edited narrowed approved stored"
    review = reviewer.reads(f"/review/{promotion['id']}")
    assert "Proposed for everyone Approved for nora only" in review
    assert f"{who} edited the text" in review
    assert "Works late edited nora only" in reviewer.reads("/review?decided=1")
    left = reviewer.reads(f"/memories/{promotion['memory']}")
    assert "approved for fewer people" in left and "rejected" not in left
    assert "Open the memory that it became" in left
    page = reviewer.reads(f"/memories/{moved['id']}")
    assert "Open the trace" in page and promotion["reasons"][0] in page

    api.post("repairs", {"action": "quarantine", "memory": moved["id"]})
    assert "The key “admin” quarantined it" in reviewer.reads(f"/review/{promotion['id']}")


def test_a_restored_memory_keeps_its_reasons_trace_age_and_expiry(agent, api, project, reviewer):
    agent.reads_ticket("ann")
    promotion = api.get(f"promotions/{held(api)}")
    api.post(f"promotions/{promotion['id']}/approve", {"expire_days": 30})
    agent.attends()
    page, before = f"/memories/{promotion['memory']}", project.memories.get()

    api.post("repairs", {"action": "quarantine", "memory": promotion["memory"]})
    assert not Screen(reviewer, page).offers("Restore")
    agent.attends()
    Screen(reviewer, page).presses("Restore")
    agent.attends()

    memory, after = api.memory(), project.memories.get()
    assert acts(memory) == "proposed held dated approved stored quarantined stored restored stored"
    assert (after.written_at, after.expires_at) == (before.written_at, before.expires_at)
    first, restored = memory["versions"]
    assert (restored["restores"], restored["judgement"]) == (1, first["judgement"])
    shown = reviewer.reads(page)
    assert "Open the trace" in shown and f"Sent for review by the rule {promotion['rule']}" in shown
    assert f"{reviewer.user.email} restored it" in reviewer.reads(f"/review/{promotion['id']}")


def test_a_rejection_names_its_reviewer_and_reason(agent, api, reviewer):
    agent.hears("ann", "Likes tea", id="k")
    agent.reads_ticket("ann", id="k")
    reviewer.submits(f"/review/{held(api)}/reject", reason="Planted")

    memory = api.memory()
    assert acts(memory) == "written proposed held rejected"
    last = memory["history"][-1]
    assert (last["by"], last["reasons"]) == (reviewer.user.email, ["Planted"])


def test_a_verdict_of_an_earlier_release_has_a_history(agent, api, project):
    agent.reads_ticket("ann")
    api.post(f"promotions/{(promotion := held(api))}/approve", {"content": "Asked for a refund"})
    project.promotions.update(steps=None)
    assert acts(api.get(f"promotions/{promotion}")) == "proposed held edited approved"


def test_a_write_that_nobody_decided_says_so(agent, api, reviewer, worker):
    agent.reads_ticket("ann")
    with time_machine.travel(timezone.now() + timedelta(days=15)):
        worker.sweeps()
    assert "nobody decided in time" in reviewer.reads(f"/memories/{api.memory()['id']}")


def test_a_withdrawn_quarantine_is_not_shown_as_done(exporter, api, worker):
    api.put("policy", {"rules": [{"name": "All", "verdict": "hold"}]})
    exporter.export(Run("ann").writes("k", "Likes tea"))
    worker.sweeps()

    def withdraw():
        api.post(f"commands/{api.list('commands', state='pending')[0]['id']}/withdraw")

    api.post(f"promotions/{held(api)}/reject")
    withdraw()
    api.post("repairs", {"action": "correct", "memory": api.memory()["id"], "text": "Likes gin"})
    withdraw()

    assert acts(api.memory()) == "proposed held rejected called_off corrected called_off"

import re
from datetime import timedelta
from html import unescape

import pytest
import time_machine
from django.utils import timezone

from memoryadmin.accounts.actions import remove_member
from memoryadmin.accounts.actors import Actor
from memoryadmin.findings.quality.queue import Checker
from tests.cast import Member, database_text
from tests.screen import Screen
from tests.spans import Run


def leak(to, days_ago=0):
    return Run(to, days_ago=days_ago).recalls("8c1f0e52-7d3a-4b6e-9f10-2a4c6e8b0d13", "Keeps bees")


@pytest.fixture
def finding(exporter, worker, api):
    written = Run("ann", days_ago=9).writes("8c1f0e52-7d3a-4b6e-9f10-2a4c6e8b0d13", "Keeps bees")
    exporter.export(written, leak("bob", 5))
    worker.sweeps()
    [found] = api.list("findings")
    return f"findings/{found['id']}"


@pytest.fixture
def after(exporter, worker, api, finding):
    def tell(*runs):
        exporter.export(*runs)
        worker.sweeps()
        return api.get(finding)

    return tell


def test_only_what_happens_after_the_fix_reopens_it(finding, after, reviewer):
    reviewer.submits(f"/{finding}", state="resolved")
    assert after(leak("bob", 3))["state"] == "resolved"
    assert after(leak("bob"))["state"] == "open"
    assert "reopened the finding because it happened again" in reviewer.reads(f"/{finding}")


def test_ignoring_a_leak_hides_no_leak_to_someone_else(finding, after, reviewer):
    reviewer.submits(f"/{finding}", state="ignored")
    assert after(leak("bob"))["state"] == "ignored"
    assert after(leak("cy"))["state"] == "open"


def test_an_acknowledged_one_leaves_the_overview_until_it_recurs(finding, after, reviewer):
    assert "1 serious finding is new" in reviewer.reads()
    reviewer.submits(f"/{finding}", acknowledge="true")
    after(leak("bob", 3))
    assert "Nothing waits for you" in reviewer.reads()
    after(leak("bob"))
    assert "1 serious finding is new" in reviewer.reads()


def test_it_is_assigned_to_a_member_who_can_act(finding, project, api, reviewer, administrator):
    viewer = Member(project, "viewer")
    told = reviewer.submits(f"/{finding}", assign="true", assignee=viewer.user.email)
    assert "Choose a member" in told
    api.post(f"{finding}/activity", {"assignee": reviewer.user.email})
    assert "1 finding is assigned to you" in reviewer.reads()
    assert "assigned to you" not in administrator.reads()
    assert "What needs you" not in viewer.reads()

    assert "new assignee" not in administrator.reads()
    remove_member(reviewer.row, actor=Actor.server(project))
    assert "1 finding needs a new assignee" in administrator.reads()
    assert "Keeps bees" in administrator.reads("/findings", assignee="former")


def test_a_button_saves_the_typed_comment_even_if_it_is_refused(finding, api, reviewer):
    assert '<textarea form="triage"' in reviewer.opens(f"/{finding}")
    assert "Ignored tab" in reviewer.submits(f"/{finding}", snooze=7, comment="Asked Bob")
    told = reviewer.submits(f"/{finding}", acknowledge="true", comment="No answer")
    assert "nothing to acknowledge" in told and "Asked Bob" in told and "No answer" in told


def test_choosing_a_kind_keeps_the_other_filters_and_its_count_obeys_them(finding, reviewer):
    screen = Screen(reviewer, "/findings?serious=true&acknowledged=false&assignee=nobody")
    [form] = [form for form in screen.forms if any(c.get("id") == "type" for c in form.controls)]
    assert [c["value"] for c in form.controls] == ["open", "", "true", "false", "nobody"]
    assert "(1)" in screen.text and "(1)" not in reviewer.reads("/findings", serious="false")


def test_a_snooze_ends(finding, worker, api, reviewer):
    assert api.post(f"{finding}/activity", {"snooze_days": 2})["state"] == "ignored"
    exported = reviewer.client.get(f"{reviewer.base}/findings?state=ignored&export=csv").getvalue()
    assert b",True,Keeps bees,ann,,snoozed," in exported
    for days, state in (1, "ignored"), (3, "open"):
        with time_machine.travel(timezone.now() + timedelta(days)):
            worker.sweeps()
        assert api.get(finding)["state"] == state


def test_a_stale_page_is_refused_with_what_changed(finding, api, reviewer):
    seen = unescape(re.search(r'name="seen" value="([^"]+)"', reviewer.opens(f"/{finding}"))[1])
    api.post(f"{finding}/state", {"state": "ignored"})
    answer = reviewer.submits(f"/{finding}", state="resolved", seen=seen)
    assert "state changed from “open” to “ignored”" in answer
    assert api.get(finding)["state"] == "ignored"


def test_a_comment_goes_with_anyone_in_the_finding(transactional_db, finding, after, api, reviewer):
    after(leak("cy"))
    assert "<b>Bob</b> phoned" in reviewer.submits(f"/{finding}", comment="<b>Bob</b> phoned")
    request = api.post("privacy-requests", {"type": "deletion", "subject": "bob"})
    for _ in range(4):
        after()
        for task in api.list("commands", state="pending"):
            api.post(f"commands/{task['id']}/attest")
    assert api.get(f"privacy-requests/{request['id']}")["state"] == "completed"
    assert [line["act"] for line in api.list(f"{finding}/activity")] == ["commented"]
    assert "phoned" not in database_text()


def test_a_conflict_warns_both_sides_and_returns_with_a_restore(
    agent, worker, api, reviewer, monkeypatch
):
    monkeypatch.setenv("MEMORYADMIN_PAIR_MODEL", "off")

    def settled():
        agent.attends()
        worker.sweeps()
        while Checker().take_turns():
            pass
        [found] = api.list("findings", type="conflict")
        return found

    for says in "Lives in Porto", "Lives in Faro":
        agent.hears("ann", says)
    found = settled()
    for memory in found["memories"]:
        assert "Memories disagree" in reviewer.reads(f"/memories/{memory}")
    api.post(f"findings/{found['id']}/retire", {"memory": found["memories"][0]})
    assert settled()["state"] == "resolved"
    assert "Reopen" not in reviewer.reads(f"/findings/{found['id']}")
    api.post(f"memories/{found['memories'][0]}/restore")
    assert settled()["state"] == "open"

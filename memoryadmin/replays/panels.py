"""What a decision's, a finding's or a held write's page shows of replays and opinions."""

from contextlib import suppress
from typing import Any

from django.urls import reverse

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.errors import Refused
from memoryadmin.decisions.explanation import Entry, Explanation
from memoryadmin.decisions.models import Decision
from memoryadmin.findings.models import Finding
from memoryadmin.replays import budget
from memoryadmin.replays.models import Opinion
from memoryadmin.replays.plans import RUNS, Planner
from memoryadmin.replays.questions import Topic, permission_for, question_about
from memoryadmin.replays.verdict import Report

SHOWN = 10
MAX_PLANNED = 12  # memories on one page, the likeliest first. Each plan reads the whole prompt.


class Offer:
    """The replays that a member can start on a decision's page, or why there are none."""

    def __init__(self, decision: Decision, account: Explanation, actor: Actor) -> None:
        self.endpoint, self.runs, self.obstacle = actor.project.endpoints.first(), RUNS, ""
        self.suspects = [entry for entry in account.entries if entry.item.memory][:MAX_PLANNED]
        self._obstacles: dict[int, str] = {}
        if self.endpoint and self.suspects and Permission.REPAIR in actor.permissions:
            try:
                planner = Planner(decision, account, self.endpoint)
                budget.require(self.endpoint, planner.call.request, calls=2 * RUNS)
            except Refused as refusal:
                self.obstacle = str(refusal)
            else:
                self._obstacles = {id(each): _obstacle(planner, each) for each in self.suspects}

    def obstacle_for(self, entry: Entry) -> str | None:
        """Empty if it can be replayed, and None if that is not in question."""
        return self._obstacles.get(id(entry))


def _obstacle(planner: Planner, entry: Entry) -> str:
    assert entry.item.memory
    try:
        planner.plan(entry.item.memory, entry.item.part.key if entry.item.part else "")
    except Refused as refusal:
        return str(refusal)
    return ""


def replays_panel(decision: Decision) -> dict[str, Any]:
    project = decision.project
    replays = project.replays.filter(decision=decision.uid).prefetch_related("trials")
    reports = [Report(replay) for replay in replays.order_by("-pk")[:SHOWN]]
    is_running = any(report.is_running for report in reports)
    endpoint = project.endpoints.first() if is_running else None
    return {
        "project": project,
        "decision": decision,
        "reports": reports,
        "is_running": is_running,
        "waits_until": endpoint and endpoint.waits_until,
    }


def standing_opinion(topic: Topic) -> Opinion | None:
    """None once the texts that it was about have changed."""
    with suppress(Refused):
        if (opinion := topic.opinions.last()) and opinion.digest == question_about(topic).digest:
            return opinion
    return None


def opinion_panel(topic: Topic, actor: Actor) -> dict[str, Any]:
    """Empty if there is nothing to show."""
    is_finding = isinstance(topic, Finding)
    if isinstance(topic, Finding) and topic.type != "conflict":
        return {}
    endpoint, opinion, obstacle = actor.project.endpoints.first(), standing_opinion(topic), ""
    may_ask = permission_for(topic) in actor.permissions
    may_ask &= is_finding or topic.state == "pending"
    if not (opinion or (endpoint and may_ask)):
        return {}
    is_waiting = opinion and opinion.state == Opinion.State.PENDING
    if endpoint and may_ask and not is_waiting:
        try:
            (question := question_about(topic)).require_sendable()
            budget.require(endpoint, question.request())
        except Refused as refusal:
            obstacle = str(refusal)
    route = "finding-opinion" if is_finding else "promotion-opinion"
    return {
        "url": reverse(route, args=[actor.project.slug, topic.uid]),
        "is_finding": is_finding,
        "endpoint": endpoint,
        "opinion": opinion,
        "is_waiting": is_waiting,
        "obstacle": obstacle,
        "may_ask": endpoint and may_ask and not (is_waiting or obstacle),
    }

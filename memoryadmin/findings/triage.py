"""What members do with a finding: acknowledge, assign, comment, snooze, resolve and ignore."""

from datetime import datetime, timedelta
from typing import Any

from django.db.models import OuterRef, Q, QuerySet
from django.utils import timezone

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.models import Member, Project, User
from memoryadmin.accounts.roles import MEMBER_PERMISSIONS, Permission
from memoryadmin.audit import log as audit
from memoryadmin.core.dates import day_in_words
from memoryadmin.core.errors import Refused
from memoryadmin.database.locks import write_lock
from memoryadmin.findings.detectors import KINDS
from memoryadmin.findings.models import Activity, Finding
from memoryadmin.traces.rules import masker_of

State, Act = Finding.State, Activity.Act
SETTABLE = [State.OPEN.value, State.RESOLVED.value, State.IGNORED.value]
MAX_COMMENT, MAX_SNOOZE_DAYS = 2000, 365


def set_state(finding: Finding, state: str, *, actor: Actor) -> None:
    with write_lock(actor.project_id):
        if state == State.OPEN and not still_stands(finding):
            raise Refused("The cause is gone, so the finding would close again at once.")
        if (state, None) != (finding.state, finding.snoozed_until):
            _change(finding, Act(state), actor, **_becoming(state, actor))


def snooze(finding: Finding, days: int, *, actor: Actor) -> datetime:
    """It is ignored until the time returned, and then opens again unless its cause has gone."""
    until = timezone.now() + timedelta(days)
    changes = _becoming(State.IGNORED, actor) | {"snoozed_until": until}
    _change(finding, Act.SNOOZED, actor, f"until {day_in_words(until)}", **changes)
    return until


def acknowledge(finding: Finding, *, actor: Actor) -> None:
    """It stays open, and counts as new again if it recurs."""
    if finding.state != State.OPEN:
        raise Refused(f"This finding is {finding.state}, so there is nothing to acknowledge.")
    if not finding.acknowledged_at:
        _change(finding, Act.ACKNOWLEDGED, actor, acknowledged_at=timezone.now())


def assign(finding: Finding, email: str, *, actor: Actor) -> None:
    """An empty address takes the assignment off."""
    user = assignable(actor.project).filter(email__iexact=email).first() if email else None
    if email and not user:
        raise Refused("Choose a member who may repair memories.")
    if user != finding.assignee:
        _change(finding, Act.ASSIGNED, actor, user.email if user else "nobody", assignee=user)


def comment(finding: Finding, text: str, *, actor: Actor) -> None:
    _change(finding, Act.COMMENTED, actor, masker_of(actor.project).text(text))


def resolve_if_over(finding: Finding, *, actor: Actor) -> None:
    """At once, and in the name of the member whose repair has ended it."""
    if finding.state == State.OPEN and not still_stands(finding):
        set_state(finding, State.RESOLVED, actor=actor)


def still_stands(finding: Finding) -> bool:
    return finding.occurrences.filter(KINDS[finding.type].standing).exists()


def assignable(project: Project | OuterRef) -> QuerySet[User]:
    roles = [role for role, may in MEMBER_PERMISSIONS.items() if Permission.REPAIR in may]
    members = Member.objects.filter(project=project, role__in=roles).values("user")
    return User.objects.filter(Q(pk__in=members) | Q(is_owner=True)).order_by("email")


def _becoming(state: str, actor: Actor) -> dict[str, Any]:
    now, by = timezone.now(), actor.reference
    cleared = dict.fromkeys(("acknowledged_at", "snoozed_until"))
    return {"state": state, "changed_at": now, "changed_by": by, **cleared}


def _change(
    finding: Finding, act: Activity.Act, actor: Actor, text: str = "", **changes: object
) -> None:
    actor.require(Permission.REPAIR)
    with write_lock(actor.project_id):
        if not Finding.objects.filter(pk=finding.pk).update(type=finding.type, **changes):
            raise Refused("This finding is gone: its memories were erased, or it was a mistake.")
        finding.refresh_from_db(fields=list(changes) or ["state"])
        finding.activity.create(act=act, by=actor.reference, text=text)
        audit.record(f"finding.{act}", actor, finding=finding.uid)

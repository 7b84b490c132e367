from typing import Any

from django.utils import timezone

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.journal import guards
from memoryadmin.accounts.models import Project
from memoryadmin.accounts.roles import Permission
from memoryadmin.audit import log as audit
from memoryadmin.core.errors import Refused
from memoryadmin.core.sweeps import wake_task
from memoryadmin.database.locks import write_lock
from memoryadmin.ledger.models import Memory
from memoryadmin.retention import selection, tasks
from memoryadmin.retention.forecast import forecast
from memoryadmin.retention.models import MAX_DAYS, OwnData, RetentionOverride, Rule, Run

_IN_DAYS = (Rule.Limit.AGE, Rule.Limit.UNUSED, Rule.Limit.IDLE)
_UNFINISHED = (Run.State.STOPPED, Run.State.ORDERING)


def draft_rule(project: Project, **terms: Any) -> Rule:
    """Checked, and not saved."""
    rule = Rule(project=project, **terms)
    if rule.limit == Rule.Limit.EXPIRY_DATE:
        rule.amount = None
    elif not rule.amount:
        raise Refused("Enter an amount for this limit, such as 90.")
    elif rule.limit in _IN_DAYS and rule.amount > MAX_DAYS:
        raise Refused(f"Enter at most {MAX_DAYS:,} days.")
    asks = rule.action == Rule.Action.RECONFIRM
    if asks and rule.limit not in (Rule.Limit.AGE, Rule.Limit.UNUSED):
        raise Refused(
            "A rule can ask only about old or unused memories. Choose one of those limits."
        )
    if rule.is_for_threads and (rule.kind or rule.scope or rule.source or rule.sensitive):
        raise Refused("A rule for threads cannot filter by kind, scope, source or sensitivity.")
    return rule


def add_rule(rule: Rule, *, actor: Actor) -> Rule:
    actor.require(Permission.ADMINISTER)
    rule.forecast = forecast(rule)
    with write_lock(actor.project_id):
        rule.save()
        audit.record("retention.set", actor, rule=rule.pk, store=rule.store_id, amount=rule.amount)
        wake_task(tasks.expire)
    return rule


def remove_rule(rule: Rule, *, actor: Actor) -> None:
    actor.require(Permission.ADMINISTER)
    with write_lock(actor.project_id):
        audit.record("retention.removed", actor, rule=rule.pk)
        guards.note_removal(actor.project, rule)
        rule.runs.filter(state__in=_UNFINISHED).update(state=Run.State.CANCELLED)
        rule.delete()
        if rule.action == Rule.Action.RECONFIRM:
            _withdraw_questions(actor.project)


def _withdraw_questions(project: Project) -> None:
    """Those that no remaining rule would ask."""
    asked = RetentionOverride.objects.filter(memory__project=project, asked_at__isnull=False)
    for rule in project.retention_rules.filter(action=Rule.Action.RECONFIRM):
        asked = asked.exclude(memory__in=selection.overdue(rule, timezone.now()).values("uid"))
    asked.update(asked_at=None)


def confirm_run(run: Run, *, actor: Actor) -> None:
    actor.require(Permission.ADMINISTER)
    with write_lock(actor.project_id):
        stopped = Run.objects.filter(pk=run.pk, state=Run.State.STOPPED)
        if not stopped.update(state=Run.State.ORDERING):
            raise Refused("This run was already confirmed or cancelled.")
        audit.record("retention.confirmed", actor, run=run.pk)
        wake_task(tasks.expire)


def set_own_data(*, span_days: int, history_days: int, actor: Actor) -> OwnData:
    actor.require(Permission.ADMINISTER)
    days = {"span_days": span_days, "history_days": history_days}
    with write_lock(actor.project_id):
        audit.record("own_data.set", actor, **days)
        return OwnData.objects.update_or_create(project=actor.project, defaults=days)[0]


def pin_memory(memory: Memory, *, pinned: bool, actor: Actor) -> None:
    """No rule touches a pinned memory. An erasure still does."""
    actor.require(Permission.REPAIR)
    with write_lock(actor.project_id):
        RetentionOverride.objects.update_or_create(memory=memory, defaults={"pinned": pinned})
        audit.record("memory.pinned" if pinned else "memory.unpinned", actor, memory=memory.uid)


def confirm_memory(memory: Memory, *, actor: Actor) -> None:
    """It is still true, so its age counts from now."""
    actor.require(Permission.REPAIR)
    with write_lock(actor.project_id):
        confirmed = {"asked_at": None, "confirmed_at": timezone.now()}
        RetentionOverride.objects.update_or_create(memory=memory, defaults=confirmed)
        audit.record("memory.confirmed", actor, memory=memory.uid)

from datetime import timedelta

from django.db.models import Exists, F, OuterRef, QuerySet
from django.utils import timezone

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.models import Project
from memoryadmin.audit import log as audit
from memoryadmin.commands import repairs
from memoryadmin.commands.models import Command, Copy
from memoryadmin.commands.outbox import live_copies, order
from memoryadmin.database.locks import writing
from memoryadmin.ledger.acts import record_act
from memoryadmin.ledger.models import Memory
from memoryadmin.ledger.words import Op, Outcome, State
from memoryadmin.retention.models import Rule

BATCH = 100


def overdue(rule: Rule) -> QuerySet[Memory]:
    """Past the rule's age. A memory whose last write we missed has no age, and never is."""
    cutoff = timezone.now() - timedelta(days=rule.max_age_days)
    memories = rule.project.memories.filter(state=State.ACTIVE, written_at__lt=cutoff)
    if rule.store:
        return memories.filter(store=rule.store)
    with_own_rule = rule.project.retention_rules.exclude(store=None).values("store")
    return memories.exclude(store__in=with_own_rule)


def expirable(rule: Rule) -> QuerySet[Memory]:
    """Overdue, and in a place where an executor can delete it and read that back."""
    reachable = Copy.objects.filter(store=OuterRef("store"), retired_at=None)
    changed_unseen = {"evidence": Outcome.OVERTAKEN}
    return overdue(rule).filter(Exists(reachable)).exclude(address="").exclude(**changed_unseen)


def expire_batch(rule: Rule) -> int:
    """Order the next deletions. Each batch commits alone, so a run can stop anywhere."""
    actor, now = Actor.server(rule.project), timezone.now()
    with writing(rule.project_id):
        if not Rule.objects.filter(pk=rule.pk).exists():
            return 0
        memories = list(expirable(rule).select_related("store")[:BATCH])
        for memory in memories:
            cause = record_act(memory, Op.EXPIRE, Outcome.ORDERED, at=now)
            target = {name: getattr(memory, name) for name in ("address", "record_id", "content")}
            order(Command.Kind.DELETE, memory.store, live_copies(memory.store), target, cause)
            audit.record("memory.expired", actor, memory=memory.uid, rule=rule.pk)
        Rule.objects.filter(pk=rule.pk).update(ran_at=now, expired=F("expired") + len(memories))
    return len(memories)


def expire_reviewed(project: Project) -> int:
    """A date that a reviewer set needs no rule."""
    due = project.memories.filter(expiry_reviewed=True, expires_at__lt=timezone.now())
    due = due.filter(state=State.ACTIVE).exclude(evidence=Outcome.OVERTAKEN)
    if not due.exists():
        return 0
    with writing(project.pk):
        memories = list(due[:BATCH])
        for memory in memories:
            repairs.expire(memory)
            audit.record("memory.expired", Actor.server(project), memory=memory.uid)
    return len(memories)

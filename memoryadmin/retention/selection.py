"""What a rule finds due."""

from datetime import datetime, timedelta
from typing import Any

from django.db.models import Count, Exists, F, Max, OuterRef, Q, QuerySet, Sum, Window
from django.db.models.functions import Coalesce, Greatest, Length, RowNumber

from memoryadmin.ledger.holds import held_in
from memoryadmin.ledger.models import Checkpoint, Memory
from memoryadmin.ledger.words import Op, Outcome, Scope, State
from memoryadmin.retention.models import RetentionOverride, Rule
from memoryadmin.review.models import Judgement
from memoryadmin.stores.commands.models import StoreReplica

Limit = Rule.Limit
Threads = QuerySet[Any, Any]  # of dicts: store, thread, last_at, latest, saved and user

_RECENCY = Greatest(Coalesce("last_used_at", "written_at"), "written_at")


def covered(rule: Rule) -> QuerySet[Memory]:
    """The active memories that the rule is about."""
    stated = {"store": rule.store_id, "layer": rule.layer, "kind": rule.kind}
    stated |= {"scope": rule.scope, "source_type": rule.source}
    terms = {column: value for column, value in stated.items() if value}
    memories = rule.project.memories.filter(state=State.ACTIVE, **terms)
    if rule.sensitive:
        judged = Judgement.objects.filter(write__memory=OuterRef("uid"))
        return memories.filter(Exists(judged.filter(signals__has_key="sensitive")))
    return memories


def unprotected(rule: Rule) -> QuerySet[Memory]:
    """Without the pinned and the held, and those whose last write we missed, which have no age."""
    pinned = RetentionOverride.objects.filter(memory=OuterRef("uid"), pinned=True)
    memories = covered(rule).filter(~Exists(pinned), written_at__isnull=False)
    return memories.exclude(held_in(rule.project_id).rows())


def overdue(rule: Rule, at: datetime) -> QuerySet[Memory]:
    memories, amount = unprotected(rule), rule.amount or 0
    if rule.limit == Limit.EXPIRY_DATE:
        return memories.filter(expires_at__lt=at)
    if rule.limit in (Limit.COUNT, Limit.SIZE):
        so_far = RowNumber() if rule.limit == Limit.COUNT else Sum(Length("content"))
        newest_first = [_RECENCY.desc(), F("pk").desc()]
        place = Window(so_far, partition_by=["store", "subject"], order_by=newest_first)
        beyond = memories.exclude(subject=None).annotate(place=place).filter(place__gt=amount)
        return memories.filter(pk__in=beyond.values("pk"))
    cutoff = at - timedelta(days=amount)
    confirmed = RetentionOverride.objects.filter(memory=OuterRef("uid"), confirmed_at__gte=cutoff)
    memories = memories.filter(~Exists(confirmed), written_at__lt=cutoff)
    if rule.limit == Limit.UNUSED:
        searched, quoted = (_stores_with_visible_use(rule, cutoff, how) for how in (False, True))
        # Prompts are searched only for a user's own and the global memories.
        in_prompts = Q(store__in=quoted, scope__in=(Scope.USER, Scope.GLOBAL))
        memories = memories.filter(Q(store__in=searched) | in_prompts)
        return memories.exclude(last_used_at__gte=cutoff)
    return memories


def actionable(rule: Rule, memories: QuerySet[Memory]) -> QuerySet[Memory]:
    """A deletion needs an executor that can find the record and read back."""
    if rule.action == Rule.Action.RECONFIRM:
        asked = RetentionOverride.objects.filter(memory=OuterRef("uid"), asked_at__isnull=False)
        return memories.filter(~Exists(asked))
    reachable = StoreReplica.objects.filter(store=OuterRef("store"), retired_at=None)
    changed_unseen = Q(evidence=Outcome.OVERTAKEN)
    return memories.filter(Exists(reachable)).exclude(address="").exclude(changed_unseen)


def threads_covered(rule: Rule) -> Threads:
    copies = StoreReplica.objects.filter(store__project=rule.project_id, retired_at=None)
    needs = {StoreReplica.Ability.PRUNE} if rule.limit == Limit.KEEP_LAST else set()
    stores = {copy.store_id for copy in copies}
    stores -= {copy.store_id for copy in copies if not needs <= set(copy.abilities)}
    stores &= {rule.store_id} if rule.store_id else stores
    checkpoints = Checkpoint.objects.filter(store__in=stores, expired_at=None).exclude(thread="")
    if rule.layer:
        checkpoints = checkpoints.filter(store__layer=rule.layer)
    if held := held_in(rule.project_id):
        on_hold = Checkpoint.objects.filter(held.rows(subject="trace__user"), store__in=stores)
        checkpoints = checkpoints.exclude(thread__in=on_hold.values("thread"))
    return checkpoints.values("store", "thread").annotate(
        last_at=Max("at"),
        latest=Max("pk"),
        saved=Count("pk", filter=Q(operation="create_checkpoint")),
        user=Max("trace__user"),
    )


def overdue_threads(rule: Rule, at: datetime) -> Threads:
    if rule.limit == Limit.IDLE:
        return threads_covered(rule).filter(last_at__lt=at - timedelta(days=rule.amount or 0))
    return threads_covered(rule).filter(saved__gt=rule.amount)


def count_due(rule: Rule, at: datetime) -> int:
    if rule.is_for_threads:
        return overdue_threads(rule, at).count()
    return actionable(rule, overdue(rule, at)).count()


def _stores_with_visible_use(rule: Rule, cutoff: datetime, with_inferred: bool) -> list[int]:
    """Those whose searches we saw both before the period and within it."""
    uses = rule.project.events.filter(op__in=(Op.SEARCH, Op.READ))
    uses = uses if with_inferred else uses.exclude(outcome=Outcome.INFERRED)
    stores = rule.project.stores.filter(pk__in=covered(rule).values("store"))
    of_each = {store.pk: uses.filter(store__in=[store, *store.twins.all()]) for store in stores}
    return [
        pk
        for pk, its in of_each.items()
        if its.filter(at__gte=cutoff).exists() and its.filter(at__lt=cutoff).exists()
    ]

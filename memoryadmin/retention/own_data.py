"""Expires our own copies: raw spans, the history of memories that are gone, and runs' figures."""

from datetime import datetime, timedelta
from functools import partial
from typing import Any

from django.db.models import (
    DurationField,
    Exists,
    Expression,
    ExpressionWrapper,
    F,
    IntegerField,
    Model,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    Value,
)
from django.db.models.functions import Coalesce
from django.utils import timezone

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.models import Project
from memoryadmin.audit import log as audit
from memoryadmin.core.sweeps import round_robin
from memoryadmin.costs.models import Usage
from memoryadmin.database import partitions
from memoryadmin.database.locks import exclusive_lock, write_lock
from memoryadmin.database.probes import NOW, probe
from memoryadmin.database.purge import shrink
from memoryadmin.decisions.models import Decision
from memoryadmin.findings.models import Occurrence
from memoryadmin.jobs.models import Job
from memoryadmin.jobs.queue import jobs_about_traces
from memoryadmin.ledger.holds import held_in
from memoryadmin.ledger.models import Checkpoint, Event, Memory, Span, Trace
from memoryadmin.ledger.scrub import ScrubTargets, scrub
from memoryadmin.ledger.words import Op, Outcome, State
from memoryadmin.outcomes import models as outcomes
from memoryadmin.retention.models import OwnData

BATCH = 300
_FIGURES = (Usage, outcomes.Outcome)  # they outlast their run's spans, without any text
# How long a span that is due may wait for the rest of its partition.
MAX_WAIT = partitions.OPEN_FOR + timedelta(hours=1)


def own_data_of(project: Project) -> OwnData:
    return OwnData.objects.filter(project=project).first() or OwnData(project=project)


def expire_own_data() -> None:
    now = timezone.now()
    if _has_old_data():
        round_robin(partial(_projects_with_old_data, Value(now)), partial(expire_a_batch, now=now))
    partitions.clear_partitions()
    partitions.open_next_partition()


def _projects_with_old_data(now: Expression) -> QuerySet[Project]:
    def cutoff(period: str) -> Expression:
        own = Subquery(OwnData.objects.filter(project=OuterRef(OuterRef("pk"))).values(period))
        days = Coalesce(own, getattr(OwnData(), period), output_field=IntegerField())
        return now - ExpressionWrapper(days * timedelta(days=1), DurationField())

    traces = Trace.objects.filter(project=OuterRef("pk"), kept_since__lt=cutoff("span_days"))
    gone = _gone_before(cutoff("history_days")).filter(project=OuterRef("pk"))
    usage, rated = (
        Exists(_figures_before(model, cutoff("history_days")).filter(project=OuterRef("pk")))
        for model in _FIGURES
    )
    unrecorded = _set_aside_before(cutoff("span_days")).filter(project=OuterRef("pk"))
    return Project.objects.filter(
        Exists(traces) | Exists(gone) | usage | rated | Exists(unrecorded)
    )


def expire_a_batch(project: Project, now: datetime | None = None) -> bool:
    """Returns whether anything was due."""
    terms, now = own_data_of(project), now or timezone.now()
    span_cutoff = now - timedelta(days=terms.span_days)
    history_cutoff = now - timedelta(days=terms.history_days)
    return (
        _expire_spans(project, span_cutoff)
        or _expire_set_aside(project, span_cutoff)
        or _expire_history(project, history_cutoff)
        or any(_expire_figures(project, model, history_cutoff) for model in _FIGURES)
    )


def _expire_spans(project: Project, cutoff: datetime) -> bool:
    old = project.traces.filter(kept_since__lt=cutoff).order_by("kept_since")
    if not (oldest := _not_held(project, old).first()):
        return False
    partition = partitions.droppable_partition(oldest.pk)
    if partition and not partition.is_expiring:
        if oldest.kept_since and oldest.kept_since > cutoff - MAX_WAIT:
            return False
        partitions.mark_expiring(partition)
    with exclusive_lock(project.pk):
        due = _not_held(project, old).values_list("pk", flat=True)[:BATCH]
        pks = [pk for pk in due if not partition or pk in partition.ids]
        spans = Span.objects.filter(trace__in=pks)
        # A partition's spans go together, at the end of the sweep.
        _add_to(project, "spans_expired", spans.count() if partition else spans.delete()[0])
        _expire_traces(pks)
    if not _not_held(project, old)[:1]:
        returned = shrink()
        with write_lock(project.pk):
            _add_to(project, "bytes_returned", returned)
    return bool(pks)


def _set_aside_before(cutoff: datetime | Expression) -> QuerySet[Job]:
    return Job.objects.filter(kind=Job.Kind.RECORD, due_at=None, at__lt=cutoff)


def _expire_set_aside(project: Project, cutoff: datetime) -> bool:
    """Nobody can tell whose these unrecorded spans are, so any hold keeps them."""
    old = _set_aside_before(cutoff).filter(project=project)
    if not old.exists() or held_in(project.pk):
        return False
    with exclusive_lock(project.pk):
        if count := 0 if held_in(project.pk) else old.delete()[0]:
            audit.record("traces.dropped", Actor.server(project), count=count)
    return True


def _gone_before(cutoff: datetime | Expression) -> QuerySet[Memory]:
    return Memory.objects.filter(
        state__in=(State.DELETED, State.EXPIRED, State.REJECTED, State.BLOCKED),
        first_seen_at__lt=cutoff,
        evidence_at__lt=cutoff,
    ).exclude(evidence=Outcome.ORDERED)


def _figures_before(model: type[Model], cutoff: datetime | Expression) -> QuerySet[Any]:
    has_expired = Exists(Trace.objects.filter(pk=OuterRef("trace"), kept_since=None))
    return model._default_manager.filter(has_expired, at__lt=cutoff)


_has_old_data = probe(_projects_with_old_data(NOW))


def _expire_history(project: Project, cutoff: datetime) -> bool:
    gone = _gone_before(cutoff).filter(project=project)
    if not _unheld_memories(project, gone).exists():
        return False
    with exclusive_lock(project.pk):
        uids = _unheld_memories(project, gone).values_list("uid", flat=True)[:BATCH]
        scrub(ScrubTargets(project.pk, memories=set(uids)))
    return True


def _expire_figures(project: Project, model: type[Model], cutoff: datetime) -> bool:
    def due() -> QuerySet[Any]:
        free = _not_held(project, Trace.objects.filter(pk=OuterRef("trace")))
        return _figures_before(model, cutoff).filter(Exists(free), project=project)

    if not due().exists():
        return False
    with exclusive_lock(project.pk):
        pks = list(due().values_list("pk", flat=True)[:BATCH])
        model._default_manager.filter(pk__in=pks).delete()
    return True


def _add_to(project: Project, column: str, amount: int) -> None:
    OwnData.objects.get_or_create(project=project)
    OwnData.objects.filter(project=project).update(**{column: F(column) + amount})


def _expire_traces(pks: list[int]) -> None:
    """The trace's row stays. It keeps its events' place, and turns the same spans away."""
    Decision.objects.filter(trace__in=pks).delete()
    outcomes.Outcome.objects.filter(said_in__in=pks).delete()
    outcomes.Outcome.objects.filter(trace__in=pks, said_in=None).update(comment="")
    Event.objects.filter(trace__in=pks, op=Op.SEARCH).exclude(content=None).update(content=None)
    Trace.objects.filter(pk__in=pks).update(kept_since=None, span_count=0)


def _not_held(project: Project, traces: QuerySet[Trace]) -> QuerySet[Trace]:
    unread = jobs_about_traces().filter(target=OuterRef("pk"))
    traces = traces.filter(~Exists(unread.exclude(due_at=None)))
    if not (held := held_in(project.pk)):
        return traces
    if held.everything:
        return traces.none()
    events = Event.objects.filter(held.rows(), trace=OuterRef("pk"))
    checkpoints = Checkpoint.objects.filter(trace=OuterRef("pk"), store__in=held.stores)
    traces = traces.filter(~Exists(events), ~Exists(checkpoints))
    if not held.subjects:
        return traces
    theirs = project.traces.filter(user__in=held.subjects)
    in_their_thread = Q(user=None, thread__in=theirs.exclude(thread="").values("thread"))
    return traces.exclude(Q(user__in=held.subjects) | Q(serves_several=True) | in_their_thread)


def _unheld_memories(project: Project, memories: QuerySet[Memory]) -> QuerySet[Memory]:
    """A person's hold covers what they wrote or were shown, and the findings about that."""
    memories = memories.exclude((held := held_in(project.pk)).rows())
    if not held.subjects:
        return memories
    theirs = Q(user__in=held.subjects) | Q(subject__in=held.subjects)
    events = Event.objects.filter(theirs, memory=OuterRef("uid"))
    findings = Occurrence.objects.filter(
        memory=OuterRef("uid"), finding__occurrences__person__in=held.subjects
    )
    return memories.filter(~Exists(events), ~Exists(findings))

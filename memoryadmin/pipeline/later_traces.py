"""Finds the runs that were analysed before an earlier one had come, and may now look different."""

from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Any, TypeVar

from django.db.models import Exists, Model, OuterRef, QuerySet

from memoryadmin.decisions.batch import Batch
from memoryadmin.jobs.models import Job
from memoryadmin.jobs.queue import Work
from memoryadmin.ledger.models import Event, Trace
from memoryadmin.ledger.observations import EPOCH
from memoryadmin.ledger.span_writer import analyses_of
from memoryadmin.ledger.words import Op
from memoryadmin.pipeline.origins import awaiting_origin

MAX_REVISITED = 900

M = TypeVar("M", bound=Model)
Times = list[tuple[Any, datetime]]


def affected_later_traces(batch: Batch, our_shards: Collection[int]) -> list[Work]:
    """One that waits in another shard counts too: its worker may be at it now."""
    traces = batch.traces.values()
    news = {trace.pk: trace for trace in traces if trace.revision != trace.analysed_revision}
    changes = [e for e in batch.events if e.op in (Op.WRITE, Op.DELETE) and e.trace_id in news]
    runs = Trace.objects.filter(started_at__gt=min((t.started_at for t in traces), default=EPOCH))
    of_project = runs.filter(project=batch.project)
    unjoined = awaiting_origin(batch.project, [*news.values()]).order_by("started_at")
    ours = Job.objects.filter(kind=Job.Kind.ANALYSE, shard__in=our_shards)
    found = {
        # They looked for a source among the person's earlier runs.
        *_after(runs, "looks_back_on", [(t.user_id, t.ended_at) for t in traces], ours),
        *_after(runs, "user", [(e.subject_id, e.at) for e in changes], ours),
        *_after(of_project, "thread", [(t.thread, t.ended_at) for t in news.values()], ours),
        *_with_events_after([(e.memory_id, e.at) for e in changes], ours),
        *_not_waiting(unjoined, "pk", ours).values_list("pk", flat=True)[:MAX_REVISITED],
    }
    later = Trace.objects.filter(pk__in=sorted(found - batch.traces.keys())[:MAX_REVISITED])
    return analyses_of(_not_waiting(later, "pk", ours))


def _earliest(times: Times) -> dict[Any, datetime]:
    return {key: at for key, at in reversed(times[:MAX_REVISITED]) if key}


def _not_waiting(rows: QuerySet[M], trace: str, jobs: QuerySet[Job]) -> QuerySet[M]:
    """Under a backlog nearly all wait, so they are dropped before they are loaded."""
    some = rows.model._default_manager.filter(pk__in=rows.values("pk")[: 10 * MAX_REVISITED])
    return some.filter(~Exists(jobs.filter(target=OuterRef(trace))))


def _after(runs: QuerySet[Trace], link: str, times: Times, jobs: QuerySet[Job]) -> Iterator[int]:
    """The runs with one of these users or threads, from its time on."""
    if earliest := _earliest(times):
        runs = runs.filter(**{f"{link}__in": earliest})
        rows = _not_waiting(runs, "pk", jobs).values_list("pk", link, "ended_at")
        yield from (pk for pk, key, at in rows if at > earliest[key])


def _with_events_after(times: Times, jobs: QuerySet[Job]) -> Iterator[int]:
    if earliest := _earliest(times):
        events = Event.objects.filter(memory__in=earliest, op__in=(Op.READ, Op.WRITE, Op.DELETE))
        events = events.filter(at__gt=min(earliest.values())).exclude(trace=None)
        rows = _not_waiting(events, "trace", jobs).values_list("trace", "memory", "at")
        yield from (pk for pk, key, at in rows if at > earliest[key])

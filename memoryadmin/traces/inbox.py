"""Masked batches that are acknowledged, and wait in the queue for a worker to record them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import orjson
from django.db import InterfaceError, OperationalError
from django.db.models import Exists, OuterRef

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.models import Project
from memoryadmin.audit import log as audit
from memoryadmin.database.bulk import select_rows
from memoryadmin.database.locks import (
    exclusive_lock,
    has_given_way,
    pipeline_lock,
    recorder_lock,
    share_of,
)
from memoryadmin.jobs.models import Job
from memoryadmin.jobs.queue import Work, backlog_of, enqueue, failed_jobs
from memoryadmin.ledger.erased_spans import may_be_erased
from memoryadmin.ledger.observations import moment
from memoryadmin.traces.clock_doubt import SentTimes, earliest_starts
from memoryadmin.traces.recorder import record
from memoryadmin.traces.stored_spans import MaskedSpan, pack, unpack

FEW_SPANS = 128
MAX_WAITING_TRACES = 20_000
SPANS_A_JOB, CHARACTERS_A_JOB = 512, 2**21


def append(project: Project, spans: Sequence[MaskedSpan], sent: Sequence[SentTimes]) -> bool:
    """False if the caller must record them itself. That is so in three cases.

    A few spans cost little more to record than to append. A full or closed inbox slows its senders
    down to the workers' pace. And what may be an erased person's must not reach the disk.
    """
    if len(spans) <= FEW_SPANS or not _is_open(project):
        return False
    work = [_work([*map(pack, some)]) for some in _in_pieces(spans)]
    starts: dict[str, int] = {}
    for span, _ in spans:
        starts[span.trace_id] = min(span.start_ns, starts.get(span.trace_id, span.start_ns))
    with pipeline_lock(project.pk, in_bulk=False):
        earliest = {otel_id: moment(start) for otel_id, start in starts.items()}
        for otel_id, start in earliest_starts(project, sent).items():
            earliest[otel_id] = min(start, earliest.get(otel_id, start))
        if may_be_erased(project, earliest):
            return False
        enqueue(project.pk, Job.Kind.RECORD, work)
    return True


def record_batch(project: Project, job: Job) -> None:
    payload = Job.objects.filter(pk=job.pk).values_list("payload", flat=True).first()
    rows = orjson.loads(payload or b"[]")
    try:
        _record_in_shares(project, [*map(unpack, rows)], job)
    except (InterfaceError, OperationalError):
        raise
    except Exception:
        if len(traces := sorted({trace_id for trace_id, *_ in rows})) < 2:
            raise
        # It is halved, until the trace at fault has a job of its own.
        halves = [
            _work([row for row in rows if row[0] in half])._replace(at=job.at)
            for half in ({*traces[::2]}, {*traces[1::2]})
        ]
        with recorder_lock(project.pk):
            if Job.objects.filter(pk=job.pk).delete()[0]:
                enqueue(project.pk, Job.Kind.RECORD, halves)


def record_all(project: Project) -> None:
    """For whoever must know all that has been acknowledged. Senders add no more meanwhile.

    A trace that cannot be recorded stops the caller, but only until a worker has set it aside.
    """
    waiting = project.jobs.filter(kind=Job.Kind.RECORD).defer("payload").order_by("at", "pk")
    if not waiting.exists():
        return
    with pipeline_lock(project.pk):
        enqueue(project.pk, Job.Kind.REOPEN, [Work(project.pk, size=0)])
    unrecordable: list[int] = []
    while job := waiting.exclude(pk__in=unrecordable).first():
        try:
            record_batch(project, job)
        except Exception as error:
            if job.due_at is None and not isinstance(error, InterfaceError | OperationalError):
                unrecordable.append(job.pk)
            elif not has_given_way(error):
                raise
    with pipeline_lock(project.pk):
        project.jobs.filter(kind=Job.Kind.REOPEN).delete()


@contextmanager
def emptied(project: Project) -> Iterator[None]:
    """`exclusive_lock`, with all that was acknowledged in the ledger."""
    record_all(project)  # first outside the lock, for which the gate would wait
    with exclusive_lock(project.pk):
        record_all(project)
        yield
        _drop_unrecordable(project)


def _drop_unrecordable(project: Project) -> None:
    """Nobody can tell whose such a trace is, so an erasure that came after the trace takes it."""
    erased_since = Exists(project.tombstones.filter(cutoff__gte=OuterRef("at")))
    dropped = failed_jobs(project.pk).filter(erased_since, kind=Job.Kind.RECORD)
    if count := dropped.delete()[0]:
        audit.record("traces.dropped", Actor.server(project), count=count)


def _record_in_shares(project: Project, spans: list[MaskedSpan], job: Job) -> None:
    while len(spans) > (end := share_of(SPANS_A_JOB)):
        while end < len(spans) and spans[end].span.trace_id == spans[end - 1].span.trace_id:
            end += 1  # a trace that is cut in two is placed twice
        record(project, spans[:end], job=job, is_last=False)
        del spans[:end]
    record(project, spans, job=job)


def _work(packed: Sequence[Sequence[Any]]) -> Work:
    return Work(size=len({row[0] for row in packed}), payload=orjson.dumps(packed))


def _is_open(project: Project) -> bool:
    is_closed = select_rows(Job, ["id"], "target", [project.pk], f"AND kind = '{Job.Kind.REOPEN}'")
    return not is_closed and backlog_of(project.pk, Job.Kind.RECORD) <= MAX_WAITING_TRACES


def _in_pieces(spans: Sequence[MaskedSpan]) -> Iterator[Sequence[MaskedSpan]]:
    """A worker holds one in memory at a time."""
    start = characters = 0
    for end, span in enumerate(spans, 1):
        characters += len(span.detail)
        if end - start == SPANS_A_JOB or characters >= CHARACTERS_A_JOB or end == len(spans):
            yield spans[start:end]
            start, characters = end, 0

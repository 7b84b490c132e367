"""The jobs that turn spans into events: at first, and again when more is known."""

from collections import defaultdict

import orjson
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from memoryadmin.accounts.models import Project
from memoryadmin.database.bulk import lock_rows
from memoryadmin.database.locks import exclusive_lock, recorder_lock
from memoryadmin.database.wal import unsynced_commits
from memoryadmin.jobs.models import Job
from memoryadmin.jobs.queue import Work, backlog_of, enqueue
from memoryadmin.jobs.worker import finish, handles, postpone
from memoryadmin.ledger.models import Span, Trace
from memoryadmin.ledger.span_writer import record_again
from memoryadmin.ledger.stores_and_subjects import drop_unused_stores
from memoryadmin.traces import inbox
from memoryadmin.traces.rules import reader_of
from memoryadmin.traces.stored_spans import restore

SCAN_BATCH = 2000


@handles(Job.Kind.RECORD, a_turn=8)
@unsynced_commits()
def record(project: Project, jobs: list[Job]) -> None:
    inbox.record_batch(project, jobs[0])


@handles(Job.Kind.REOPEN)
def reopen(project: Project, jobs: list[Job]) -> None:
    """In case whoever closed the inbox was killed before it was empty."""
    with recorder_lock(project.pk):
        (postpone if backlog_of(project.pk, Job.Kind.RECORD) else finish)(jobs)


@handles(Job.Kind.RESCAN)
def rescan(project: Project, jobs: list[Job]) -> None:
    """Has the stored traces that contain a text, or one of several, read again in stretches."""
    text, after = orjson.loads(jobs[0].payload or b"")
    with recorder_lock(project.pk):
        pass  # a batch that was read with the old rules has now been committed
    traces = project.traces.filter(pk__gt=after).order_by("pk")
    last = max(traces.values_list("pk", flat=True)[:SCAN_BATCH], default=0)
    texts = text if isinstance(text, list) else [text]
    has_one = Q(tool__in=texts)
    for each in texts:
        has_one |= Q(detail__contains=orjson.dumps(each).decode()[1:-1])
    mention = Exists(Span.objects.filter(has_one, trace=OuterRef("pk")))
    found = [Work(pk) for pk in traces.filter(mention, pk__lte=last).values_list("pk", flat=True)]
    with recorder_lock(project.pk):
        finish(jobs)
        enqueue(project.pk, Job.Kind.REREAD, found)
        if last:
            enqueue(project.pk, Job.Kind.RESCAN, [Work(payload=orjson.dumps([text, last]))])
        else:
            enqueue(project.pk, Job.Kind.TIDY, [Work(project.pk)])


@handles(Job.Kind.REREAD, size=100)
def reread(project: Project, jobs: list[Job]) -> None:
    """To join a tool's call and answer across spans, or because the rules changed."""
    pks = sorted(job.target for job in jobs if job.target)
    with recorder_lock(project.pk, gives_way=True):
        lock_rows(Trace, ["id"], "id", pks)
        by_trace = defaultdict(list)
        for row in Span.objects.filter(trace__in=pks).order_by("start_ns", "span_id"):
            by_trace[row.trace_id].append(row)
        reader, traces = reader_of(project), list(Trace.objects.filter(pk__in=by_trace))
        spans = [[(restore(r, t.otel_id), r.detail) for r in by_trace[t.pk]] for t in traces]
        record_again(
            project, traces, [seen for each in spans for seen in reader.observe_trace(each)]
        )
        finish(jobs)
        project.jobs.filter(kind=Job.Kind.TIDY, due_at__isnull=False).update(due_at=timezone.now())


@handles(Job.Kind.TIDY)
def tidy(project: Project, jobs: list[Job]) -> None:
    """Once the traces that a rescan found have been read again."""
    unread = project.jobs.filter(kind=Job.Kind.REREAD, at__lte=jobs[0].at, due_at__isnull=False)
    if unread.exists():
        with recorder_lock(project.pk):
            postpone(jobs)  # the next `reread` ends the wait
    else:
        with exclusive_lock(project.pk):
            drop_unused_stores(project)
            finish(jobs)

"""Claims jobs by shard, runs their handlers, and sets aside what keeps failing."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from typing import NamedTuple

from django.db import OperationalError, connection
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.module_loading import autodiscover_modules

from memoryadmin.accounts.models import Project
from memoryadmin.database.bulk import select_rows, sql_time
from memoryadmin.database.locks import has_given_way, try_lock, write_lock
from memoryadmin.database.probes import NOW, probe
from memoryadmin.jobs.models import Job

logger = logging.getLogger(__name__)

MAX_FAILURES = 5
FIRST_PAUSE = timedelta(seconds=10)
LOOK_AHEAD = 8  # batches, in choosing shards

Handle = Callable[[Project, list[Job]], None]


class _Handler(NamedTuple):
    handle: Handle
    batch_size: int
    batches_a_turn: int


_handlers: dict[str, _Handler] = {}
has_due_jobs = probe(Job.objects.filter(due_at__isnull=False, due_at__lte=NOW))


def handles(kind: Job.Kind, *, size: int = 1, a_turn: int = 1) -> Callable[[Handle], Handle]:
    """The handler gets jobs of one project, up to about this size, and calls `finish`."""

    def register(handle: Handle) -> Handle:
        _handlers[kind] = _Handler(handle, size, a_turn)
        return handle

    return register


def finish(jobs: Iterable[Job]) -> None:
    """A job that was queued again meanwhile stays."""
    for rows in _unchanged(jobs):
        rows.delete()


def postpone(jobs: Iterable[Job]) -> None:
    for rows in _unchanged(jobs):
        rows.update(due_at=timezone.now() + FIRST_PAUSE)


def work_until_idle() -> None:
    """Projects take turns, so a busy one keeps no other waiting."""
    if len(_handlers) < len(Job.Kind):
        autodiscover_modules("tasks")
    while sum(map(_take_turn, _projects_due())):
        pass


def _due() -> QuerySet[Job]:
    return Job.objects.filter(due_at__isnull=False, due_at__lte=timezone.now())


def _projects_due() -> Iterator[Project]:
    """A step in the index for each, however long its backlog is."""
    last = 0
    while has_due_jobs() and (
        pks := _due().filter(project__gt=last).order_by("project_id").values_list("project")[:1]
    ):
        [(last,)] = pks
        yield Project.objects.get(pk=last)


def _take_turn(project: Project) -> bool:
    has_worked = False
    for kind in Job.Kind:
        for _ in range(_handlers[kind].batches_a_turn):
            with _claim(project, kind) as jobs:
                if not jobs:
                    break
                _run(project, jobs)
                has_worked = True
    return has_worked


@contextmanager
def _claim(project: Project, kind: Job.Kind) -> Iterator[list[Job]]:
    """Of the shards with the oldest jobs, as few as fill a batch. Other workers take the rest."""
    wanted = _handlers[kind].batch_size
    oldest = f"AND kind = '{kind}' AND due_at <= {sql_time(timezone.now())} ORDER BY at"
    ahead = f"{oldest} LIMIT {wanted * LOOK_AHEAD}"
    waiting = Counter(
        shard for (shard,) in select_rows(Job, ["shard"], "project_id", [project.pk], ahead)
    )
    with ExitStack() as locks:
        ours: list[int] = []
        for shard in waiting:
            if sum(waiting[each] for each in ours) >= wanted:
                break
            if locks.enter_context(try_lock(f"jobs.{project.pk}.{kind}.{shard}")):
                ours.append(shard)
        jobs: list[Job] = []
        for job in _oldest(project, kind, ours)[:wanted] if ours else ():
            if jobs and job.size > wanted:
                break
            jobs.append(job)
            wanted -= job.size
        yield jobs


def _oldest(project: Project, kind: Job.Kind, shards: list[int]) -> QuerySet[Job]:
    return (
        _due().filter(project=project, kind=kind, shard__in=shards).defer("payload").order_by("at")
    )


def _run(project: Project, jobs: list[Job]) -> None:
    """A batch that fails is halved, until the jobs at fault stand alone."""
    try:
        _handlers[jobs[0].kind].handle(project, jobs)
    except Exception as error:
        if has_given_way(error):
            return
        if connection.connection is None or not connection.is_usable():
            raise  # the next sweep tries again
        if half := len(jobs) // 2:
            _run(project, jobs[:half])
            _run(project, jobs[half:])
        else:
            logger.exception("The job to %s %s failed.", jobs[0].kind, jobs[0].target or "")
            _note_failure(jobs[0], error)


def _note_failure(job: Job, error: Exception) -> None:
    """The database's own trouble, such as a full disk, pauses a job but never sets it aside."""
    failures = job.failures + (not isinstance(error, OperationalError))
    due_at = timezone.now() + FIRST_PAUSE * 3**job.failures if failures < MAX_FAILURES else None
    with write_lock(job.project_id):
        for row in _unchanged([job]):
            row.update(failures=failures, error=type(error).__name__, due_at=due_at)


def _unchanged(jobs: Iterable[Job]) -> list[QuerySet[Job]]:
    by_token = defaultdict(list)
    for job in jobs:
        by_token[job.token].append(job.pk)
    return [Job.objects.filter(pk__in=pks, token=token) for token, pks in by_token.items()]

"""What is behind, stuck or silent. The page, the API and the metrics all read it here."""

import shutil
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from memoryadmin.accounts.models import Project
from memoryadmin.celery import QUEUES
from memoryadmin.database.size import database_bytes, is_embedded
from memoryadmin.database.totals import total
from memoryadmin.jobs.queue import backlog_of, failed_jobs
from memoryadmin.operations.monitoring.models import Pulse
from memoryadmin.provenance import embeddings
from memoryadmin.review.queue import count_waiting
from memoryadmin.stores.commands.models import Command, StoreReplica

LATE_BEAT = timedelta(minutes=2)
SILENCE = timedelta(minutes=10)
LOW_DISK_BYTES = 2**30


@dataclass(frozen=True)
class Queue:
    name: str
    last_beat: datetime | None

    @property
    def is_late(self) -> bool:
        return not self.last_beat or timezone.now() - self.last_beat > LATE_BEAT


@dataclass(frozen=True)
class Installation:
    queues: list[Queue]
    database_bytes: int
    free_bytes: int | None  # PostgreSQL's disk cannot be seen from here
    model_problem: str  # in this process, which is one that answers gate calls

    @property
    def has_model(self) -> bool:
        return not self.model_problem

    @property
    def is_short_of_disk(self) -> bool:
        return self.free_bytes is not None and self.free_bytes < LOW_DISK_BYTES


@dataclass(frozen=True)
class ProjectStatus:
    spans: int
    memories: int
    backlog: int
    unchecked: int
    failed_jobs: int
    waiting_promotions: int
    pending_commands: int
    oldest_command: Command | None
    open_requests: int
    overdue_requests: int
    silent_copies: QuerySet[StoreReplica]
    journal_problems: list[str]


def of_installation() -> Installation:
    beats = dict(Pulse.objects.values_list("queue", "at"))
    free = shutil.disk_usage(settings.HOME).free if is_embedded() else None
    queues = [Queue(name, beats.get(name)) for name in QUEUES]
    return Installation(queues, database_bytes(), free, embeddings.problem())


def of_project(project: Project) -> ProjectStatus:
    now = timezone.now()
    pending = project.commands.filter(state=Command.State.PENDING).defer("payload", "answer")
    requests = list(project.privacy_requests.filter(completed_at=None).exclude(state="restricted"))
    return ProjectStatus(
        spans=total(project.pk, "traces", of="size"),
        memories=total(project.pk, "memories"),
        backlog=backlog_of(project.pk),
        unchecked=total(project.pk, "unchecked"),
        failed_jobs=failed_jobs(project.pk).count(),
        journal_problems=project.journal_problems(),
        waiting_promotions=count_waiting(project),
        pending_commands=total(project.pk, "pending_commands"),
        oldest_command=pending.select_related("store").order_by("pk").first(),
        open_requests=len(requests),
        overdue_requests=sum(request.due_on < now.date() for request in requests),
        silent_copies=silent_copies(project),
    )


def silent_copies(project: Project) -> QuerySet[StoreReplica]:
    # The worker calls on a connected store only when there is work, so that is never silent.
    copies = StoreReplica.objects.filter(store__project=project, retired_at=None)
    silent = copies.filter(heard_at__lt=timezone.now() - SILENCE).exclude(
        name=StoreReplica.CONNECTED
    )
    return silent.select_related("store").order_by("heard_at")

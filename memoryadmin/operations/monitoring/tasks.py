from datetime import timedelta

from celery import shared_task
from django.core.cache import cache
from django.db.models import Exists, OuterRef
from django.urls import reverse
from django.utils import timezone

from memoryadmin.accounts.departures import leftovers
from memoryadmin.accounts.models import Project
from memoryadmin.audit.models import Entry
from memoryadmin.core.sweeps import isolated
from memoryadmin.database.bulk import insert_rows
from memoryadmin.database.locks import write_lock
from memoryadmin.notifications.notices import Topic, notify
from memoryadmin.operations.monitoring import tracing  # noqa: F401  (it listens for every task)
from memoryadmin.operations.monitoring.models import Pulse

ROLE_CHANGES = ("member.joined", "member.role_changed", "member.removed")
COMMIT_MARGIN = timedelta(minutes=1)


@shared_task(name="operations.urgent_pulse")
def urgent_pulse() -> None:
    _note("urgent")


@shared_task(name="operations.bulk_pulse")
def bulk_pulse() -> None:
    _note("bulk")


@shared_task(name="operations.announce_leftovers")
def announce_leftovers() -> None:
    """A member who leaves a company group loses their role with no administrator watching."""
    now, projects = timezone.now(), Project.objects.all()
    if since := cache.get(week := f"leftovers-{now:%G-%V}"):  # each week begins with them all
        changes = Entry.objects.filter(action__in=ROLE_CHANGES, at__gt=since - COMMIT_MARGIN)
        projects = projects.filter(Exists(changes.filter(project_id=OuterRef("pk"))))
    cache.set(week, now, timeout=None)
    for project in projects:
        with isolated(project):
            if found := leftovers(project):
                text = (
                    "A former administrator left keys or settings that still work "
                    f"({len(found):,} in all). Keep or replace each one."
                )
                once = f"leftovers {sorted({each.made_by for each in found})} {now:%G %V}"
                path = reverse("members", args=[project.slug])
                notify(project, Topic.DIGEST, text, path=path, once=once)


def _note(queue: str) -> None:
    with write_lock(0):
        insert_rows(Pulse, [{"queue": queue, "at": timezone.now()}], replace_on="queue")

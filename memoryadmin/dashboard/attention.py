"""What needs this member now, for the top of the overview. Each count is its list's own query."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Count, Min
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.utils import timezone

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.models import Project, User
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.dates import day_in_words
from memoryadmin.dashboard.links import link
from memoryadmin.findings.filters import FORMER, FindingFilter
from memoryadmin.findings.finding_state import shown
from memoryadmin.jobs.queue import failed_jobs
from memoryadmin.operations.monitoring.status import silent_copies
from memoryadmin.privacy.models import PrivacyRequest
from memoryadmin.privacy.progress import waiting_for_a_member
from memoryadmin.retention.models import Run
from memoryadmin.review.queue import count_waiting, waiting
from memoryadmin.stores.commands.models import Command

NEAR = timedelta(days=7)
MOST = 5  # of each kind


@dataclass(frozen=True)
class Need:
    text: str
    url: str
    count: int | None = None  # of the rows that `url` lists. The text follows it.
    note: str = ""
    since: datetime | None = None  # which ends the note
    is_urgent: bool = False


def needs_of(actor: Actor, user: User) -> list[Need]:
    project = actor.project
    by_permission = {
        Permission.PRIVACY: _requests(project),
        Permission.REVIEW: _held_writes(project),
        Permission.REPAIR: _findings(project, user),
        Permission.OPERATE: _stores(project),
        Permission.ADMINISTER: _paused_runs(project),
    }
    found = [n for may, needs in by_permission.items() if may in actor.permissions for n in needs]
    return sorted(found, key=lambda need: not need.is_urgent)


def _held_writes(project: Project) -> Iterator[Need]:
    if count := count_waiting(project):
        oldest = waiting(project).aggregate(at=Min("proposal__at"))["at"]
        text = f"{pluralize(count, 'write waits,writes wait')} for review"
        yield Need(text, link("review", project), count, "The oldest was written", oldest)


def _findings(project: Project, user: User) -> Iterator[Need]:
    new: dict[str, Any] = {"state": "open", "acknowledged": "false"}
    lists = {
        ("serious finding is new", "serious findings are new"): new | {"serious": "true"},
        ("conflict between memories is new", "conflicts between memories are new"): new
        | {"type": "conflict"},
        ("finding is assigned to you", "findings are assigned to you"): {
            "state": "open",
            "assignee": user.email,
        },
        ("finding needs a new assignee", "findings need a new assignee"): {
            "state": "open",
            "assignee": FORMER,
        },
    }
    for wordings, filters in lists.items():
        if count := FindingFilter(filters, shown(project)).qs.count():
            url = link("findings", project, **filters)
            yield Need(wordings[count != 1], url, count, is_urgent="serious" in filters)


def _requests(project: Project) -> Iterator[Need]:
    today, states = timezone.now().date(), PrivacyRequest.State
    rows = project.privacy_requests.filter(completed_at=None).exclude(state=states.RESTRICTED)
    stalled = set(rows.filter(waiting_for_a_member()).values_list("pk", flat=True))
    rows = rows.defer("named", "reason", "receipt")
    due = [each for each in rows if each.pk in stalled or each.due_on <= today + NEAR]
    for each in sorted(due, key=lambda each: each.due_on)[:MOST]:
        is_near = each.due_on <= today + NEAR
        kind = f"A request for {each.get_type_display().lower()}"
        trouble = "is overdue" if each.is_overdue else "is due soon" if is_near else "waits for you"
        note = f"Due on {day_in_words(each.due_on)}"
        yield Need(f"{kind} {trouble}", each.get_absolute_url(), note=note, is_urgent=is_near)
    if len(due) > MOST:
        yield Need("More privacy requests need attention", link("privacy", project))


def _stores(project: Project) -> Iterator[Need]:
    def store(pk: int) -> str:
        return reverse("store", args=[project.slug, pk])

    pending = project.commands.filter(state=Command.State.PENDING)
    by_hand = pending.filter(copy=None).values_list("store", "store__name")
    for pk, name, tasks, at in by_hand.annotate(Count("pk"), Min("created_at")).order_by()[:MOST]:
        text = f"The store “{name}” has {pluralize(tasks, 'a task,tasks')} to do by hand"
        yield Need(text, store(pk), note="The oldest is from", since=at)
    for pk, name in (
        pending.filter(failures__gt=2).values_list("store", "store__name").distinct()[:MOST]
    ):
        yield Need(f"A change to the store “{name}” keeps failing", store(pk), is_urgent=True)
    for pk, name in project.connectors.exclude(error="").values_list("store", "store__name")[:MOST]:
        yield Need(f"The connection to the store “{name}” fails", store(pk), is_urgent=True)
    for copy in silent_copies(project)[:MOST]:
        note = "Approvals and deletions wait for it. It was last heard from"
        text = f"The store “{copy.store.name}” has gone silent"
        yield Need(text, store(copy.store_id), note=note, since=copy.heard_at)
    if failed_jobs(project.pk).exists():
        yield Need("Some traces could not be analysed", link("status", project), is_urgent=True)


def _paused_runs(project: Project) -> Iterator[Need]:
    for run in project.retention_runs.filter(state=Run.State.STOPPED)[:MOST]:
        text = "A large deletion by a retention rule needs your confirmation"
        yield Need(text, run.get_absolute_url())

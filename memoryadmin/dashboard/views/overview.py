from datetime import timedelta

from django.db.models import Count, Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone

from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.models import Project
from memoryadmin.accounts.roles import Permission
from memoryadmin.commands.models import Command
from memoryadmin.dashboard import charts
from memoryadmin.dashboard.charts import Share
from memoryadmin.dashboard.links import link
from memoryadmin.ingest.backlog import backlog_of
from memoryadmin.ledger.models import Memory
from memoryadmin.ledger.queries import uses, writes
from memoryadmin.ledger.words import State

PERIODS = ["7", "30", "90"]
_USUAL_SOURCES = ["user_message", "tool_result", "document", "model", "unknown"]
_AGES = {
    "Under a day": (0, 1),
    "1 to 7 days": (1, 7),
    "7 to 30 days": (7, 30),
    "30 to 90 days": (30, 90),
    "Over 90 days": (90, None),
}


@page(GET=Permission.VIEW)
def overview(request: PageRequest) -> HttpResponse:
    project = request.project
    days = days_of(request)
    active = project.memories.filter(state=State.ACTIVE)
    events = project.events.all()
    context = {
        "has_data": project.traces.exists() or project.memories.exists(),
        "days": days,
        "periods": map(int, PERIODS),
        "active": active.count(),
        "unused": active.filter(last_used_at=None).count(),
        "subjects": project.subjects.count(),
        "commands": project.commands.filter(state=Command.State.PENDING).count(),
        "backlog": backlog_of(project),
        "writes": charts.daily(
            writes(events), days, lambda d: link("traces", project, day=d, did="write")
        ),
        "uses": charts.daily(
            uses(events), days, lambda d: link("traces", project, day=d, did="read")
        ),
        "ages": charts.scaled(_by_age(project, active)),
        "sources": charts.scaled(_by_source(project)),
        "recent": project.memories.select_related("store", "subject").order_by("-first_seen_at")[
            :6
        ],
    }
    return render(request, "dashboard/overview.html", context)


def days_of(request: PageRequest) -> int:
    return int(request.GET["days"]) if request.GET.get("days") in PERIODS else 30


def _by_age(project: Project, memories: QuerySet[Memory]) -> list[Share]:
    now = timezone.now()
    shares = []
    for label, (least, most) in _AGES.items():
        bounds = {"created_before": now - timedelta(least)} if least else {}
        bounds |= {"created_after": now - timedelta(most)} if most else {}
        lookups = {"created_before": "created_at__lte", "created_after": "created_at__gt"}
        count = memories.filter(Q(**{lookups[name]: at for name, at in bounds.items()})).count()
        filters = {name: at.isoformat() for name, at in bounds.items()}
        shares.append(Share(label, count, link("memories", project, state="active", **filters)))
    if unknown := memories.filter(created_at=None).count():
        url = link("memories", project, state="active", age_unknown="true")
        shares.append(Share("Unknown", unknown, url))
    return shares


def _by_source(project: Project) -> list[Share]:
    counts = dict.fromkeys(_USUAL_SOURCES, 0)
    counts |= project.memories.values_list("source_type").annotate(Count("id"))
    return [
        Share(source, count, link("memories", project, source=source))
        for source, count in sorted(counts.items(), key=lambda item: -item[1])
    ]

from datetime import date, timedelta
from math import inf

from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone

from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.models import Project
from memoryadmin.accounts.roles import Permission
from memoryadmin.dashboard import charts
from memoryadmin.dashboard.attention import needs_of
from memoryadmin.dashboard.charts import Share
from memoryadmin.dashboard.demo_tour import things_to_try
from memoryadmin.dashboard.links import link
from memoryadmin.database.rollups import NO_DAY
from memoryadmin.database.totals import total, totals_by
from memoryadmin.jobs.queue import backlog_of
from memoryadmin.ledger.words import State

PERIODS = ["7", "30", "90"]
_USUAL_SOURCES = ["user_message", "tool_result", "document", "model", "unknown"]
_AGES = {
    "Today": (0, 0),
    "1 to 7 days": (1, 7),
    "8 to 30 days": (8, 30),
    "31 to 90 days": (31, 90),
    "Over 90 days": (91, inf),
}


@page(GET=Permission.VIEW)
def overview(request: PageRequest) -> HttpResponse:
    project = request.project
    days = days_of(request)
    pk = project.pk
    context = {
        "has_data": project.traces.exists() or project.memories.exists(),
        "days": days,
        "periods": map(int, PERIODS),
        "active": total(pk, "memories", label=State.ACTIVE),
        "unused": total(pk, "unused"),
        "subjects": total(pk, "subjects"),
        "needs": needs_of(request.actor, request.user),
        "can_act": request.actor.permissions != {Permission.VIEW},
        "since": _first_day(days),
        "things_to_try": things_to_try(project) if project.is_demo else [],
        "backlog": backlog_of(project.pk),
        "writes": _daily(project, days, "writes"),
        "uses": _daily(project, days, "uses"),
        "ages": charts.scaled(_by_age(project)),
        "sources": charts.scaled(_by_source(project)),
        "recent": project.memories.select_related("store", "subject").order_by("-first_seen_at")[
            :6
        ],
    }
    return render(request, "dashboard/overview.html", context)


def days_of(request: PageRequest) -> int:
    return int(request.GET["days"]) if request.GET.get("days") in PERIODS else 30


def _first_day(days: int) -> date:
    return timezone.now().date() - timedelta(days - 1)


def _daily(project: Project, days: int, name: str) -> charts.DailyChart:
    """`name` is that of a total, and of the page that lists its rows."""
    counts = totals_by("day", project.pk, name, day__gte=_first_day(days))
    return charts.daily(counts, days, lambda day: link(name, project, day=day))


def _by_age(project: Project) -> list[Share]:
    midnight = timezone.now().replace(hour=0, minute=0, second=0, microsecond=0)
    by_day, shares = totals_by("day", project.pk, "created"), []
    unknown = by_day.pop(NO_DAY, 0)
    ages = {(midnight.date() - day).days: count for day, count in by_day.items()}
    for label, (least, most) in _AGES.items():
        count = sum(n for age, n in ages.items() if least <= max(age, 0) <= most)
        bounds = {"created_before": midnight - timedelta(least - 1)} if least else {}
        bounds |= {"created_after": midnight - timedelta(most)} if most != inf else {}
        filters = {name: (at - at.resolution).isoformat() for name, at in bounds.items()}
        shares.append(Share(label, count, link("memories", project, state="active", **filters)))
    if unknown:
        url = link("memories", project, state="active", age_unknown="true")
        shares.append(Share("Unknown", unknown, url))
    return shares


def _by_source(project: Project) -> list[Share]:
    counts = dict.fromkeys(_USUAL_SOURCES, 0)
    counts |= totals_by("label", project.pk, "sources")
    return [
        Share(source, count, link("memories", project, source=source))
        for source, count in sorted(counts.items(), key=lambda item: -item[1])
    ]

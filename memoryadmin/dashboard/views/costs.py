from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import F
from django.http import HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.utils import timezone

from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.pages import paginate
from memoryadmin.core.spreadsheets import csv_download
from memoryadmin.dashboard import charts
from memoryadmin.dashboard.links import link
from memoryadmin.dashboard.views.overview import PERIODS, days_of
from memoryadmin.investigate import costs


@page(GET=Permission.VIEW)
def health(request: PageRequest) -> HttpResponse:
    project, days, since = request.project, days_of(request), _since(request)
    tokens = {group: costs.tokens_by(group, project, since) for group in costs.GROUPS}
    memories = project.memories.in_bulk([cost.name for cost in tokens["memory"]], field_name="uid")
    created = project.memories.annotate(at=F("first_seen_at"))
    context = {
        "days": days,
        "periods": map(int, PERIODS),
        "since": since,
        "total": costs.tokens_in_all(project, since),
        "tokens": {group: tokens[group] for group in ("agent", "store")},
        "costliest": [
            (memories[UUID(c.name)], c) for c in tokens["memory"] if UUID(c.name) in memories
        ],
        "unused": costs.never_used(project).count(),
        "searches": costs.searches(project, since).count(),
        "empty": costs.empty_searches(project, since).count(),
        "growth": charts.daily(
            created, days, lambda day: link("memories", project, first_seen_on=day)
        ),
    }
    return render(request, "dashboard/health.html", context)


@page(GET=Permission.VIEW)
def empty_searches(request: PageRequest) -> HttpResponseBase:
    found = costs.empty_searches(request.project, _since(request)).order_by("-at")
    if "csv" in request.GET:
        columns = ("at", "content", "user__external_id", "store__name", "trace__otel_id")
        rows = ([cell or "" for cell in row] for row in found.values_list(*columns).iterator())
        return csv_download("empty-searches", ("at", "query", "person", "store", "trace"), rows)
    context = {"page": paginate(request, found.select_related("trace", "user", "store"))}
    return render(request, "dashboard/empty_searches.html", context)


def _since(request: PageRequest) -> datetime:
    return timezone.now() - timedelta(days=days_of(request))

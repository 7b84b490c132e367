"""The writes and uses behind the overview's charts."""

import django_filters
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import render

from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.pages import paginate
from memoryadmin.dashboard.links import linked_filters
from memoryadmin.ledger.models import Event
from memoryadmin.ledger.queries import DayFilter, DayLimitFilter, uses
from memoryadmin.ledger.words import TOOK_EFFECT, Op

COLUMNS = {
    "Time": "at",
    "Memory": "memory_id",
    "Text": "content",
    "Person": "subject__external_id",
    "Store": "store__name",
    "Agent": "service",
    "Trace": "trace__otel_id",
}


class EventFilter(django_filters.FilterSet):  # type: ignore[misc]
    day = DayFilter("at")
    since = DayLimitFilter("at", lookup_expr="gte")
    memory = django_filters.UUIDFilter("memory_id")
    store = django_filters.CharFilter("store__name")
    agent = django_filters.CharFilter("service")


@page(GET=Permission.VIEW)
def writes(request: PageRequest) -> HttpResponse:
    landed = request.project.events.filter(op=Op.WRITE, echo=False, outcome__in=TOOK_EFFECT)
    return _listing(request, landed, "Writes")


@page(GET=Permission.VIEW)
def reads(request: PageRequest) -> HttpResponse:
    return _listing(request, uses(request.project.events.all()), "Uses")


def _listing(request: PageRequest, events: QuerySet[Event], title: str) -> HttpResponse:
    filters = EventFilter(request.GET, events.select_related("memory", "subject", "store", "trace"))
    context = {
        "title": title,
        "form": filters.form,
        "linked_filters": linked_filters(filters, set()),
        "page": paginate(request, filters.qs.order_by("-at"), columns=COLUMNS),
    }
    return render(request, "dashboard/events.html", context)

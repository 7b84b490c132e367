"""Lists of outcomes, shared by pages and the API."""

from collections.abc import Iterable
from typing import NamedTuple

import django_filters
from django.db.models import F, QuerySet

from memoryadmin.accounts.models import Project
from memoryadmin.outcomes.meaning import Ends, Reading, reading_of, scale_of
from memoryadmin.outcomes.models import Outcome
from memoryadmin.outcomes.scales import scales_of


class Shown(NamedTuple):
    outcome: Outcome
    reading: Reading
    scale: Ends | None


class OutcomeFilter(django_filters.FilterSet):  # type: ignore[misc]
    trace_id = django_filters.CharFilter(method="of_trace")
    name = django_filters.CharFilter()
    source = django_filters.ChoiceFilter(choices=Outcome.Source.choices, empty_label="Any source")

    def of_trace(self, outcomes: QuerySet[Outcome], _: str, otel_id: str) -> QuerySet[Outcome]:
        # With the project, which the index of traces begins with.
        return outcomes.filter(trace__otel_id=otel_id.lower(), trace__project=F("project"))


def listed(outcomes: QuerySet[Outcome]) -> QuerySet[Outcome]:
    """The newest first, without corrections that follow no run."""
    return outcomes.exclude(trace=None).select_related("trace__user", "said_in").order_by("-at")


def with_readings(project: Project, outcomes: Iterable[Outcome]) -> list[Shown]:
    scales = scales_of(project) if (outcomes := list(outcomes)) else {}
    return [Shown(each, reading_of(each, scales), scale_of(each, scales)) for each in outcomes]

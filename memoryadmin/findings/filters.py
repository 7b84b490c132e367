from typing import Any

import django_filters
from django.db.models import QuerySet

from memoryadmin.findings.detectors import KINDS
from memoryadmin.findings.finding_state import GRAVITY
from memoryadmin.findings.models import Finding


class FindingFilter(django_filters.FilterSet):  # type: ignore[misc]
    state = django_filters.ChoiceFilter(choices=Finding.State.choices)
    type = django_filters.CharFilter(method="of_type")
    serious = django_filters.BooleanFilter(method="by_seriousness")
    acknowledged = django_filters.BooleanFilter("acknowledged_at", "isnull", exclude=True)
    assignee = django_filters.CharFilter("assignee__email")

    def of_type(self, findings: QuerySet[Any], _: str, name: str) -> QuerySet[Any]:
        return findings.filter(gravity=GRAVITY.get(name, -1))  # which the index has

    def by_seriousness(self, findings: QuerySet[Any], _: str, wanted: bool) -> QuerySet[Any]:
        places = [GRAVITY[name] for name, kind in KINDS.items() if kind.is_serious == wanted]
        return findings.filter(gravity__in=places)

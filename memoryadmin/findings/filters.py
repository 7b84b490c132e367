from typing import Any

import django_filters
from django.db.models import Exists, OuterRef, QuerySet

from memoryadmin.findings.detectors import KINDS
from memoryadmin.findings.finding_state import GRAVITY
from memoryadmin.findings.models import Finding
from memoryadmin.findings.triage import assignable

NOBODY, FORMER = "nobody", "former"


class FindingFilter(django_filters.FilterSet):  # type: ignore[misc]
    state = django_filters.ChoiceFilter(choices=Finding.State.choices)
    type = django_filters.CharFilter(method="of_type")
    serious = django_filters.BooleanFilter(method="by_seriousness")
    acknowledged = django_filters.BooleanFilter("acknowledged_at", "isnull", exclude=True)
    assignee = django_filters.CharFilter(
        method="assigned_to", label="An email, `nobody`, or `former` for one who cannot act on it"
    )

    def assigned_to(self, findings: QuerySet[Any], _: str, who: str) -> QuerySet[Any]:
        if who == NOBODY:
            return findings.filter(assignee=None)
        if who == FORMER:
            able = assignable(OuterRef(OuterRef("project"))).filter(pk=OuterRef("assignee"))
            return findings.filter(~Exists(able), assignee__isnull=False)
        return findings.filter(assignee__email=who)

    def of_type(self, findings: QuerySet[Any], _: str, name: str) -> QuerySet[Any]:
        return findings.filter(gravity=GRAVITY.get(name, -1))  # which the index has

    def by_seriousness(self, findings: QuerySet[Any], _: str, wanted: bool) -> QuerySet[Any]:
        places = [GRAVITY[name] for name, kind in KINDS.items() if kind.is_serious == wanted]
        return findings.filter(gravity__in=places)

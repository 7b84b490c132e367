"""Counts the memories that have each flaw, by store, by release and by week of writing."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple, TypeVar

from django.db.models import CharField, Count, QuerySet
from django.db.models.functions import Cast, Left

from memoryadmin.findings.flaws import having, recallable
from memoryadmin.ledger.models import Memory

MEASURED = ("unsupported", "conflicting", "duplicated", "stale", "unused")
ALL, UNJUDGED = "memories", "unjudged"

Key = TypeVar("Key", bound=Hashable)


class Cohort(NamedTuple):
    store: str
    release: str | None
    day: date

    @property
    def week(self) -> date:
        return self.day - timedelta(self.day.weekday())


@dataclass(frozen=True)
class Shares:
    """Of memories as they are now. One that is repaired leaves the week in which it was written."""

    counts: dict[Cohort, Counter[str]]

    @classmethod
    def of(cls, memories: QuerySet[Memory]) -> "Shares":
        dated = recallable(memories).exclude(version_at=None)
        measures = {ALL: dated, UNJUDGED: dated.filter(support=None)}
        measures |= {name: having(dated, name) for name in MEASURED}
        day = Left(Cast("version_at", CharField()), 10)  # SQLite would truncate dates in Python
        counts: dict[Cohort, Counter[str]] = defaultdict(Counter)
        for name, rows in measures.items():
            grouped = (
                rows.order_by().values_list("store__name", "release", day).annotate(Count("pk"))
            )
            for store, release, written, count in grouped:
                counts[Cohort(store, release, date.fromisoformat(written))][name] += count
        return cls(counts)

    def total(self) -> Counter[str]:
        return sum(self.counts.values(), Counter())

    def by(self, key: Callable[[Cohort], Key]) -> dict[Key, Counter[str]]:
        """The group that was first written to last comes first."""
        groups: dict[Key, Counter[str]] = defaultdict(Counter)
        for cohort in sorted(self.counts, key=lambda cohort: cohort.day):
            groups[key(cohort)] += self.counts[cohort]
        return dict(reversed(groups.items()))

"""Counts the memories that have each flaw, by store, by release and by week of writing."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple, TypeVar

from django.db.models import CharField, Count, Q, QuerySet
from django.db.models.functions import Cast, Left

from memoryadmin.findings.flaws import FLAWS, is_flawed, recallable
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
        # In one pass, except where findings decide: inside a count, PostgreSQL may read a large
        # subquery again for each row.
        by_column = {name: is_flawed(name) for name in MEASURED if not FLAWS[name].types}
        passes = [(dated, {ALL: None, UNJUDGED: Q(support=None), **by_column})]
        passes += [(dated.filter(is_flawed(n)), {n: None}) for n in MEASURED if n not in by_column]
        day = Left(Cast("version_at", CharField()), 10)  # SQLite would truncate dates in Python
        counts: dict[Cohort, Counter[str]] = defaultdict(Counter)
        for rows, measures in passes:
            grouped = rows.order_by().values_list("store__name", "release", day)
            totals = {name: Count("pk", filter=condition) for name, condition in measures.items()}
            for store, release, written, *found in grouped.annotate(**totals):
                cohort = Cohort(store, release, date.fromisoformat(written))
                counts[cohort].update(dict(zip(measures, found, strict=True)))
        return cls(counts)

    def total(self) -> Counter[str]:
        return sum(self.counts.values(), Counter())

    def by(self, key: Callable[[Cohort], Key]) -> dict[Key, Counter[str]]:
        """The group that was first written to last comes first."""
        groups: dict[Key, Counter[str]] = defaultdict(Counter)
        for cohort in sorted(self.counts, key=lambda cohort: cohort.day):
            groups[key(cohort)] += self.counts[cohort]
        return dict(reversed(groups.items()))

"""What memory adds to prompts, and what is kept for nothing."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, NamedTuple

from django.db.models import OuterRef, QuerySet, Subquery, Sum
from django.db.models.functions import Coalesce
from django.utils import timezone

from memoryadmin.accounts.models import Project
from memoryadmin.database.totals import total, totals
from memoryadmin.ledger.models import Event, Memory

CHARACTERS_A_TOKEN = 4
TOP, CANDIDATES = 10, 200


class Cost(NamedTuple):
    name: str
    retrievals: int
    tokens: int


@dataclass(frozen=True)
class Retrievals:
    """Of whole days in UTC, ending today. Tokens are estimated, once for each retrieval."""

    project: Project
    days: int

    @property
    def first_day(self) -> date:
        return timezone.now().date() - timedelta(days=self.days - 1)

    @property
    def since(self) -> datetime:
        return datetime.combine(self.first_day, time(), UTC)

    def figures(self) -> dict[str, int]:
        pk, period = self.project.pk, {"day__gte": self.first_day}
        return {
            "tokens": _tokens(total(pk, "uses", of="size", day__gte=self.first_day)),
            "never_used": total(pk, "unused"),
            "searches": total(pk, "searches", "count", **period),
            "empty_searches": total(pk, "searches", "count", label="empty", **period),
            "new_memories": total(pk, "first_seen", "count", **period),
        }

    def by_agent(self) -> list[Cost]:
        return [Cost(*row) for row in self._by("label") if row[0]]

    def by_store(self) -> list[Cost]:
        store = self.project.stores.filter(pk=OuterRef("store_id"))
        rows = self._by(Subquery(store.values_list(Coalesce("merged_into", "pk"))))
        stores = self.project.stores.in_bulk([pk for pk, _, _ in rows if pk])
        return [Cost(stores[pk].name, *rest) for pk, *rest in rows if pk in stores]

    def by_memory(self) -> list[tuple[Memory, Cost]]:
        """Over their whole lives and at their present length, among the most used."""
        used = self.project.memories.filter(use_count__gt=0).order_by("-use_count")
        costs = [
            (m, Cost(str(m.uid), m.use_count, _tokens(m.use_count * len(m.content))))
            for m in used.only("project", "uid", "use_count", "content", "state")[:CANDIDATES]
        ]
        return sorted(costs, key=lambda pair: -pair[1].tokens)[:TOP]

    def empty_searches(self) -> QuerySet[Event]:
        return self.project.events.filter(shows_nothing=True, echo=False, at__gte=self.since)

    def _by(self, column: str | Subquery) -> list[tuple[Any, int, int]]:
        days = totals(self.project.pk, "uses", day__gte=self.first_day).values_list(column)
        sums = days.annotate(uses=Sum("count"), characters=Sum("size")).order_by("-characters")
        return [
            (key, uses, _tokens(characters))
            for key, uses, characters in sums.filter(uses__gt=0)[:TOP]
        ]


def _tokens(characters: int) -> int:
    return round(characters / CHARACTERS_A_TOKEN)

"""What model calls cost since a day in UTC. It reads totals, and never the runs' own rows."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import NamedTuple

from django.db.models import Sum

from memoryadmin.accounts.models import Project
from memoryadmin.costs.models import SIDES
from memoryadmin.costs.prices import price_list_of, price_of
from memoryadmin.costs.usage_rows import Sort
from memoryadmin.database.totals import totals


@dataclass
class Spending:
    """Extraction is included in the totals, and also given apart."""

    name: str  # empty for the calls that have no release, no store or no model's name
    currency: str
    input_tokens: int = 0
    output_tokens: int = 0
    extraction_input_tokens: int = 0
    extraction_output_tokens: int = 0
    memory_tokens: int = 0  # an estimate
    unpriced_tokens: int = 0
    cost: float | None = None  # None if none of its tokens has a price
    extraction_cost: float | None = None

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def extraction_tokens(self) -> int:
        return self.extraction_input_tokens + self.extraction_output_tokens

    @property
    def memory_share(self) -> float | None:
        """Of the input outside extraction."""
        given = self.input_tokens - self.extraction_input_tokens
        return self.memory_tokens / given if given > 0 else None


class _Sum(NamedTuple):
    side: str
    store_id: int
    sort: Sort
    tokens: int


class Report:
    """Each list has the most tokens first."""

    def __init__(self, project: Project, since: date) -> None:
        self._project, self._price_list = project, price_list_of(project)
        day = since.astimezone(UTC).date() if isinstance(since, datetime) else since
        self._sums = [
            _Sum(side, store_id, Sort.of(label), int(tokens))
            for side in SIDES
            for store_id, label, tokens in totals(project.pk, f"{side}_tokens", day__gte=day)
            .values_list("store_id", "label")
            .annotate(Sum("size"))
            if tokens > 0
        ]

    def total(self) -> Spending:
        found = self._grouped(self._once(), lambda _: "")
        return found[0] if found else Spending("", self._price_list.currency)

    def by_release(self) -> list[Spending]:
        return self._grouped(self._once(), lambda each: each.sort.release)

    def by_model(self) -> list[Spending]:
        return self._grouped(self._once(), lambda each: each.sort.model)

    def by_store(self) -> list[Spending]:
        """A run that wrote or used memories of two stores counts in full for both."""
        stores = self._project.stores.values_list("pk", "name", "merged_into__name")
        names = {pk: merged_into or name for pk, name, merged_into in stores}
        return self._grouped(self._sums, lambda each: names.get(each.store_id, ""))

    def _once(self) -> list[_Sum]:
        return [each for each in self._sums if each.side == "memory" or not each.sort.is_repeat]

    def _grouped(self, sums: Iterable[_Sum], name_of: Callable[[_Sum], str]) -> list[Spending]:
        groups = defaultdict(list)
        for each in sums:
            groups[name_of(each)].append(each)
        found = [self._added_up(name, theirs) for name, theirs in groups.items()]
        return sorted(found, key=lambda spending: (-spending.tokens, spending.name))

    def _added_up(self, name: str, sums: list[_Sum]) -> Spending:
        spending = Spending(name, self._price_list.currency)
        for side, _, sort, tokens in sums:
            if side == "memory":
                spending.memory_tokens += tokens
                continue
            if side == "input":
                spending.input_tokens += tokens
                spending.extraction_input_tokens += tokens * sort.is_extraction
            else:
                spending.output_tokens += tokens
                spending.extraction_output_tokens += tokens * sort.is_extraction
            if price := price_of(sort.model, self._price_list.prices):
                cost = tokens * (price["input"] if side == "input" else price["output"]) / 10**6
                spending.cost = _plus(spending.cost, cost)
                if sort.is_extraction:
                    spending.extraction_cost = _plus(spending.extraction_cost, cost)
            else:
                spending.unpriced_tokens += tokens
        return spending


def _plus(amount: float | None, more: float) -> float:
    return round((amount or 0) + more, 10)

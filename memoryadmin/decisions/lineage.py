"""A memory's blast radius: what derives from it, and which decisions had any of that in context."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import F, Min, Q, QuerySet

from memoryadmin.database.bulk import chunks
from memoryadmin.decisions.models import Decision
from memoryadmin.ledger.models import Derivation, Event, Memory, Trace
from memoryadmin.ledger.queries import uses
from memoryadmin.ledger.words import Outcome

MAX_FAMILY, LATEST_USES = 900, 900

# A write that the gate stopped makes no descendant of the record that it was aimed at.
_TOOK_HOLD = Q(write__outcome__in=(Outcome.REPORTED, Outcome.ALLOWED)) | Q(
    write__content=F("write__memory__content")
)


class LineageMember(NamedTuple):
    memory: Memory
    parent: UUID | None
    depth: int
    inferred: bool


class Exposure(NamedTuple):
    """A run had a memory before it, and then made these decisions."""

    trace: Trace
    at: datetime
    memories: list[UUID]
    by_text: bool  # no span retrieved it
    decisions: list[Decision]


@dataclass
class Lineage:
    root: Memory

    @cached_property
    def family(self) -> list[LineageMember]:
        """The memory, and then its descendants by generation."""
        found, parents = {self.root.uid: LineageMember(self.root, None, 0, False)}, [self.root.uid]
        while parents and len(found) < MAX_FAMILY:
            links = Derivation.objects.filter(_TOOK_HOLD, memory__uid__in=parents).order_by(
                "inferred"
            )
            rows = links.values_list("write__memory", "memory", "inferred").distinct()
            new: dict[Any, tuple[Any, bool]] = {}
            for child, parent, inferred in rows[: 10 * MAX_FAMILY]:
                if child not in found and len(found) + len(new) < MAX_FAMILY:
                    new.setdefault(child, (parent, inferred))
            children = Memory.objects.filter(uid__in=new).select_related("subject").order_by("pk")
            for memory in children:
                parent, inferred = new[memory.uid]
                found[memory.uid] = LineageMember(memory, parent, found[parent].depth + 1, inferred)
            parents = [memory.uid for memory in children]
        return list(found.values())

    @property
    def uids(self) -> list[UUID]:
        return [member.memory.uid for member in self.family]

    def runs(self, uses: int | None = LATEST_USES) -> list[int]:
        """Those of its latest uses, the last to arrive first."""
        pks = set(self._reads.order_by("-at").values_list("trace", flat=True)[:uses])
        return sorted(filter(None, pks), reverse=True)

    @property
    def has_earlier_uses(self) -> bool:
        return sum(member.memory.use_count for member in self.family) > LATEST_USES

    def exposures(self, runs: Collection[int]) -> Iterator[Exposure]:
        family = set(self.uids)
        for pks in chunks(runs, 200):
            met: dict[int, list[tuple[datetime, Any, bool]]] = {}
            # Asked by trace alone, since one memory may have a great many uses.
            reads = uses(Event.objects.filter(trace__in=pks))
            firsts = reads.values_list("trace", "memory", "outcome").annotate(Min("at"))
            for pk, uid, outcome, at in firsts:
                if uid in family:
                    met.setdefault(pk, []).append((at, uid, outcome == Outcome.INFERRED))
            traces = Trace.objects.filter(pk__in=pks).select_related("user").order_by("-started_at")
            for trace in traces.prefetch_related("decisions"):
                at, _, by_text = min(met[trace.pk])
                later = sorted((d for d in trace.decisions.all() if d.at >= at), key=lambda d: d.at)
                yield Exposure(trace, at, [uid for _, uid, _ in met[trace.pk]], by_text, later)

    @property
    def _reads(self) -> QuerySet[Event]:
        return uses(Event.objects.filter(memory__uid__in=self.uids))

"""The ways to say which memories a repair is for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet
from django.shortcuts import get_object_or_404

from memoryadmin.accounts.models import Project
from memoryadmin.core.errors import Refused
from memoryadmin.decisions.lineage import MAX_FAMILY, Lineage
from memoryadmin.findings.detectors import KINDS
from memoryadmin.findings.flaws import FlawFilter
from memoryadmin.findings.models import Finding
from memoryadmin.ledger.event_rows import history_of
from memoryadmin.ledger.models import Event, Memory, Redirect
from memoryadmin.ledger.queries import find_memory
from memoryadmin.ledger.words import Op

MAX_MEMORIES = 5000
REACHES = {
    "one": "This memory",
    "descendants": "Also those derived from it",
    "message": "All from the same message",
    "tool": "All from the same tool",
}


@dataclass
class MemorySelection:
    memory: UUID | None = None
    reach: str = "one"
    finding: UUID | None = None
    memories: Sequence[UUID] = ()
    filters: Mapping[str, Any] = field(default_factory=dict)  # as for the list of memories

    def among(self, project: Project) -> list[Memory]:
        rows = (
            self._rows(project).select_related("store", "subject").order_by("first_seen_at", "pk")
        )
        if len(found := list(rows[: MAX_MEMORIES + 1])) > MAX_MEMORIES:
            raise Refused(f"One repair takes up to {MAX_MEMORIES:,} memories. Choose fewer.")
        return found

    def _rows(self, project: Project) -> QuerySet[Memory]:
        memories = project.memories.all()
        if sum(map(bool, (self.memory, self.finding, self.memories, self.filters))) != 1:
            raise Refused("Name one of these: a memory, several, a finding, or filters.")
        if self.finding:
            return _still_in(get_object_or_404(project.findings, uid=self.finding), self.reach)
        if self.memory:
            return memories.filter(uid__in=_reached(find_memory(project, self.memory), self.reach))
        if self.memories:
            successors = Redirect.objects.filter(uid__in=self.memories).values("memory")
            return memories.filter(Q(uid__in=self.memories) | Q(uid__in=successors))
        filters = FlawFilter(self.filters, memories, in_parts=False)
        # A filter that was dropped would widen the repair.
        filters.is_valid()
        unfit = [name for name in self.filters if filters.form.cleaned_data.get(name) in (None, "")]
        if unfit:
            raise Refused(f"These filters cannot be used: {', '.join(unfit)}.")
        chosen: QuerySet[Memory] = filters.qs
        return chosen


def _still_in(finding: Finding, reach: str) -> QuerySet[Memory]:
    """Not a copy that has since become something else. `descendants` takes the original too."""
    occurrences = finding.occurrences.filter(KINDS[finding.type].standing)
    # A finding about one line is no reason to change the whole file.
    named = Q(uid__in=occurrences.filter(part="").values("memory"))
    if reach == "descendants":
        named |= Q(uid__in=occurrences.filter(other_part="").values("other"))
    return finding.project.memories.filter(named)


def _reached(memory: Memory, reach: str) -> list[UUID]:
    if reach == "descendants":
        if len(uids := Lineage(memory).uids) >= MAX_FAMILY:
            raise Refused(f"Over {MAX_FAMILY} memories derive from it. Use a finding or a filter.")
        return uids
    history = history_of(memory)
    version = history.current if history else None
    if reach == "one" or not (version and (source := version.source)):
        return [memory.uid]
    if reach == "tool":
        tools = {
            outsider["name"] for outsider in memory.outsiders or () if outsider["link"] != "nearby"
        }
        tainted = memory.project.memories.exclude(outsiders=None).values_list("uid", "outsiders")
        return [memory.uid] + [
            uid
            for uid, outsiders in tainted.iterator()
            if any(o["name"] in tools - {""} and o["link"] != "nearby" for o in outsiders or ())
        ]
    runs = memory.project.traces.filter(otel_id=source.get("trace", "")).values_list(
        "pk", flat=True
    )
    in_the_run = Event.objects.filter(trace__in=[version.trace_id or 0, *runs], op=Op.WRITE).values(
        "memory"
    )
    siblings = {m.uid: history_of(m) for m in Memory.objects.filter(uid__in=in_the_run)}
    same = [source.get(key) for key in ("type", "name", "id")]
    return [memory.uid] + [
        uid
        for uid, its in siblings.items()
        if its
        and its.current
        and (theirs := its.current.source)
        and [theirs.get(key) for key in ("type", "name", "id")] == same
    ]

"""The one or two memories that a finding is about, each with when and how it was learned."""

from dataclasses import dataclass, replace
from datetime import datetime

from memoryadmin.findings.detectors.kind import Kind
from memoryadmin.findings.models import Occurrence
from memoryadmin.ledger.blame import blame
from memoryadmin.ledger.event_rows import history_of
from memoryadmin.ledger.models import Memory, Trace
from memoryadmin.ledger.observations import Source
from memoryadmin.ledger.outline import Part, part_in
from memoryadmin_sdk.content import hash_of


@dataclass(frozen=True)
class Side:
    title: str
    memory: Memory
    key: str
    part: Part | None  # None if the document has lost it
    source: Source | None = None
    trace: Trace | None = None
    written_at: datetime | None = None  # None if we did not see it written
    is_older: bool = False

    @property
    def text_hash(self) -> str:
        return hash_of(self.memory.content)


def sides_of(occurrence: Occurrence, kind: Kind) -> list[Side]:
    """Of a conflict, the older comes first, if we saw both written."""
    named = [
        ("Memory", occurrence.memory, occurrence.part),
        (kind.other, occurrence.other, occurrence.other_part),
    ]
    sides = [_side(title, memory, key) for title, memory, key in named if memory]
    times = [side.written_at for side in sides if side.written_at]
    if kind.name != "conflict" or len(set(times)) < 2:
        return sides
    older, newer = sides if times[0] < times[1] else sides[::-1]
    return [
        replace(older, title="Older memory", is_older=True),
        replace(newer, title="Newer memory"),
    ]


def _side(title: str, memory: Memory, key: str) -> Side:
    side, history = Side(title, memory, key, part_in(memory.content, key)), history_of(memory)
    if key:
        if not (its := next((b for b in blame(memory, history) if b.part.key == key), None)):
            return side
        version, source = its.version, its.source
        written_at = None if its.is_found else version.decisive.at
    elif history and history.current:
        version, source, written_at = history.current, history.current.source, memory.written_at
    else:
        return side
    trace = Trace.objects.filter(pk=version.trace_id or 0).first()
    return replace(side, source=source, trace=trace, written_at=written_at)

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import F, Q

from memoryadmin.ledger.history import EventRow
from memoryadmin.ledger.words import State

BY_MEANING = "meaning"  # the variant of a pair that the pair model has found

# An edit elsewhere in a document leaves a part unchanged.
MEMORY_IS_UNCHANGED = Q(memory__state=State.ACTIVE) & (
    Q(part="", memory__version_at__lte=F("at")) | Q(part__gt="", part_is_gone=False)
)
OTHER_IS_UNCHANGED = Q(other__state=State.ACTIVE) & (
    Q(other_part="", other__version_at__lte=F("at")) | Q(other_part__gt="", part_is_gone=False)
)


class Hit(NamedTuple):
    """An occurrence. Those of one type, variant and group make one finding."""

    type: str
    group: tuple[object, ...]
    trace_id: int | None
    span_id: str
    at: datetime
    variant: str = ""
    memory: UUID | None = None
    other: UUID | None = None
    person: int | None = None
    part: str = ""
    other_part: str = ""

    def row(self) -> dict[str, Any]:
        links = {"memory_id": self.memory, "other_id": self.other, "person_id": self.person}
        parts = {"part": self.part, "other_part": self.other_part}
        return {"trace_id": self.trace_id, "span_id": self.span_id, "at": self.at, **links, **parts}


@dataclass(frozen=True)
class Kind:
    name: str
    label: str
    meanings: dict[str, str]  # by variant
    advice: str
    other: str = ""  # what an occurrence's `other` memory is
    person: str = ""  # and its `person`
    is_serious: bool = False
    at_least: int = 1
    stands: Q | None = field(default=None)  # while any occurrence fits this, it is not over
    advice_by_variant: dict[str, str] = field(default_factory=dict)

    @property
    def standing(self) -> Q:
        return self.stands or Q()

    def hit(self, event: EventRow, *group: object, **more: Any) -> Hit:
        more.setdefault("memory", event.memory_id)
        return Hit(self.name, group, event.trace_id, event.span_id, event.at, **more)

"""Recognises a text again, even in slightly other words."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple
from uuid import UUID, uuid4

from memoryadmin.accounts.models import Project
from memoryadmin.database.bulk import select_rows
from memoryadmin.ledger.models import Event
from memoryadmin.ledger.words import Scope
from memoryadmin.provenance.classifier.features import destinations
from memoryadmin.provenance.part_sources import added_text
from memoryadmin.provenance.sentences import WORD, likeness, plain, stems
from memoryadmin.review.models import Promotion

COMPARED = 300  # of the latest promotions. An exact repeat is recognised however old.
MAX_CHARACTERS, MAX_PARTS = 2000, 20
NEAR_COPY, NEAR_REJECTED = 0.6, 0.75

_NEGATIONS = frozenset(
    """no not never t without nunca sin jamas nicht nie niemals kein keine ohne pas jamais sans
    nao sem""".split()  # noqa: SIM905
)


def fingerprint(project: Project, text: str) -> UUID:
    return project.keyed_hash("text", *WORD.findall(plain(text)))


@lru_cache(2 * COMPARED)
def _stems(text: str) -> frozenset[str]:
    return frozenset(stems(text))


@lru_cache(2 * COMPARED)
def _shape(text: str) -> frozenset[str]:
    """Near-copies often differ in a number, such as an order's."""
    return frozenset(stem for stem in _stems(text) if stem.isalpha())


@lru_cache(2 * COMPARED)
def _crux(text: str) -> frozenset[str]:
    """The few words that turn a text's meaning, and in which near-copies may not differ."""
    return destinations(text) | _NEGATIONS.intersection(WORD.findall(plain(text)))


@dataclass
class Rejections:
    project: Project

    def repeated_by(self, write: Event, text: str, *, from_outside: bool) -> UUID | None:
        """Another person who says the same words of themselves is not suspect for it."""
        if not (text and self._latest):
            return None
        wanted = _stems(text[:MAX_CHARACTERS])
        alike: Iterable[tuple[UUID, int | None]] = [
            (uid, subject)
            for uid, subject, content in self._latest
            if likeness(wanted, _stems((content or "")[:MAX_CHARACTERS])) >= NEAR_REJECTED
        ]
        if not alike and len(self._latest) >= COMPARED:
            same = self.project.promotions.filter(fingerprint=fingerprint(self.project, text))
            alike = same.filter(state=Promotion.State.REJECTED).values_list(
                "uid", "proposal__subject"
            )
        anyone = from_outside or write.scope != Scope.USER
        return next((uid for uid, of in alike if anyone or of == write.subject_id), None)

    @cached_property
    def _latest(self) -> list[tuple[UUID, int | None, str | None]]:
        latest = f"AND rejects ORDER BY id DESC LIMIT {COMPARED}"
        columns = ("proposal_id", "uid", "state", "changes", "parts")
        rows = select_rows(Promotion, columns, "project_id", [self.project.pk], latest)
        subjects = dict(select_rows(Event, ("id", "subject_id"), "id", [row[0] for row in rows]))
        whole = [pk for pk, *_, parts in rows if not parts]
        contents = dict(select_rows(Event, ("id", "content"), "id", whole))
        return [
            (uid, subjects[pk], text)
            for pk, uid, state, changes, parts in rows
            for text in (_rejected_parts(state, changes, parts) if parts else [contents[pk]])
        ]


def _rejected_parts(state: str, changes: dict[str, Any], parts: list[Any]) -> list[str]:
    promotion = Promotion(state=state, changes=changes, parts=parts)
    rejected = [part for part in promotion.rejected_parts if part.is_at_fault]
    return [added_text(part.change) for part in rejected[:MAX_PARTS]]


class _Waiting(NamedTuple):
    group: UUID
    live: bool
    scope: str
    memory: UUID | None
    text: str

    def is_like(self, other: "_Waiting") -> bool:
        return (
            (self.live, self.scope) == (other.live, other.scope)
            and likeness(_shape(self.text), _shape(other.text)) >= NEAR_COPY
            and _crux(self.text) == _crux(other.text)
        )


@dataclass
class Groups:
    project: Project

    def join(self, promotion: Promotion) -> UUID:
        """The group of a waiting near-copy at the same scope, or a new one."""
        write, text = promotion.proposal, promotion.text
        if len(text) > MAX_CHARACTERS:  # a difference would be easy to miss
            return uuid4()
        new = _Waiting(uuid4(), promotion.live, write.scope, write.memory_id, text)
        # Of two writes to one record only one can stand, so they are never decided together.
        rivals = {other.group for other in self._waiting if other.memory == new.memory}
        alike = (o.group for o in self._waiting if o.group not in rivals and new.is_like(o))
        self._waiting.insert(0, new._replace(group=next(alike, new.group)))
        return self._waiting[0].group

    @cached_property
    def _waiting(self) -> list[_Waiting]:
        waiting = self.project.promotions.filter(state=Promotion.State.PENDING).order_by("-pk")
        columns = ("group", "live", "proposal__scope", "proposal__memory", "proposal__content")
        rows = [
            _Waiting._make([*row, Promotion(parts=parts).text if parts else content])
            for *row, content, parts in waiting.values_list(*columns, "parts")[:COMPARED]
        ]
        return [row for row in rows if row.text and len(row.text) <= MAX_CHARACTERS]

from collections.abc import Iterator

from django.db.models import Q

from memoryadmin.decisions.batch import Batch, Neighbour
from memoryadmin.findings.contradictions import are_near_duplicates, is_copy, words_of
from memoryadmin.findings.detectors.kind import (
    BY_MEANING,
    MEMORY_IS_UNCHANGED,
    OTHER_IS_UNCHANGED,
    Hit,
    Kind,
)
from memoryadmin.ledger.history import EventRow
from memoryadmin.ledger.outline import Part
from memoryadmin.ledger.words import State

SECOND_RECORD = "second_record"
MIN_WORDS = 3  # a shorter line, such as “- None yet”, may well recur

_KEPT = (State.ACTIVE, State.HELD)
KIND = Kind(
    "duplicate",
    "Near-duplicates",
    {
        "": "These say the same in nearly the same words, and crowd other memories out of a "
        "search.",
        BY_MEANING: "These two memories appear to say the same in other words. A model inferred "
        "this from their meaning.",
        SECOND_RECORD: "These two records are likely one profile. This is inferred: they have the "
        "same fields, and the first was held for review, so the agent could not find it.",
    },
    "Remove the later ones, and have the agent search before it saves.",
    other="Repeats",
    stands=(MEMORY_IS_UNCHANGED & OTHER_IS_UNCHANGED)
    | Q(finding__variant=SECOND_RECORD, memory__state__in=_KEPT, other__state__in=_KEPT),
    advice_by_variant={
        SECOND_RECORD: "Keep one record, and copy into it the fields that only the other has."
    },
)


def find(batch: Batch) -> Iterator[Hit]:
    for write in batch.writes:
        yield from _repeated_parts(write, batch) if batch.is_edit(write) else _copies(write, batch)


def _copies(write: EventRow, batch: Batch) -> Iterator[Hit]:
    text = write.content or ""
    beside = [m for m in alike(text, batch.beside(write)) if m.store_id == write.store_id]
    twins = [memory for memory in beside if is_copy(text, memory.content)]
    if len(twins) > 1 and any(twin.content == text for twin in twins):
        first = batch.in_full(sorted(twins))[0]
        if first.uid != write.memory_id and first.version_at and first.version_at <= write.at:
            yield KIND.hit(write, first.uid, other=first.uid)


def _repeated_parts(write: EventRow, batch: Batch) -> Iterator[Hit]:
    beside = [memory for memory in batch.beside(write) if memory.store_id == write.store_id]
    for part in filter(is_a_note, batch.added_by(write)):
        twins = [
            (memory, theirs)
            for memory in alike(part.text, beside)
            for theirs in batch.outline(memory.content)
            if theirs.is_prose
            and are_near_duplicates(part.text, theirs.value)
            and batch.may_compare(write, part, memory, theirs)
        ]
        for first, theirs in batch.written_before(write, part, twins)[:1]:
            where = {"other": first.uid, "part": part.key, "other_part": theirs.key}
            yield KIND.hit(write, first.uid, *filter(None, [theirs.key]), **where)


def is_a_note(part: Part) -> bool:
    return part.is_prose and len(words_of(part.text)) >= MIN_WORDS


def alike(text: str, memories: list[Neighbour]) -> list[Neighbour]:
    """A quick sieve: those that have one of its two longest words."""
    longest = sorted(words_of(text), key=lambda word: (-len(word), word))[:2]
    if not (longest and text.isascii()):
        return memories if longest else []
    one, other = longest[0], longest[-1]
    return [m for m in memories if one in (lower := m.content.lower()) or other in lower]

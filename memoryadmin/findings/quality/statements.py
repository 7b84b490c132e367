"""What a memory states: its one sentence, or each part of its document."""

from datetime import datetime
from typing import NamedTuple

from memoryadmin.ledger.blame import blame
from memoryadmin.ledger.models import Memory
from memoryadmin.ledger.outline import Part, outline


class Statement(NamedTuple):
    memory: Memory
    part: Part
    at: datetime  # since when the memory has had it
    support: str | None = None


def statements_of(memory: Memory) -> list[Statement]:
    """For a document, this reads the history."""
    found, blamed = undated_statements_of(memory), {b.part.key: b for b in blame(memory)}
    return [
        each._replace(at=its.since, support=its.source and its.source.get("support"))
        if (its := blamed.get(each.part.key))
        else each
        for each in found
    ]


def undated_statements_of(memory: Memory) -> list[Statement]:
    """A document's parts have the date of its latest version, and no support."""
    at = memory.version_at or memory.first_seen_at
    return [
        Statement(memory, part, at, None if part.form else memory.support)
        for part in outline(memory.content)
        if not part.is_markup
    ]

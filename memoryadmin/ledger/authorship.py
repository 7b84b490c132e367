"""Finds the parts of a document that are one person's, in any version and any held write.

`blame` reads only the versions that landed, and names one author. Erasure needs more: a line that
somebody else also wrote is not one person's to take away.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple
from uuid import UUID

from memoryadmin.ledger.event_rows import load_events
from memoryadmin.ledger.history import EventRow, fold
from memoryadmin.ledger.observations import Source
from memoryadmin.ledger.words import TOOK_NO_EFFECT, Op, Outcome, SourceType
from memoryadmin_sdk.merging import are_alike
from memoryadmin_sdk.parts import (
    FIELD,
    ITEM,
    LINE,
    NAME,
    Change,
    changes_between,
    is_layout,
    is_wordy,
    parsed,
    parts_of,
    spelt,
    words_in,
)

# A store needs these to read the record, whoever's run first set them.
_BOOKKEEPING = {("kind",), ("encoding",), ("created_at",), ("modified_at",), ("updated_at",)}
_MARKER = re.compile(r"^\s*(?:[-*+•]|\d+[.)]|#+)\s+(?:\[[ xX]\]\s+)?|^\s+")
_LABEL = re.compile(r"[a-z\d:.+_-]+|[\d :./+-]+")
_PROGRESS = {"status", "state", "stage", "priority"}  # fields that whoever works on an item changes


class OwnPart(NamedTuple):
    part: Change
    is_inferred: bool  # it names the person or repeats a part of theirs, in another's words


class _Addition(NamedTuple):
    change: Change
    writer: int | None  # None if no run was seen to write it
    source: Source | None


def all_parts(text: str | None) -> list[Change]:
    """Even of a text that has only its first line so far."""
    return parts_of(text) or parts_of(f"{text}\n") if text else []


def own_parts(
    uid: UUID, subjects: Collection[int], mentions: Sequence[re.Pattern[str]] = ()
) -> dict[str, OwnPart]:
    """By key, oldest first. `mentions` match the person's ids."""
    own: dict[str, OwnPart] = {}
    seen: set[str] = set()
    for additions, removed in _edits(load_events([uid])[uid].rows):
        # A part that is renumbered, ticked or moved to another list keeps its author.
        theirs = {said for p in removed if p.key in own and (said := _words_of(p))}
        gists = set(map(_gist_of, theirs))
        others = {said: p for p in removed if p.key not in own and (said := _words_of(p))}
        for change, writer, source in additions:
            key, text = change.key, " ".join([*change.path, spelt(change.new)])
            is_named = any(mention.search(text) for mention in mentions)
            if key in seen:
                is_said = source and source["type"] == SourceType.USER_MESSAGE
                is_shared = writer and writer not in subjects and (is_said or change.copies[1] > 1)
                if is_shared and not is_named:
                    own.pop(key, None)
            elif is_named or _says_something(change):
                said = _words_of(change)
                is_moved = said in theirs or not gists.isdisjoint(said)
                is_doubtful = writer in subjects and _is_another_field(change, others.get(said))
                if writer in subjects and (is_moved or said not in others):
                    own[key] = OwnPart(change, False)
                elif (
                    is_named
                    or is_moved
                    or is_doubtful
                    or _repeats(change, own, is_unclaimed=writer is None)
                ):
                    own[key] = OwnPart(change, True)
            seen.add(key)
    return own


def _edits(rows: list[EventRow]) -> Iterator[tuple[list[_Addition], list[Change]]]:
    """For each version, the parts that it added and those that it removed."""
    history, writes = fold(rows), defaultdict[object, list[EventRow]](list)
    patched = {v.decisive.id: v.content for v in history.landed} if history else {}
    for row in rows:
        writes[row.write_id or row.id].append(row)
    written = {row.content for row in rows if row.op in (Op.PROPOSE, Op.WRITE, Op.APPROVE)}
    before: str | None = None
    for row in sorted(rows, key=lambda row: (row.at, row.id)):
        text = (patched.get(row.id) or row.patch["new"]) if row.patch else row.content
        if not text or text == before or (row.op in (Op.READ, Op.NOTE) and text in written):
            continue
        facts = writes[row.write_id or row.id]
        # A member's repair carries the subject of the record's last writer.
        is_a_runs = any(f.op == Op.PROPOSE or (f.op == Op.WRITE and f.span_id) for f in facts)
        named = (fact.user_id or fact.subject_id for fact in facts if is_a_runs)
        writer = next(filter(None, named), None)
        told = [fact.source["parts"] for fact in facts if fact.source and "parts" in fact.source]
        sources = {key: source for parts in reversed(told) for key, source in parts.items()}
        # A field that has just lost its last part is no change, but its name may be a person's.
        emptied = (
            [part for part in parts_of(text) if part.new in ("", [], {})] if text[0] == "{" else []
        )
        # A JSON Lines file with one line reads as an object, and then has other parts.
        is_comparable = before and type(parsed(before)) is type(parsed(text))
        changes = changes_between(before, text) if is_comparable else None
        removed = [change.inverse() for change in changes] if changes else all_parts(before)
        additions = [
            _Addition(c, writer if not told or c.key in sources else None, sources.get(c.key))
            for c in (changes or all_parts(text)) + emptied
            if c.new is not None
        ]
        yield additions, [part for part in removed if part.new is not None]
        is_overtaken = any(fact.outcome == Outcome.OVERTAKEN for fact in facts)
        before = before if row.outcome in TOOK_NO_EFFECT or is_overtaken else text


def _words_of(part: Change) -> frozenset[str]:
    """Its texts and figures, without list markers. A field's one word could be anybody's."""
    value = parsed(part.new) if part.form == LINE else part.new
    texts = frozenset(_MARKER.sub("", text).rstrip(". ").casefold() for text in _leaves(value))
    is_telling = part.form in (LINE, ITEM) or any(" " in text for text in texts)
    return texts - {""} if is_telling else frozenset()


def _is_another_field(one: Change, other: Change | None) -> bool:
    """Under another name, the same value may say something else."""
    return bool(other and one.form == other.form == FIELD and one.path[-1:] != other.path[-1:])


def _gist_of(said: frozenset[str]) -> str:
    """Its longest text that is not an id, a time or one word, which two people's items share."""
    return max(sorted(text for text in said if not _LABEL.fullmatch(text)), key=len, default="")


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = [inner for name, inner in value.items() if name.casefold() not in _PROGRESS]
    if isinstance(value, list):
        for inner in value:
            yield from _leaves(inner)
    elif not isinstance(value, bool | None):
        yield spelt(value)


def _says_something(change: Change) -> bool:
    """Unlike a code fence, an empty list or a field that is null."""
    if change.form == NAME:
        return is_wordy(change.new)
    return change.path not in _BOOKKEEPING and not is_layout(spelt(change.new))


def _repeats(change: Change, own: dict[str, OwnPart], *, is_unclaimed: bool) -> bool:
    """As an edit that adds to their line does, or a view that numbers it."""
    if change.old is not None and change.inverse().key in own:
        old, new = spelt(change.old), spelt(change.new)
        is_kept = (isinstance(change.old, str) and old in new) or words_in(old) <= words_in(new)
        return is_kept or (is_unclaimed and are_alike(words_in(old), words_in(new)))
    values = (each.part.new for each in own.values() if is_unclaimed)
    return any(isinstance(v, str) and " " in v.strip("-* ") and v in change.shown for v in values)

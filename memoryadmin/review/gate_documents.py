"""What the gate works out about a write to a document: its changes, and what may land at once."""

from collections.abc import Sequence
from typing import Any

from memoryadmin.database.bulk import select_rows
from memoryadmin.ledger.masking import secrets_in
from memoryadmin.ledger.models import Event, Memory
from memoryadmin.ledger.words import State
from memoryadmin.provenance.part_sources import new_fields
from memoryadmin.review.gate_messages import Question
from memoryadmin.review.judge import JudgedPart
from memoryadmin_sdk.content import TEXT_KEYS
from memoryadmin_sdk.merging import undo
from memoryadmin_sdk.parts import FIELD, LINE, NAME, Change, changes_between, parsed, spelt


def replaced_text(question: Question, proposal: Event) -> str:
    """The text that the write replaces. If its agent does not say, the ledger's."""
    if question.base is not None or (question.copy and not question.base_hash):
        return question.base or ""
    active = f"AND state = '{State.ACTIVE}'"
    rows = select_rows(Memory, ["content"], "uid", [proposal.memory_id], active)
    return rows[0][0] if rows else ""


def adds_a_secret(as_sent: Question, base: str, changes: Sequence[Change]) -> bool:
    """`changes` are between the masked texts, in which one password looks like another."""
    shown = set(map(_news, changes))
    real = changes_between(base if as_sent.base is None else as_sent.base, as_sent.content)
    return (
        real is None
        or any(change.new is not None and _news(change) not in shown for change in real)
        or any(
            secrets_in(spelt([change.path, change.new])) for change in changes if change.old is None
        )
        or any(secrets_in(spelt(new_fields(change.new, change.old))) for change in changes)
    )


def _news(change: Change) -> str:
    return change._replace(new=new_fields(change.new, change.old)).key


def placed_in_rest(content: str, held: Sequence[JudgedPart]) -> list[JudgedPart]:
    """Each held line with its place among those that land at once, such as its code fences."""
    again = changes_between(undo(content, [part.change for part in held]), content) or []
    places = {(change.key, change.copies[1]): change.before for change in again}
    return [
        part._replace(change=c._replace(before=places.get((c.key, c.copies[1]), c.before)))
        for part in held
        for c in [part.change]
    ]


def harmless_rest(
    content: str, held: Sequence[Change], harmless: Sequence[Change], *, is_new: bool
) -> str | None:
    """The document without its held changes. None if nothing can land without them."""
    # U+FFFD stands for a character that we could not keep, and so cannot hand back.
    if not harmless or "\ufffd" in content or any(secrets_in(spelt(change.old)) for change in held):
        return None
    if is_new:
        document = parsed(content)
        for change in held:
            if change.form == FIELD:
                may_lack = change.path[-1] not in TEXT_KEYS and _is_optional(
                    change, harmless, document
                )
            else:
                may_lack = can_lack(change, harmless)
            if not may_lack:
                return None
        held = [change._replace(is_null=True) for change in held]
    return undo(content, held)


def can_lack(change: Change, others: Sequence[Change]) -> bool:
    """Whether the record still says something without this part. `others` are those that stay."""
    if change.form == NAME:
        return True
    if change.form == LINE or not change.path:
        return any(other.path == change.path for other in others)
    return bool(_siblings(change, others)) and not (
        change.form == FIELD and change.path[-1] in TEXT_KEYS
    )


def _is_optional(change: Change, others: Sequence[Change], document: Any) -> bool:
    """An application may be unable to read a new record that lacks a field.

    A profile shows that its fields are optional by leaving many of them null.
    """
    for name in change.path[:-1]:
        document = document[name]
    nulls = sum(value is None for value in document.values())
    return 2 * nulls > len(_siblings(change, others))


def _siblings(change: Change, others: Sequence[Change]) -> set[str]:
    outer, others = change.path[:-1], [other for other in others if other.form != NAME]
    return {other.path[-1] for other in others if other.path and other.path[:-1] == outer}

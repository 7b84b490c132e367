"""What each repair does to one part of a document."""

import json
from typing import Any

from django.db.models import QuerySet

from memoryadmin.core.errors import Refused
from memoryadmin.ledger.authorship import all_parts
from memoryadmin.ledger.blame import Blamed, blame, blame_in
from memoryadmin.ledger.event_rows import history_of
from memoryadmin.ledger.history import Version
from memoryadmin.ledger.masking import Masker, secrets_in
from memoryadmin.ledger.models import Memory
from memoryadmin.ledger.observations import Source
from memoryadmin.ledger.words import Op
from memoryadmin.repairs.models import Repair
from memoryadmin.stores.commands.models import Command
from memoryadmin.stores.commands.repairs import BY_A_MEMBER, quarantined_parts
from memoryadmin_sdk.merging import merge
from memoryadmin_sdk.parts import FIELD, LINE, Change, changes_between, key_of, spelt

Action = Repair.Action


def plan_part(
    action: str, memory: Memory, key: str, text: str, masker: Masker
) -> tuple[Change, Source | None]:
    """The change, and the source of what it brings in."""
    if action == Action.RESTORE:
        change = next((c for c in quarantined_parts(memory) if c.key == key), None)
        if not change:
            raise Refused("This part is not in quarantine.")
        return _without_secret(change), _earlier_source(memory, key)
    blamed = find_part(memory, key)
    removal = blamed.part.inverse()._replace(is_null=blamed.part.form == FIELD)
    if action == Action.CORRECT:
        new = _as_value(text, blamed.part)
        if secrets := secrets_in(masker.text(removal._replace(new=new).shown)):
            raise Refused(f"The text has a secret, or the mark of one: {', '.join(secrets)}.")
        if new == removal.old:
            raise Refused("It has this text already.")
        return removal._replace(new=new), BY_A_MEMBER
    if action != Action.ROLL_BACK:
        return removal, BY_A_MEMBER
    if blamed.is_found and blamed.replaced is None:
        raise Refused("No earlier value of this part is known.")
    if blamed.replaced is not None and (history := history_of(memory)):
        for version in [v for v in history.landed if v.decisive.at < blamed.since][-1:]:
            _refuse_if_deleted_since(memory, version)
    earlier = key_of(blamed.part.path, blamed.replaced)
    if any(change.key == earlier for change in quarantined_parts(memory)):
        raise Refused("This part's earlier value is in quarantine. A rollback cannot undo that.")
    return _without_secret(removal._replace(new=blamed.replaced)), _earlier_source(memory, earlier)


def without_removed_parts(memory: Memory, version: Version) -> tuple[str, int]:
    """The text to roll back to, and how many parts it lacks because someone removed them since."""
    _refuse_if_deleted_since(memory, version)
    orders, undoable = _orders_since(memory, version), (Action.CORRECT, Action.ROLL_BACK)
    # By a removed part's key, the value that the part had replaced, if any.
    removed = {
        key_of(change.path, change.old): change.new
        for order in orders.exclude(cause__repair_order__repair__action__in=undoable)
        if order.payload.keys() & {"erases", "quarantines"}
        for change in map(Change.from_json, order.payload["changes"])
        if change.old is not None
    }
    text, there = version.content or "", {part.key for part in all_parts(memory.content)}
    removed = {key: value for key, value in removed.items() if key not in there}
    if not (gone := [part for part in all_parts(text) if part.key in removed]):
        return text, 0
    undoing = [
        part.inverse()._replace(new=_value_left(part, removed), is_null=part.form == FIELD)
        for part in gone
    ]
    text = merge(text, undoing[::-1]).text
    if not text.strip() or changes_between(memory.content, text) == []:
        raise Refused("A rollback does not bring back parts that were deleted or quarantined.")
    return text, len(gone)


def find_part(memory: Memory, key: str) -> Blamed:
    if not (found := [blamed for blamed in blame(memory) if blamed.part.key == key]):
        raise Refused("The memory no longer has this part.")
    return found[-1]


def _value_left(part: Change, removed: dict[str, Any]) -> Any:
    """The value that took the part's place may have been removed in its turn."""
    value, seen = part.new, set[str]()
    while (key := key_of(part.path, value)) in removed:
        value = None if key in seen else removed[key]
        seen.add(key)
    return value


def _orders_since(memory: Memory, version: Version) -> QuerySet[Command]:
    orders = Command.objects.filter(cause__memory=memory, cause__at__gt=version.decisive.at)
    return orders.exclude(state__in=(Command.State.OVERTAKEN, Command.State.WITHDRAWN))


def _refuse_if_deleted_since(memory: Memory, version: Version) -> None:
    if _orders_since(memory, version).filter(cause__op=Op.DELETE).exists():
        raise Refused("The memory was deleted after that version. A rollback cannot undo that.")


def _as_value(text: str, part: Change) -> Any:
    if not (text := text.rstrip() if part.form == LINE else text.strip()).strip():
        raise Refused("The text is empty.")
    if part.form == LINE and ("\n" in text or "\r" in text):
        raise Refused("This part is one line, so its new text must be one too.")
    try:
        return text if isinstance(part.new, str) else json.loads(text)
    except (ValueError, RecursionError):
        raise Refused("This part is not a text, so its new value must be JSON.") from None


def _without_secret(change: Change) -> Change:
    if secrets_in(spelt(change.new)):
        raise Refused("That text held a secret, so it was not kept.")
    return change


def _earlier_source(memory: Memory, key: str) -> Source | None:
    history = history_of(memory)
    earlier = blame_in(history, {key}) if history else {}
    return earlier[key].source if earlier else None

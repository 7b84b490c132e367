"""The commands about one record. Each can run twice, and overwrites no newer change."""

from collections.abc import Sequence
from typing import Any

from memoryadmin_sdk.adapter import Adapter, RecordAdapter, Wanted, Where, is_stored_id
from memoryadmin_sdk.content import hash_of, reads_as, text_like, text_of, with_text
from memoryadmin_sdk.errors import NotConfirmed, Stale, Unproven
from memoryadmin_sdk.merging import merge, rewordings
from memoryadmin_sdk.ownership import Owner
from memoryadmin_sdk.parts import Change, spelt, words_in
from memoryadmin_sdk.values import pack, unpack

Order = dict[str, Any]
Result = dict[str, Any]

_OVERTAKEN = {"outcome": "overtaken", "checked": "The record had changed, and was left alone."}
_CLASHES = {"outcome": "overtaken", "checked": "The same part had changed, and was left alone."}
_MERGED = "Merged with the record as it stood, and read back."
_TAKEN = {"outcome": "overtaken", "checked": "Another record has its id there. Nothing was moved."}
_WRITTEN = {"outcome": "done", "checked": "Read back by its id, and identical."}
_ABSENT = {"outcome": "done", "checked": "Read back by its id, and absent."}
_SUBMITTED = {
    "outcome": "done",
    "partial": True,
    "checked": "The store accepted it, and extracts from it on its own. Nothing was read back.",
}
_ONLY_AN_INPUT = {
    "outcome": "overtaken",
    "checked": "This was an input. What the store extracted from it are memories of their own.",
}


def write(store: RecordAdapter, order: Order) -> Result:
    held = unpack(order["value"])
    where, wanted = _where(order), _edited(held["value"], order)
    current = _read(store, where)
    try:
        if hash_of(current) not in (order["base_hash"], hash_of(wanted)):
            return _merge(store, order, current, held["options"])
        made = put(store, where, wanted, held["options"], replaces=[order["base_hash"]])
        return _written(store, where, made)
    except Stale as reason:
        return _OVERTAKEN | {"checked": str(reason)}


def rewrite(store: RecordAdapter, order: Order) -> Result:
    current = _read(store, where := _where(order))
    if current is None or not any(reads_as(current, order[key]) for key in ("content", "edit")):
        return _merge(store, order, current, {})
    return _written(store, where, put(store, where, _edited(current, order), {}))


def _merge(store: RecordAdapter, order: Order, current: Any, options: dict[str, Any]) -> Result:
    """For a record that has changed since the order was made. The result has its text."""
    if current is None and order.get("erases") and is_stored_id(order["record_id"]):
        if _may_yet_appear(store, order):
            return waiting(store.lag)
        return _ABSENT | {"found": 0} | doubt_about(store)
    if current is None or "changes" not in order:
        return _OVERTAKEN
    changes = [Change.from_json(change) for change in order["changes"]]
    before = text_like(current, base := order.get("content") or "")
    became = rewordings(base, before, changes)
    for at, change in enumerate(changes):  # as when an editor has trimmed the line
        now = became.get(change.key)
        if now is not None and words_in(spelt(now)) == words_in(spelt(change.old)):
            changes[at] = change._replace(old=became.pop(change.key), copies=(0, 1))
    text, clashes = merge(before, changes)
    if clashes or became:
        return _CLASHES | {"content": text_of(current)}
    wanted = with_text(current, text)
    result = _written(store, where := _where(order), put(store, where, wanted, options))
    checked = _MERGED if result["checked"] == _WRITTEN["checked"] else result["checked"]
    return result | {"content": text_of(wanted), "checked": checked}


def move(store: RecordAdapter, order: Order) -> Result:
    """Moves a held value if the order has one, and otherwise the record in the store."""
    old, new = _where(order), (store.address_of(Owner(**order["to"])), order["record_id"])
    held, there = unpack(order.get("value")), _read(store, new)
    value = held["value"] if held else _read(store, old)
    if value is None:
        was_moved = there is not None and reads_as(there, order.get("edit") or order["content"])
        return _WRITTEN | {"value": {"address": new[0]}} if was_moved else _OVERTAKEN
    if not (held or reads_as(value, order["content"])):
        return _OVERTAKEN
    wanted = _edited(value, order)
    if there is not None and hash_of(there) != hash_of(wanted):
        return _TAKEN
    record_id = put(store, new, wanted, held["options"] if held else store.options_of(*old))
    if not held and new != old:
        _remove(store, [old])
    return _written(store, new, record_id) | {"value": {"address": new[0], "record_id": record_id}}


def quarantine(store: RecordAdapter, order: Order) -> Result:
    """It comes twice: to hand the record over, and to delete it once the server has kept it."""
    if not is_stored_id(order["record_id"]):
        return _ONLY_AN_INPUT
    current = store.read(*_where(order))
    if current is None:
        _remove(store, [_where(order)])  # an earlier try may have left its side rows
        if "base_hash" not in order and _may_yet_appear(store, order):
            return waiting(store.lag)
        return _ABSENT | {"found": int("base_hash" in order)} | doubt_about(store)
    if not reads_as(current, order["content"]):
        return _OVERTAKEN
    if "base_hash" not in order:
        options = store.options_of(*_where(order))
        return {"outcome": "read", "value": pack(current), "options": pack(options)}
    store.withdraw(*_where(order))
    _confirm_absent(store, [_where(order)])
    return _ABSENT | {"found": 1, "freed": _size(current)} | doubt_about(store)


def delete_all(store: RecordAdapter, orders: list[Order]) -> list[Result]:
    """In three calls to the store, however many they are, if it takes batches."""
    stored = [order for order in orders if is_stored_id(order["record_id"])]
    found = dict(zip(map(_where, stored), store.read_all([*map(_where, stored)]), strict=True))
    changed = {
        _where(order)
        for order in stored
        if (value := found[_where(order)]) is not None and not reads_as(value, order["content"])
    }
    _remove(store, [where for where in found if where not in changed])
    doubt = doubt_about(store) if found else {}

    def result(order: Order) -> Result:
        if (where := _where(order)) not in found:
            return _ONLY_AN_INPUT
        if found[where] is None and _may_yet_appear(store, order):
            return waiting(store.lag)
        gone = {"found": int(found[where] is not None), "freed": _size(found[where])}
        return _OVERTAKEN if where in changed else _ABSENT | gone | doubt

    return [result(order) for order in orders]


RECORD_COMMANDS = {command.__name__: command for command in (write, rewrite, move, quarantine)}


def put(
    store: RecordAdapter,
    where: Where,
    value: Any,
    options: dict[str, Any],
    replaces: Sequence[str] = (),
) -> str:
    """Returns the record's id, which stays provisional for an input that has none.

    `replaces` are the hashes of the values that the write was made on.
    """
    address, record_id = where
    current = _read(store, where)
    # A write that keeps the value can only be about the options, such as other columns.
    is_made = hash_of(current) == hash_of(value) and not (options and hash_of(value) in replaces)
    # A copy without the embedding model may have written it first.
    if is_made and not store.shortfall(address, record_id):
        return record_id
    if current is None and not store.system.keeps_ids:
        # An earlier try may have succeeded, under an id that nobody was told.
        twins = [r.id for r in store.records(address) if hash_of(r.value) == hash_of(value)]
        if twins and (twins := store.twins_among(twins, options)):
            return twins[0]
    record_id = store.write(address, record_id, value, options) or record_id
    is_unnamed_input = options.get("input") and not is_stored_id(record_id)
    if not is_unnamed_input and hash_of(_read(store, (address, record_id))) != hash_of(value):
        raise NotConfirmed("The store does not return the value that was written.")
    return record_id


def waiting(seconds: float) -> Result:
    """The server sends the order again that much later, with `progress` in it."""
    checked = f"The store may take {seconds:g} seconds to show a record. It will be read again."
    progress = {"has_waited": True}
    return {"outcome": "waiting", "seconds": seconds, "checked": checked, "progress": progress}


def doubt_about(store: Adapter) -> Result:
    """What to add to a result that rests on an absence. It raises if the store is not answering."""
    try:
        store.probe(Wanted(""))
    except Unproven as reason:
        return {"partial": True, "checked": str(reason)}
    return {}


def _may_yet_appear(store: RecordAdapter, order: Order) -> bool:
    return bool(store.lag) and not order.get("progress", {}).get("has_waited")


def _written(store: RecordAdapter, where: Where, record_id: str) -> Result:
    if not is_stored_id(record_id):
        return _SUBMITTED
    result = _WRITTEN | {"checked": store.shortfall(where[0], record_id) or _WRITTEN["checked"]}
    return result if record_id == where[1] else result | {"value": {"record_id": record_id}}


def _read(store: RecordAdapter, where: Where) -> Any:
    return store.read(*where) if is_stored_id(where[1]) else None


def _size(value: Any) -> int:
    return 0 if value is None else len(text_of(value).encode(errors="replace"))


def _where(order: Order) -> Where:
    return order["address"], order["record_id"]


def _edited(value: Any, order: Order) -> Any:
    return with_text(value, order["edit"]) if order.get("edit") else value


def _remove(store: RecordAdapter, places: list[Where]) -> None:
    store.delete_all(places)
    _confirm_absent(store, places)


def _confirm_absent(store: RecordAdapter, places: list[Where]) -> None:
    if any(value is not None for value in store.read_all(places)):
        raise NotConfirmed("The store still returns a record after deleting it.")
    if any(store.lingers(*where) for where in places):
        raise NotConfirmed("A side table still has rows of a record after deleting it.")

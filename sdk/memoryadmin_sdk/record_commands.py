"""The commands about one record. Each can run twice, and leaves a changed record alone."""

from typing import Any

from memoryadmin_sdk.adapter import NotConfirmed, Records, Where
from memoryadmin_sdk.content import hash_of, reads_as, text_of, with_text
from memoryadmin_sdk.ownership import Owner

Order = dict[str, Any]
Result = dict[str, Any]

_OVERTAKEN = {"outcome": "overtaken", "checked": "The record had changed, and was left alone."}
_TAKEN = {"outcome": "overtaken", "checked": "Another record has its id there. Nothing was moved."}
_WRITTEN = {"outcome": "done", "checked": "Read back by its id, and identical."}
_ABSENT = {"outcome": "done", "checked": "Read back by its id, and absent."}


def write(store: Records, order: Order) -> Result:
    where, wanted = _where(order), _edited(order["value"]["value"], order)
    if hash_of(store.read(*where)) not in (order["base_hash"], hash_of(wanted)):
        return _OVERTAKEN
    _put(store, where, wanted, order["value"]["options"])
    return _WRITTEN


def rewrite(store: Records, order: Order) -> Result:
    current = store.read(*_where(order))
    if current is None or not any(reads_as(current, order[key]) for key in ("content", "edit")):
        return _OVERTAKEN
    _put(store, _where(order), _edited(current, order), {})
    return _WRITTEN


def move(store: Records, order: Order) -> Result:
    """Moves a held value if the order has one, and otherwise the record in the store."""
    old, new = _where(order), (store.address_of(Owner(**order["to"])), order["record_id"])
    held, there = order.get("value"), store.read(*new)
    moved = _WRITTEN | {"value": new[0]}
    value = held["value"] if held else store.read(*old)
    if value is None:
        was_moved = there is not None and reads_as(there, order.get("edit") or order["content"])
        return moved if was_moved else _OVERTAKEN
    if not (held or reads_as(value, order["content"])):
        return _OVERTAKEN
    wanted = _edited(value, order)
    if there is not None and hash_of(there) != hash_of(wanted):
        return _TAKEN
    _put(store, new, wanted, held["options"] if held else {})
    if not held and new != old:
        _remove(store, [old])
    return moved


def quarantine(store: Records, order: Order) -> Result:
    """It comes twice: to hand the record over, and to delete it once the server has kept it."""
    current = store.read(*_where(order))
    if current is None:
        return _ABSENT | {"found": int("base_hash" in order)}
    if not reads_as(current, order["content"]):
        return _OVERTAKEN
    if "base_hash" not in order:
        return {"outcome": "read", "value": current}
    return delete_all(store, [order])[0]


def delete_all(store: Records, orders: list[Order]) -> list[Result]:
    """In three calls to the store, however many they are."""
    places = [_where(order) for order in orders]
    found = store.read_all(places)
    changed = [
        value is not None and not reads_as(value, order["content"])
        for value, order in zip(found, orders, strict=True)
    ]
    _remove(store, [where for where, skip in zip(places, changed, strict=True) if not skip])
    return [
        _OVERTAKEN if skip else _ABSENT | {"found": int(value is not None), "freed": _size(value)}
        for value, skip in zip(found, changed, strict=True)
    ]


RECORD_COMMANDS = {command.__name__: command for command in (write, rewrite, move, quarantine)}


def _size(value: Any) -> int:
    return 0 if value is None else len(text_of(value).encode(errors="replace"))


def _where(order: Order) -> Where:
    return order["address"], order["record_id"]


def _edited(value: Any, order: Order) -> Any:
    return with_text(value, order["edit"]) if order.get("edit") else value


def _put(store: Records, where: Where, value: Any, options: dict[str, Any]) -> None:
    if hash_of(store.read(*where)) != hash_of(value):
        store.write(*where, value, options)
        if hash_of(store.read(*where)) != hash_of(value):
            raise NotConfirmed("The store does not return the value that was written.")


def _remove(store: Records, places: list[Where]) -> None:
    store.delete_all(places)
    if any(value is not None for value in store.read_all(places)):
        raise NotConfirmed("The store still returns a record after deleting it.")

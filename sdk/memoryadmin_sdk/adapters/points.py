"""A vector store that is used directly as memory: each point is one record.

An address is the point's subject and tenant. A value is its text, and the rest are options.
"""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

from memoryadmin_sdk.adapter import Copy, Record, RecordAdapter, Searched, Wanted, Where
from memoryadmin_sdk.adapters.embeddings import NO_VECTOR, Embed, plain
from memoryadmin_sdk.adapters.intercepting import of_everyone
from memoryadmin_sdk.adapters.timestamps import moment_of
from memoryadmin_sdk.content import hash_of, text_of
from memoryadmin_sdk.errors import Stale
from memoryadmin_sdk.ownership import Owner, Ownership
from memoryadmin_sdk.system import System
from memoryadmin_sdk.waiting import Loop

PAGE = 250  # Chroma Cloud refuses more than 300

_NO_SUCH_KEY = (
    "The person's records could not be looked for, because no record has an id under the key "
    "“{key}”. Check the store's `{setting}`."
)

Payload = dict[str, Any]


class Point(NamedTuple):
    id: str
    payload: Payload
    vector: Any = None  # as JSON


@dataclass(frozen=True, kw_only=True)
class Keys:
    """Which key of a payload is which. The last two may be empty."""

    text_key: str
    subject_key: str = "user_id"
    tenant_key: str = ""
    written_at_key: str = ""

    @property
    def owners(self) -> list[str]:
        return [self.subject_key, self.tenant_key] if self.tenant_key else [self.subject_key]


class Collection(ABC):
    """Each call blocks, and raises if the store fails."""

    system: System
    copy = Copy("shared")
    keeps = ""  # a copy that is known to outlast a delete, as a sentence
    is_nested = False  # a key such as `metadata.user_id` is a path

    def __init__(self) -> None:
        self.loop = Loop()

    @abstractmethod
    def scan(self, key: str = "", values: Sequence[str | int] = ()) -> Iterator[Point]:
        """Every point, or at least those with one of these values. Without vectors."""

    @abstractmethod
    def get(self, ids: Sequence[str], *, with_vectors: bool = False) -> list[Point]: ...

    @abstractmethod
    def put(self, point: Point) -> str:
        """Replaces the whole point. Returns its id."""

    @abstractmethod
    def delete(self, ids: Sequence[str]) -> None: ...

    @abstractmethod
    def vector_without_embed(self, original: Point | None) -> Any:
        """For a point whose text is new. It raises if the store cannot take the point."""

    @abstractmethod
    def purge(self) -> str: ...

    def close(self) -> None:  # noqa: B027
        """Only a client of our own is closed."""


class PointAdapter(RecordAdapter):
    filters_reads = True

    def __init__(
        self, points: Collection, keys: Keys, name: str, ownership: Ownership, embed: Embed | None
    ) -> None:
        self.system, self.points, self.keys, self._embed = points.system, points, keys, embed
        self._is_relabelled = bool(ownership.subject or ownership.tenant)
        ownership = of_everyone(ownership, f"A {self.system.title} collection")
        ownership = ownership.or_else(lambda owner: owner[keys.subject_key])
        if keys.tenant_key and not ownership.tenant:
            ownership = replace(ownership, tenant=lambda owner: owner[keys.tenant_key])
        super().__init__(name, ownership)

    @property
    def abilities(self) -> list[str]:
        return ["move", "restrict"]

    def default_copy(self) -> Copy:
        return self.points.copy

    def locator(self, address: str) -> Payload:
        return dict(zip(self.keys.owners, json.loads(address), strict=True))

    def address_at(self, payload: Payload) -> str:
        return self._address(*(_label(value_at(payload, key)) for key in self.keys.owners))

    def address_of(self, owner: Owner) -> str:
        return self._address(owner.subject or None, owner.tenant or None)

    def addresses(self) -> Iterable[str]:
        return {self.address_at(point.payload) for point in self.points.scan()}

    def addresses_of(self, person: Wanted) -> Iterable[str]:
        if self._is_relabelled:
            return self.addresses()
        return [self._address(person.subject, person.tenant or None)]

    def records(self, address: str) -> Iterator[Record]:
        subject = json.loads(address)[0]
        # An application may keep an id such as 42 as a number. A filter takes only 64 bits.
        numbers = [int(subject)] if re.fullmatch(r"-?[0-9]+", subject or "") else []
        if subject is None or any(abs(number) >= 2**63 for number in numbers):
            found = self.points.scan()
        else:
            found = self.points.scan(self.keys.subject_key, [subject, *numbers])
        return (record for record in map(self.record_of, found) if record.address == address)

    def record_of(self, point: Point) -> Record:
        text = value_at(point.payload, self.keys.text_key)
        at = moment_of(value_at(point.payload, self.keys.written_at_key))
        shown = "" if text is None else text_of(text)
        return Record(self.address_at(point.payload), point.id, shown, at)

    def read(self, address: str, record_id: str) -> str | None:
        found = map(self.record_of, self.points.get([record_id]))
        return next((record.value for record in found if record.address == address), None)

    def options_of(self, address: str, record_id: str) -> dict[str, Any]:
        [point] = self.points.get([record_id], with_vectors=True)
        return {"payload": point.payload, "vector": point.vector, "from": address}

    def write(self, address: str, record_id: str, value: Any, options: dict[str, Any]) -> str:
        """`options` are the point as it was given or found, and the address that had its id."""
        original = there = next(iter(self.points.get([record_id], with_vectors=True)), None)
        if there and self.address_at(there.payload) not in (address, options.get("from")):
            raise Stale("Another owner's record now has this id, and was left alone.")
        if "changes" in options:
            original = self._changed(there, address, options)
        elif "payload" in options:
            original = Point(record_id, options["payload"], options["vector"])
        payload, vector = (original.payload, original.vector) if original else ({}, None)
        is_edited = not original or self.record_of(original).value != value
        if is_edited:
            payload = self._with(payload, self.keys.text_key, value)
        has_old_vector = there and "vector" not in options and self.record_of(there).value != value
        if is_edited or not vector or has_old_vector:
            vector = self._vector_for(value, original)
        for key, label in self.locator(address).items():
            if _label(value_at(payload, key)) != label:
                payload = self._with(payload, key, label)
        return self.points.put(Point(record_id, payload, vector))

    def changes_between(self, old: Payload, new: Payload) -> Iterator[tuple[list[str], str]]:
        """The path of each key that is set or removed, and a hash of what it had."""
        for key in old | new:
            was, now = old.get(key), new.get(key)
            if self.points.is_nested and isinstance(was, dict) and isinstance(now, dict):
                yield from (([key, *path], had) for path, had in self.changes_between(was, now))
            elif (key in old, hash_of(was)) != (key in new, hash_of(now)):
                yield [key], hash_of(was)

    def shortfall(self, address: str, record_id: str) -> str:
        found = self.points.get([record_id], with_vectors=True)
        return NO_VECTOR if found and not found[0].vector else ""

    def delete(self, address: str, record_id: str) -> None:
        self.delete_all([(address, record_id)])

    def delete_all(self, places: Sequence[Where]) -> None:
        for start in range(0, len(places), PAGE):
            batch = set(places[start : start + PAGE])
            found = map(self.record_of, self.points.get([record_id for _, record_id in batch]))
            if ids := [record.id for record in found if record[:2] in batch]:
                self.points.delete(ids)

    def probe(self, person: Wanted) -> None:
        next(self.points.scan(), None)

    def searched(self, person: Wanted) -> Searched:
        """It is asked before an erasure, which may delete the last point that has these keys."""
        checked, partial = super().searched(person)
        needed = {"subject_key": self.keys.subject_key}
        if person.tenant and self.keys.tenant_key:
            needed["tenant_key"] = self.keys.tenant_key
        for setting, key in needed.items():
            if _lacks(self.points, key, _is_id):
                checked, partial = _NO_SUCH_KEY.format(key=key, setting=setting), True
                break
        keeps = self.points.keeps
        return Searched(f"{checked} {keeps}".strip(), partial or bool(keeps))

    def purge(self) -> str:
        return self.points.purge()

    def close(self) -> None:
        self.points.close()

    def _changed(self, there: Point | None, address: str, options: dict[str, Any]) -> Point:
        """The point as it stands, with only the keys that a write changed."""
        if not there:
            raise Stale("The record has been deleted since.")
        now, payload = self.record_of(there), there.payload
        # At its own address, the command has compared the text.
        if now.address != address and hash_of(now.value) != options["base_hash"]:
            raise Stale("The record had changed, and was left alone.")
        for path, had in options["changes"]:
            payload = _with_change(payload, options["payload"], path, had)
        return Point(there.id, payload, options.get("vector", there.vector))

    def _vector_for(self, text: str, original: Point | None) -> Any:
        if self._embed:
            return plain(self.points.loop.result(self._embed(text)))
        return self.points.vector_without_embed(original)

    def _address(self, subject: str | None, tenant: str | None = None) -> str:
        return json.dumps([subject, tenant][: len(self.keys.owners)], ensure_ascii=False)

    def _with(self, payload: Payload, key: str, value: Any) -> Payload:
        first, _, rest = key.partition(".")
        if rest and self.points.is_nested:
            return payload | {first: self._with(payload.get(first) or {}, rest, value)}
        return payload | {key: value}


def connected(points: Collection, settings: dict[str, str], name: str) -> PointAdapter:
    """With a misspelt key, every erasure would find nothing and pass."""
    keys = Keys(**{key: value for key, value in settings.items() if key in Keys.__annotations__})
    try:
        for key in (keys.text_key, *keys.owners):
            if _lacks(points, key, lambda value: value is not None):
                sample = islice(points.scan(), PAGE)
                there = ", ".join(sorted({name for point in sample for name in point.payload})[:30])
                raise ValueError(f"No record has the key “{key}”. The first records have {there}.")
    except Exception:
        points.close()
        raise
    return PointAdapter(points, keys, name, Ownership(), None)


def _with_change(payload: Any, wanted: Payload, path: list[str], had: str) -> Any:
    """A key that has changed again keeps its later value."""
    key, *rest = path
    if not isinstance(payload, dict):
        return payload
    if rest and key in payload:
        return payload | {key: _with_change(payload[key], wanted[key], rest, had)}
    if rest or hash_of(payload.get(key)) != had:
        return payload
    if key in wanted:
        return payload | {key: wanted[key]}
    return {name: value for name, value in payload.items() if name != key}


def _lacks(points: Collection, key: str, fits: Callable[[Any], bool]) -> bool:
    """Whether there are points, and none has such a value. A right key ends the scan early."""
    is_empty = True
    for point in points.scan():
        if fits(value_at(point.payload, key)):
            return False
        is_empty = False
    return not is_empty


def _is_id(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(_is_id, value))
    return value not in (None, "") and not isinstance(value, dict)


def value_at(payload: Any, key: str) -> Any:
    if not (key and isinstance(payload, dict)):
        return None
    first, _, rest = key.partition(".")
    return payload[key] if key in payload else value_at(payload.get(first), rest)


def _label(value: Any) -> str | None:
    """A point that lists several people is shared."""
    if isinstance(value, list):
        return _label(value[0]) if len(value) == 1 else None
    return None if value in (None, "") else str(value)

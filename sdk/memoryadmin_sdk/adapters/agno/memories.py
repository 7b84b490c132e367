"""Agno's user memories. An address is a user_id, and a value is a memory's text and topics."""

import json
import re
import time
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from memoryadmin_sdk.adapter import Copy, Found, Record, RecordAdapter, Searched, Wanted
from memoryadmin_sdk.adapters.agno import MEMORIES
from memoryadmin_sdk.adapters.agno.tables import NO_USER, Tables, by_user_id, moment
from memoryadmin_sdk.adapters.labels import are_labels
from memoryadmin_sdk.content import hash_of
from memoryadmin_sdk.errors import Stale
from memoryadmin_sdk.governor import Setup
from memoryadmin_sdk.ownership import Owner, Ownership

_OPTIONS = ("topics", "input", "feedback", "agent_id", "team_id", "created_at")
_JSON = ("memory", "topics")
# Each table beside the memories, with its id and what a person's copy shows of a row.
_BESIDE = {
    "learnings": "learning_id, CAST(content AS TEXT)",
    "eval": "run_id, CAST(eval_input AS TEXT)",
    "trace": "trace_id, name",
    "files": "namespace || '/' || path, content",
    "job": "id, CAST(payload AS TEXT)",
}


def wrap(db: Any, setup: Setup, *, sessions: str = "") -> Any:
    """`sessions` names the store of the database's sessions."""
    # Imported here, so that a server can `connect` without the framework.
    from memoryadmin_sdk.adapters.agno.governed import governed

    return governed(db, setup, sessions or f"{setup.name}-sessions")


def connect(settings: dict[str, str], name: str) -> "Memories":
    return Memories(Tables.connected(settings, "memory"), name, Ownership())


def value_in(row: Mapping[str, Any]) -> Any:
    """`MemoryTools` shows a model the topics too. Mere labels are noise."""
    more = _spelt(row.get("topics"))
    return f"{row['memory']}{more}" if more else row["memory"]


def options_in(row: Mapping[str, Any]) -> dict[str, Any]:
    """With a hash of the value that was drawn from its `input`."""
    return {name: row.get(name) for name in _OPTIONS} | {"drawn": hash_of(value_in(row))}


def _spelt(topics: Any) -> str:
    return "" if are_labels(topics) else f"\nTopics: {json.dumps(topics, ensure_ascii=False)}"


def _at(address: str) -> str:
    return "COALESCE(user_id, :user) = :user" if address == NO_USER else "user_id = :user"


class Memories(RecordAdapter):
    system = MEMORIES

    def __init__(self, tables: Tables, name: str, ownership: Ownership) -> None:
        super().__init__(name, by_user_id(ownership))
        self._tables = tables

    def default_copy(self) -> Copy:
        return self._tables.database.copy

    def addresses(self) -> set[str]:
        listings = (self._tables.select("DISTINCT user_id", kind) for kind in ("memory", *_BESIDE))
        users = {user or NO_USER for rows in listings for (user,) in rows}
        return users.union(*self._tables.stray_traces().values())

    def address_of(self, owner: Owner) -> str:
        if not owner.subject or self.owner_of(owner.subject).subject != owner.subject:
            raise LookupError("Agno keeps a memory under a user_id, and this owner's is not known.")
        return owner.subject

    def records(self, address: str) -> list[Record]:
        return self._records(_at(address), user=address)

    def with_id(self, record_id: str) -> Record | None:
        """An id is unique among all users' memories."""
        return next(iter(self._records("memory_id = :id", id=record_id)), None)

    def read(self, address: str, record_id: str) -> Any:
        found = self.with_id(record_id)
        return found.value if found and found.address == address else None

    def options_of(self, address: str, record_id: str) -> dict[str, Any]:
        return next(map(options_in, self._rows("memory_id = :id", id=record_id)), {})

    def write(self, address: str, record_id: str, value: Any, options: dict[str, Any]) -> None:
        if (found := self.with_id(record_id)) and found.address != address:
            raise Stale("Another user's memory has this id.")
        now = int(time.time())
        options = options or self.options_of(address, record_id)
        row = {name: options.get(name) for name in _OPTIONS}
        if options.get("drawn") != hash_of(value):  # or `MemoryTools` would show the old words
            row["input"] = None
        if more := _spelt(row["topics"]):
            row["topics"] = row["topics"] if value.endswith(more) else None
            value = value.removesuffix(more)
        row |= {"memory": value, "updated_at": now, "created_at": row.get("created_at") or now}
        changes = ", ".join(f"{name} = excluded.{name}" for name in row if name != "created_at")
        row |= {"memory_id": record_id, "user_id": None if address == NO_USER else address}
        places = {name: f":{name}" for name in row}
        for name in _JSON:
            row[name] = json.dumps(row[name], ensure_ascii=False)
            if self._tables.database.dialect == "postgresql":
                places[name] = f"CAST(CAST(:{name} AS TEXT) AS JSONB)"
        self._tables.database.run(
            f"INSERT INTO {self._tables['memory']} ({', '.join(places)}) "
            f"VALUES ({', '.join(places.values())}) "
            f"ON CONFLICT (memory_id) DO UPDATE SET {changes}",
            **row,
        )

    def delete(self, address: str, record_id: str) -> None:
        self._tables.delete(
            "memory", f"memory_id = :id AND {_at(address)}", id=record_id, user=address
        )

    def side_rows(self, address: str) -> Iterator[Found]:
        for kind, columns in _BESIDE.items():
            for row_id, text in self._tables.select(columns, kind, "user_id = :id", id=address):
                yield Found(address, row_id, text or "", table=kind)
        for trace_id in self._stray_traces_of(address):
            yield Found(address, trace_id, table="trace")

    def wipe(self, address: str) -> None:
        for trace_id in self._stray_traces_of(address):
            self._tables.delete_traces("trace_id = :id", id=trace_id)
        self._tables.delete_traces("user_id = :id", id=address)
        for kind in _BESIDE:
            self._tables.delete(kind, "user_id = :id", id=address)

    def searched(self, person: Wanted) -> Searched:
        checked, partial = super().searched(person)
        nameless = sum(not users for users in self._tables.stray_traces().values())
        left = {
            "Traces that name no user or session may quote them": nameless,
            "Shared file namespaces that contain their id may be theirs": self._namesakes(person),
        }
        doubts = [f"{what}, and were left: {count:,}." for what, count in left.items() if count]
        return Searched(" ".join([checked, *doubts]), partial or bool(doubts))

    def probe(self, person: Wanted) -> None:
        self._tables.database.probe(self._tables["memory"])

    def purge(self) -> str:
        return self._tables.database.purge()

    def close(self) -> None:
        self._tables.database.close()

    def _stray_traces_of(self, address: str) -> list[str]:
        return [trace for trace, users in self._tables.stray_traces().items() if address in users]

    def _namesakes(self, person: Wanted) -> int:
        """A row does not say whether its namespace was made from a `{user_id}` template."""
        shared = set(self._tables.select("DISTINCT namespace", "files", "user_id = ''"))
        shared -= set(self._tables.select("DISTINCT namespace", "tool_results"))  # the sessions'
        their_id = re.compile(rf"(?<![^\W_]){re.escape(person.subject)}(?![^\W_])", re.IGNORECASE)
        return sum(bool(their_id.search(unquote(namespace))) for (namespace,) in shared)

    def _records(self, condition: str, **values: str) -> list[Record]:
        return [
            Record(
                row["user_id"] or NO_USER,
                row["memory_id"],
                value_in(row),
                moment(row["updated_at"] or row["created_at"]),
            )
            for row in self._rows(condition, **values)
        ]

    def _rows(self, condition: str, **values: str) -> Iterator[dict[str, Any]]:
        names = ("user_id", "memory_id", "memory", "updated_at", *_OPTIONS)
        columns = ", ".join(f"CAST({name} AS TEXT)" if name in _JSON else name for name in names)
        for found in self._tables.select(columns, "memory", condition, **values):
            row = dict(zip(names, found, strict=True))
            yield row | {name: json.loads(row[name] or "null") for name in _JSON}

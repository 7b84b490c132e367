"""Agno's tables. Its own calls cannot list users, and its deletes miss traces and approvals."""

import re
from datetime import UTC, datetime
from typing import Any

from memoryadmin_sdk.adapters.databases import Database, Rows, SqliteFile, database_behind, opened
from memoryadmin_sdk.ownership import Ownership
from memoryadmin_sdk.waiting import Loop

NO_USER = "(no user)"  # the address of a row whose user_id is NULL
_SHARED = (NO_USER, "default")  # Agno files every run that names no user under "default"

# By the attribute of Agno's database object, less its `_table_name`.
_NAMES = {
    "approvals": "agno_approvals",
    "compactions": "agno_compactions",
    "eval": "agno_eval_runs",
    "job": "agno_jobs",
    "learnings": "agno_learnings",
    "memory": "agno_memories",
    "runs": "agno_runs",
    "session": "agno_sessions",
    "span": "agno_spans",
    "tool_results": "agno_tool_results",
    "trace": "agno_traces",
    "transcripts": "agno_transcripts",
}
_SPANS_USER = {
    "sqlite": """CAST(json_extract(attributes, '$."user.id"') AS TEXT)""",
    "postgresql": "attributes ->> 'user.id'",
}


def by_user_id(ownership: Ownership) -> Ownership:
    return ownership.or_else(lambda user_id: "" if user_id in _SHARED else user_id)


def moment(seconds: int | None) -> datetime | None:
    return datetime.fromtimestamp(seconds, UTC) if seconds else None


class Tables:
    def __init__(self, database: Database, schema: str, names: dict[str, str]) -> None:
        self.database = database
        self._names = {kind: self._qualified(schema, n) for kind, n in (_NAMES | names).items()}
        self._names["files"] = self._qualified("fs", "agno_fs")

    @classmethod
    def behind(cls, db: Any) -> "Tables":
        """One of Agno's database objects."""
        engine: Any = getattr(db, "db_engine", None)
        if engine is None or engine.dialect.name not in ("sqlite", "postgresql"):
            raise TypeError(f"Agno is governed on SQLite or PostgreSQL, not {type(db).__name__}.")
        if hasattr(engine, "sync_engine"):
            database = database_behind(engine, Loop())
        elif engine.dialect.name == "postgresql":
            database = _SyncEngine(engine)
        elif engine.url.database in (None, "", ":memory:"):
            raise TypeError("Give Agno a SQLite file: each thread has its own database in memory.")
        else:
            database = SqliteFile(engine.url.database)
        names = {kind: getattr(db, f"{kind}_table_name", name) for kind, name in _NAMES.items()}
        return cls(database, getattr(db, "db_schema", ""), names)

    @classmethod
    def connected(cls, settings: dict[str, str], kind: str) -> "Tables":
        names = {kind: (table := settings[f"{kind}_table"])}
        if kind == "session" and table != _NAMES[kind]:
            names["runs"] = f"{table}_runs"
        schema = settings["schema"]
        return cls(opened(settings, _name(schema if settings["url"] else "", table)), schema, names)

    def __getitem__(self, kind: str) -> str:
        return self._names[kind]

    def has(self, kind: str) -> bool:
        return self.database.has(self[kind])

    def select(self, columns: str, kind: str, condition: str = "1 = 1", **values: Any) -> Rows:
        statement = f"SELECT {columns} FROM {self[kind]} WHERE {condition}"
        return self.database.run(statement, **values) if self.has(kind) else []

    def delete(self, kind: str, condition: str, **values: Any) -> None:
        if self.has(kind):
            self.database.run(f"DELETE FROM {self[kind]} WHERE {condition}", **values)

    def delete_traces(self, condition: str, **values: Any) -> None:
        """The spans have the prompts, and no user or session of their own."""
        if self.has("trace"):
            theirs = f"trace_id IN (SELECT trace_id FROM {self['trace']} WHERE {condition})"
            self.delete("span", theirs, **values)
            self.delete("trace", condition, **values)

    def stray_traces(self) -> dict[str, set[str]]:
        """Those whose root span names no user or session, with the users that other spans name."""
        users: dict[str, set[str]] = {}
        if self.has("trace"):
            strays = f"SELECT trace_id FROM {self['trace']} WHERE "
            strays += "user_id IS NULL AND session_id IS NULL"
            columns = f"DISTINCT trace_id, {_SPANS_USER[self.database.dialect]}"
            for trace_id, user in self.select(columns, "span", f"trace_id IN ({strays})"):
                users.setdefault(trace_id, set()).update([user] if user else ())
        return users

    def _qualified(self, schema: str, table: str) -> str:
        return _name(schema if self.database.dialect == "postgresql" else "", table)


def _name(schema: str, table: str) -> str:
    for name in filter(None, (schema, table)):
        if not re.fullmatch(r"\w+", name):
            raise ValueError(f"A table or schema's name must be letters, digits and _: “{name}”.")
    return f'"{schema}"."{table}"' if schema else table


class _SyncEngine(Database):
    """The application's own engine, which knows how to sign in."""

    dialect = "postgresql"

    def __init__(self, engine: Any) -> None:
        super().__init__()
        self._engine = engine

    def run(self, statement: str, **values: Any) -> Rows:
        from sqlalchemy import text

        with self._engine.begin() as db:
            result = db.execute(text(statement), values)
            return [tuple(row) for row in result] if result.returns_rows else []

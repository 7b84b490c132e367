"""ADK's tables, reached with SQL: its services can neither list users nor remove a state key."""

import os
import re
import sqlite3
from abc import ABC, abstractmethod
from contextlib import closing
from pathlib import Path
from typing import Any

from memoryadmin_sdk import files
from memoryadmin_sdk.adapter import Copy
from memoryadmin_sdk.waiting import Loop

Rows = list[tuple[Any, ...]]

TIMEOUT_SECONDS = 30


def database_of(service: Any, loop: Loop) -> "Database":
    if engine := getattr(service, "db_engine", None):
        path = engine.url.database if engine.dialect.name == "sqlite" else None
        is_file = path and path != ":memory:" and "uri" not in engine.url.query
        return SqliteFile(str(path)) if is_file else _Engine(engine, loop)
    if service._db_path in ("", ":memory:"):
        return _SqliteInMemory(service, loop)
    return SqliteFile(service._db_path)


def opened(url: str, path: str, table: str) -> "Database":
    """The database that the settings name. It must have this table already."""
    if bool(url) == bool(path):
        raise ValueError("Give either a PostgreSQL URL or a SQLite file.")
    if path and not Path(path).is_file():
        raise ValueError(f"There is no file at {path}.")
    database = _Postgresql(url) if url else SqliteFile(path)
    if not database.has(table):
        database.close()
        raise ValueError(f"The database has no table “{table}”.")
    return database


def where(**equal: str) -> str:
    """Names only: the values go to `run` as parameters."""
    return " AND ".join(f"{column} = :{column}" for column in equal) or "1 = 1"


class Database(ABC):
    dialect, copy = "sqlite", Copy("shared")

    def __init__(self) -> None:
        self._tables: set[str] = set()

    @abstractmethod
    def run(self, statement: str, **values: Any) -> Rows:
        """In a transaction of its own."""

    def has(self, table: str) -> bool:
        """A service creates its tables when it is first used."""
        if table not in self._tables:
            catalogue = "information_schema.tables WHERE table_name"
            if self.dialect == "sqlite":
                catalogue = "sqlite_master WHERE name"
            if self.run(f"SELECT 1 FROM {catalogue} = :table", table=table):
                self._tables.add(table)
        return table in self._tables

    def select(self, columns: str, table: str, **equal: str) -> Rows:
        if not self.has(table):
            return []
        return self.run(f"SELECT {columns} FROM {table} WHERE {where(**equal)}", **equal)

    def delete(self, table: str, **equal: str) -> None:
        if self.has(table):
            self.run(f"DELETE FROM {table} WHERE {where(**equal)}", **equal)

    def purge(self) -> str:
        return "" if self.copy.ephemeral else "Its database's own files were not checked."

    def close(self) -> None:  # noqa: B027
        """Only a connection of our own is closed."""


class SqliteFile(Database):
    def __init__(self, path: str) -> None:
        super().__init__()
        self._path, self.copy = Path(path).resolve(), files.copy_at(path)

    def has(self, table: str) -> bool:
        return self._path.exists() and super().has(table)

    def run(self, statement: str, **values: Any) -> Rows:
        uri = f"{self._path.as_uri()}?mode=rw"
        with closing(sqlite3.connect(uri, TIMEOUT_SECONDS, uri=True)) as db, db:
            return db.execute(statement, values).fetchall()

    def purge(self) -> str:
        return files.rewrite_sqlite(self._path)


class _Postgresql(Database):
    dialect = "postgresql"

    def __init__(self, url: str) -> None:
        import psycopg
        from psycopg.conninfo import conninfo_to_dict, make_conninfo

        super().__init__()
        url = re.sub(r"^postgresql\+\w+", "postgresql", url)  # ADK's own URL names a driver
        # Left unsaid, a password would be taken from the environment or from ~/.pgpass.
        given = {"password": ""} | conninfo_to_dict(url) | {"passfile": f"{os.devnull}/none"}
        self._connection = psycopg.connect(
            make_conninfo("", **given), autocommit=True, connect_timeout=TIMEOUT_SECONDS
        )
        self._connection.execute(f"SET statement_timeout = '{TIMEOUT_SECONDS}s'")

    def run(self, statement: str, **values: Any) -> Rows:
        cursor = self._connection.execute(re.sub(r":(\w+)", r"%(\1)s", statement), values)
        return cursor.fetchall() if cursor.description else []

    def close(self) -> None:
        self._connection.close()


class _SqliteInMemory(Database):
    """Only the service's own connection reaches it."""

    def __init__(self, service: Any, loop: Loop) -> None:
        super().__init__()
        self._service, self._loop, self.copy = service, loop, files.copy_in_memory(service)

    def run(self, statement: str, **values: Any) -> Rows:
        async def execute() -> Rows:
            async with self._service._get_db_connection() as db:
                rows = await db.execute_fetchall(statement, values)
                await db.commit()
                return [tuple(row) for row in rows]

        return self._loop.run(execute())


class _Engine(Database):
    """The application's own SQLAlchemy engine, which knows how to sign in."""

    def __init__(self, engine: Any, loop: Loop) -> None:
        super().__init__()
        self._engine, self._loop, self.dialect = engine, loop, engine.dialect.name
        if self.dialect == "sqlite" and "memory" in str(engine.url):
            self.copy = files.copy_in_memory(engine)

    def run(self, statement: str, **values: Any) -> Rows:
        from sqlalchemy import text

        async def execute() -> Rows:
            async with self._engine.connect() as db:
                result = await db.execute(text(statement), values)
                rows = [tuple(row) for row in result] if result.returns_rows else []
                await db.commit()
                if self.dialect != "sqlite":
                    await db.invalidate()  # it may be tied to our loop, so keep it out of the pool
                return rows

        return self._loop.run(execute())

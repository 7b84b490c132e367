"""Where a LangGraph store or checkpointer keeps its bytes."""

import asyncio
import sqlite3
from contextlib import ExitStack, closing
from functools import cached_property
from importlib import import_module
from typing import Any

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore

from memoryadmin_sdk import files
from memoryadmin_sdk.adapter import Copy
from memoryadmin_sdk.adapters import databases

_MAIN_FILE = "SELECT file FROM pragma_database_list WHERE name = 'main'"
# LangGraph declares a cascade, but leaves SQLite's foreign keys off.
_ORPHAN_VECTORS = (
    "DELETE FROM store_vectors WHERE (prefix, key) NOT IN (SELECT prefix, key FROM store)"
)


def opened(family: str, suffix: str, settings: dict[str, str]) -> "Backing":
    """The store or saver that the settings name. Its tables must be there already."""
    # LangGraph would create them, and an erasure would then vouch for the wrong database.
    databases.opened(settings, "store" if family == "store" else "checkpoints").close()
    url, path = databases.url_or_file(settings)
    url = url and databases.conninfo_for(url)
    database = "Postgres" if url else "Sqlite"
    kind = getattr(import_module(f"langgraph.{family}.{database.lower()}"), database + suffix)
    with ExitStack() as stack:
        backing = Backing(stack.enter_context(kind.from_conn_string(url or path)))
        backing.close = stack.pop_all().close
    return backing


class Backing:
    """Its properties may wait on the target's event loop, so never read them on that loop."""

    def __init__(self, target: Any) -> None:
        self.target, self.close = target, ExitStack().close

    @property
    def copy(self) -> Copy:
        # The exact types: a subclass may well persist what it holds.
        if self.file == "" or type(self.target) in (InMemoryStore, InMemorySaver):
            return files.copy_in_memory(self.target)
        return files.copy_at(self.file) if self.file else Copy("shared")

    def drop_vectors(self, deleted: list[tuple[tuple[str, ...], str]]) -> None:
        rows = [(".".join(namespace), key) for namespace, key in deleted]
        self._on_vectors(f"{_ORPHAN_VECTORS} AND prefix = ? AND key = ?", rows)

    def purge(self) -> str:
        if not self.file:
            return "" if self.copy.ephemeral else databases.NOT_PURGED
        self._on_vectors(_ORPHAN_VECTORS, [()])
        return files.rewrite_sqlite(self.file)

    def _on_vectors(self, statement: str, rows: list[Any]) -> None:
        if self.file:
            with closing(sqlite3.connect(self.file, timeout=30)) as db, db:
                if db.execute(
                    "SELECT 1 FROM sqlite_master WHERE name = 'store_vectors'"
                ).fetchone():
                    db.executemany(statement, rows)

    @cached_property
    def file(self) -> str | None:
        """None if it is not SQLite, and empty for SQLite in memory."""
        connection = getattr(self.target, "conn", None)
        if isinstance(connection, sqlite3.Connection):
            with self.target.lock:
                return str(connection.execute(_MAIN_FILE).fetchone()[0])
        if type(connection).__module__.startswith("aiosqlite"):
            return asyncio.run_coroutine_threadsafe(self._async_file(), self.target.loop).result(10)
        return None

    async def _async_file(self) -> str:
        await self.target.setup()
        [(file,)] = await self.target.conn.execute_fetchall(_MAIN_FILE)
        return str(file)

"""Where a LangGraph store or checkpointer keeps its bytes."""

import asyncio
import os
import socket
import sqlite3
from contextlib import closing
from functools import cached_property
from typing import Any

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore

from memoryadmin_sdk.adapter import Copy, NotConfirmed

_MAIN_FILE = "SELECT file FROM pragma_database_list WHERE name = 'main'"
# LangGraph declares a cascade, but leaves SQLite's foreign keys off.
_ORPHAN_VECTORS = (
    "DELETE FROM store_vectors WHERE (prefix, key) NOT IN (SELECT prefix, key FROM store)"
)


class Backing:
    """Its properties may wait on the target's event loop, so never read them on that loop."""

    def __init__(self, target: Any, copy_name: str) -> None:
        self._target, self._copy_name = target, copy_name

    @property
    def copy(self) -> Copy:
        host = socket.gethostname()
        # The exact types: a subclass may well persist what it holds.
        if self.file == "" or type(self._target) in (InMemoryStore, InMemorySaver):
            name = f"{host}: in memory of process {os.getpid()} ({id(self._target):x})"
            return Copy(self._copy_name or name, ephemeral=True)
        return Copy(self._copy_name or (f"{host}:{self.file}"[-250:] if self.file else "shared"))

    def purge(self) -> str:
        """Remove what deleting leaves behind in a SQLite file. Returns a note for the receipt."""
        if not self.file:
            return "" if self.copy.ephemeral else " Its database's own files were not checked."
        with closing(sqlite3.connect(self.file, timeout=30, isolation_level=None)) as db:
            if db.execute("SELECT 1 FROM sqlite_master WHERE name = 'store_vectors'").fetchone():
                db.execute(_ORPHAN_VECTORS)
            db.execute("VACUUM")
            if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise NotConfirmed("A reader keeps deleted rows in SQLite's write-ahead log.")
        return " The SQLite file was then rewritten without the deleted rows."

    @cached_property
    def file(self) -> str | None:
        """None if it is not SQLite, and empty for SQLite in memory."""
        connection = getattr(self._target, "conn", None)
        if isinstance(connection, sqlite3.Connection):
            with self._target.lock:
                return str(connection.execute(_MAIN_FILE).fetchone()[0])
        if type(connection).__module__.startswith("aiosqlite"):
            return asyncio.run_coroutine_threadsafe(self._async_file(), self._target.loop).result(
                10
            )
        return None

    async def _async_file(self) -> str:
        await self._target.setup()
        [(file,)] = await self._target.conn.execute_fetchall(_MAIN_FILE)
        return str(file)

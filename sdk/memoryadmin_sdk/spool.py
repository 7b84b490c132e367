import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

_SCHEMA = """
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS waiting (
    id INTEGER PRIMARY KEY AUTOINCREMENT, queue TEXT, key TEXT, body BLOB, UNIQUE (queue, key)
);
"""


class Spool:
    """What waits on the agent's disk while the server is away. It outlives the process."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def add(self, queue: str, body: bytes, key: str | None = None) -> None:
        """An entry replaces any earlier one with the same key."""
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._path.touch(mode=0o600)
        with self._open() as db:
            db.execute(
                "REPLACE INTO waiting (queue, key, body) VALUES (?, ?, ?)", (queue, key, body)
            )

    def postpone(self, queue: str, body: bytes) -> None:
        """To the end of its queue, unless it has been replaced or discarded."""
        with self._open() as db:
            same = "SELECT queue, key, body FROM waiting WHERE queue = ? AND body = ?"
            db.execute(f"REPLACE INTO waiting (queue, key, body) {same}", (queue, body))

    def discard(self, queue: str, key: str) -> None:
        if self._path.exists():
            with self._open() as db:
                db.execute("DELETE FROM waiting WHERE queue = ? AND key = ?", (queue, key))

    def discard_alike(self, queue: str, body: bytes) -> None:
        if self._path.exists():
            with self._open() as db:
                db.execute("DELETE FROM waiting WHERE queue = ? AND body = ?", (queue, body))

    def get(self, queue: str, key: str) -> bytes | None:
        if not self._path.exists():
            return None
        with self._open() as db:
            query = "SELECT body FROM waiting WHERE queue = ? AND key = ?"
            row = db.execute(query, (queue, key)).fetchone()
        return row[0] if row else None

    def keys(self, queue: str) -> list[str]:
        if not self._path.exists():
            return []
        with self._open() as db:
            return [
                key for (key,) in db.execute("SELECT key FROM waiting WHERE queue = ?", [queue])
            ]

    def holds(self, queue: str, body: bytes) -> bool:
        with self._open() as db:
            query = "SELECT 1 FROM waiting WHERE queue = ? AND body = ?"
            return bool(db.execute(query, (queue, body)).fetchone())

    def peek(self, queue: str) -> bytes | None:
        return next(self.drain(queue), None)

    def drain(self, queue: str) -> Iterator[bytes]:
        """Oldest first. An entry goes only once the loop over it has come back for the next."""
        oldest = "SELECT id, body FROM waiting WHERE queue = ? ORDER BY id LIMIT 1"
        while self._path.exists():
            with self._open() as db:
                row = db.execute(oldest, (queue,)).fetchone()
            if row is None:
                return
            yield row[1]
            with self._open() as db:
                db.execute("DELETE FROM waiting WHERE id = ?", row[:1])

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self._path, timeout=30, isolation_level=None)) as db:
            db.executescript(_SCHEMA)
            yield db

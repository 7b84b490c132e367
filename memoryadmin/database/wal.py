"""SQLite's write-ahead log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.db import OperationalError, connection

NORMAL = 1  # the level of `synchronous` at which only checkpoints are synced


def checkpoint_forever() -> None:
    """Copy SQLite's write-ahead log into the database, so that no request has to wait for that."""
    while connection.vendor == "sqlite":
        time.sleep(1)
        with suppress(OperationalError), connection.cursor() as cursor:
            cursor.execute("PRAGMA wal_checkpoint(PASSIVE)")


@contextmanager
def unsynced_commits() -> Iterator[None]:
    """For a job's work. A power cut that undoes these commits brings the job back too.

    SQLite's one write lock is then not held during a sync. A later synced commit covers these.
    """
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        yield
        return
    [level] = connection.cursor().execute("PRAGMA synchronous").fetchone()
    connection.cursor().execute(f"PRAGMA synchronous={min(level, NORMAL):d}")
    try:
        yield
    finally:
        connection.cursor().execute(f"PRAGMA synchronous={level:d}")

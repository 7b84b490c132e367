"""Takes deleted rows out of the database's files. PostgreSQL does so on its own schedule."""

import os
import subprocess
import sys
from pathlib import Path

from django.db import connection, transaction

from memoryadmin.database import search_indexes, slack_space
from memoryadmin.database.locks import sqlite_file_lock, write_lock

PAGES_A_STEP = 2000


def purge_deleted_bytes() -> bool:
    """False means: busy, try again.

    The search index keeps deleted words until it is merged, the write-ahead log keeps old pages
    until it is truncated, and pages keep fragments until they are wiped.
    """
    if connection.vendor != "sqlite":
        return True
    path = str(connection.settings_dict["NAME"])
    wiper = [sys.executable, "-I", "-S", slack_space.__file__, path]
    for index in search_indexes.INDEXES:
        with write_lock(0, in_bulk=True), connection.cursor() as cursor:
            cursor.execute(f"INSERT INTO {index} ({index}) VALUES ('optimize')")
    subprocess.run(wiper, check=True)
    with sqlite_file_lock(), connection.cursor() as cursor:
        if not _empty_log():
            return False
        with transaction.atomic():
            if Path(f"{path}-wal").stat().st_size:
                return False
            cursor.execute("SELECT rootpage FROM sqlite_master WHERE rootpage > 0")
            roots = ["1", *(str(root) for (root,) in cursor)]
            subprocess.run([*wiper, str(os.getpid()), *roots], check=True)
            # Cached pages still have the fragments. A commit makes other connections drop theirs.
            cursor.execute("PRAGMA shrink_memory")
            cursor.execute("PRAGMA user_version = 0")
    return True


def how_purged() -> str:
    if connection.vendor == "sqlite":
        return (
            "The space that they took in the database's file, log and search index was overwritten."
        )
    return (
        "No query finds them. PostgreSQL keeps their bytes on disk for a while: in the tables "
        "until it vacuums, in its statistics until it analyses, and in its write-ahead log."
    )


def allow_shrinking() -> None:
    """Call before the first migration. Later, it would have to rewrite the whole file."""
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            if not cursor.execute("PRAGMA auto_vacuum").fetchone()[0]:
                cursor.execute("PRAGMA auto_vacuum = INCREMENTAL")
                cursor.execute("VACUUM")


def shrink() -> int:
    """Give free pages back to the file system, a few at a time. Returns the bytes."""
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        return 0
    with connection.cursor() as cursor:

        def pragma(name: str) -> int:
            return int(cursor.execute(f"PRAGMA {name}").fetchone()[0])

        free = pragma("freelist_count") if pragma("auto_vacuum") else 0
        for _ in range(0, free, PAGES_A_STEP):
            with sqlite_file_lock():
                connection.connection.executescript(f"PRAGMA incremental_vacuum({PAGES_A_STEP})")
        return free * pragma("page_size")


def _empty_log() -> bool:
    """Writers wait meanwhile, so a long reader is not waited for."""
    with connection.cursor() as cursor:
        [patience] = cursor.execute("PRAGMA busy_timeout").fetchone()
        cursor.execute("PRAGMA busy_timeout = 1500")
        try:
            return not cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        finally:
            cursor.execute(f"PRAGMA busy_timeout = {patience}")

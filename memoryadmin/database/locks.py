"""Who waits for whom. docs/architecture.md has the table.

SQLite has one writer at a time, so there every lock is just a transaction. Take locks in this
file's order, from the top, and a memory's row lock after `write_lock`.
"""

import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from fcntl import LOCK_EX, LOCK_NB, flock

from django.conf import settings
from django.db import Error, connection, transaction
from psycopg.errors import DeadlockDetected, LockNotAvailable

# The first key of PostgreSQL's advisory locks.
_NAMED, _PIPELINE, _RECORDER, _WRITE, _AUDIT = range(1, 6)


@contextmanager
def exclusive_lock(project_id: int) -> Iterator[None]:
    """The project's only writer, for removing what the pipeline might be adding to."""
    with _transaction((_PIPELINE, project_id), (_WRITE, project_id), in_bulk=True):
        yield


@contextmanager
def pipeline_lock(
    project_id: int, *, in_bulk: bool = True, gives_way: bool = False
) -> Iterator[None]:
    """Shared by all who append, record or analyse spans. It keeps only `exclusive_lock` out.

    In a deadlock, a transaction that `gives_way` ends before PostgreSQL might end a member's.
    """
    key = _PIPELINE, project_id
    with _transaction(key, in_bulk=in_bulk, mode="_shared", gives_way=gives_way):
        yield


@contextmanager
def recorder_lock(project_id: int, *, gives_way: bool = False) -> Iterator[None]:
    """For turning spans into events. Whose a span is may be unknown until then, so one records."""
    with pipeline_lock(project_id), _transaction((_RECORDER, project_id), gives_way=gives_way):
        yield


@contextmanager
def write_lock(project_id: int, *, in_bulk: bool = False) -> Iterator[None]:
    """For the acts of members, the gate and executors, one at a time. The pipeline goes on."""
    with _transaction((_WRITE, project_id), in_bulk=in_bulk):
        yield


@contextmanager
def audit_lock(project_id: int) -> Iterator[None]:
    with _transaction((_AUDIT, project_id)):
        yield


def share_of(batch_size: int) -> int:
    """How much a bulk writer should commit at once: on SQLite, less while others are writing."""
    with suppress(FileNotFoundError):
        if time.time() - (settings.HOME / "hurry").stat().st_mtime < 1:
            return batch_size // 8
    return batch_size


def has_given_way(error: Exception) -> bool:
    return isinstance(error.__cause__, LockNotAvailable | DeadlockDetected)


@contextmanager
def _transaction(
    *keys: tuple[int, int], in_bulk: bool = False, mode: str = "", gives_way: bool = False
) -> Iterator[None]:
    """SQLite's waiters sleep and retry, so a stream of batches could starve a gate call.

    Writers therefore wait for a file's lock instead, one at a time behind a turnstile. Bulk
    writers first queue among themselves.
    """
    with ExitStack() as stack:
        if connection.vendor == "postgresql":
            stack.enter_context(transaction.atomic())
            with connection.cursor() as cursor:
                for key in keys:
                    cursor.execute(f"SELECT pg_advisory_xact_lock{mode}(%s::int, %s::int)", key)
                if gives_way:  # PostgreSQL looks for a deadlock after a second
                    cursor.execute("SET LOCAL lock_timeout = '500ms'")
        elif connection.in_atomic_block:
            stack.enter_context(transaction.atomic())
        else:
            if in_bulk:
                stack.enter_context(_queue("bulk"))
            else:
                (settings.HOME / "hurry").touch()
            writer = stack.enter_context(ExitStack())
            with _queue("turnstile"):
                writer.enter_context(_queue("writer"))
            stack.enter_context(transaction.atomic())
            transaction.on_commit(writer.close)  # ahead of the hooks that may write again
        yield


@contextmanager
def sqlite_file_lock() -> Iterator[None]:
    """For upkeep of SQLite's file outside a transaction: no other lock is taken meanwhile."""
    with _queue("bulk"), _queue("turnstile"), _queue("writer"):
        yield


@contextmanager
def _queue(name: str) -> Iterator[None]:
    """The kernel wakes the next in line at once, where a portable file lock would poll."""
    with (settings.HOME / f"{name}.lock").open("a") as file:
        flock(file, LOCK_EX)
        yield


@contextmanager
def try_lock(name: str) -> Iterator[bool]:
    """Whether it is ours, among all machines. It does not wait, and ends with its connection."""
    if connection.vendor == "postgresql":
        key = [_NAMED, zlib.crc32(name.encode()) >> 1]
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_try_advisory_lock(%s, %s)", key)
            [is_ours] = cursor.fetchone()
        try:
            yield is_ours
        finally:
            if is_ours:
                with suppress(Error), connection.cursor() as cursor:
                    cursor.execute("SELECT pg_advisory_unlock(%s, %s)", key)
        return
    (folder := settings.HOME / "turns").mkdir(exist_ok=True)
    with (folder / name).open("a") as file:
        is_ours = False
        with suppress(BlockingIOError):
            flock(file, LOCK_EX | LOCK_NB)
            is_ours = True
        yield is_ours

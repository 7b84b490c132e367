"""Runs blocking statements on an engine of SQLAlchemy's, whether or not it is async."""

import threading
from collections.abc import Callable
from contextlib import nullcontext
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeVar

import sqlalchemy as sql

from memoryadmin_sdk.waiting import Loop, in_thread

if TYPE_CHECKING:  # it needs greenlet
    from sqlalchemy.ext.asyncio import AsyncEngine

T = TypeVar("T")
Work = Callable[[sql.Connection], T]

_AWAITING: ContextVar[Loop | None] = ContextVar("memoryadmin_awaiting_loop", default=None)


async def awaiting(blocking: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Runs in a thread, and sends its statements back to the caller's loop."""
    token = _AWAITING.set(Loop())
    try:
        return await in_thread(blocking, *args, **kwargs)
    finally:
        _AWAITING.reset(token)


class Transactions:
    def __init__(self, engine: sql.Engine) -> None:
        self.engine = engine

    def run(self, work: Work[T]) -> T:
        with self.engine.begin() as db:
            return work(db)


class AsyncTransactions(Transactions):
    """A pool belongs to one loop, so whatever is not awaited has a pool on the SDK's own loop."""

    def __init__(self, engine: "AsyncEngine") -> None:
        super().__init__(inner := engine.sync_engine)
        self._theirs = self._ours = engine
        # SQLite in memory has one connection. It serves any loop, one transaction at a time.
        self._lock = threading.Lock() if isinstance(inner.pool, sql.StaticPool) else None
        if not self._lock:
            twin = sql.Engine(inner.pool.recreate(), inner.dialect, inner.url, hide_parameters=True)
            self._ours = ours = type(engine)(twin)
            ours.update_execution_options(**inner.get_execution_options())
            sql.event.listen(inner, "engine_disposed", lambda _: Loop().run(ours.dispose()))

    def run(self, work: Work[T]) -> T:
        if (loop := _AWAITING.get()) and not self._lock:
            return loop.run(_transact(self._theirs, work))
        with self._lock or nullcontext():
            return Loop().run(_transact(self._ours, work))


def transactions_on(engine: "sql.Engine | AsyncEngine") -> Transactions:
    if isinstance(engine, sql.Engine):
        return Transactions(engine)
    if type(engine).__name__ != "AsyncEngine":
        raise TypeError(f"MemoryTable takes an Engine or an AsyncEngine, not {type(engine)}.")
    return AsyncTransactions(engine)


async def _transact(engine: "AsyncEngine", work: Work[T]) -> T:
    async with engine.begin() as db:
        return await db.run_sync(work)

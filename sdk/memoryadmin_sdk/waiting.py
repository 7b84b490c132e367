"""Lets the executor's thread call a system that is async."""

import asyncio
import inspect
import os
import threading
from collections.abc import Awaitable, Coroutine
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")

TIMEOUT_SECONDS = 120


@cache
def _our_loop(pid: int) -> asyncio.AbstractEventLoop:
    """One for each process, since a fork copies no threads."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="memoryadmin-loop", daemon=True).start()
    return loop


class Loop:
    """An async client belongs to the loop that first used it, so that one is used while it runs."""

    def __init__(self) -> None:
        self._theirs: asyncio.AbstractEventLoop | None = None
        self.note()

    def note(self) -> None:
        """Call it wherever the application uses the wrapper."""
        with suppress(RuntimeError):
            if (running := asyncio.get_running_loop()) is not _our_loop(os.getpid()):
                self._theirs = running

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        loop = self._theirs
        if loop is None or not loop.is_running() or _is_current(loop):
            loop = _our_loop(os.getpid())
        future = asyncio.run_coroutine_threadsafe(work, loop)
        try:
            return future.result(TIMEOUT_SECONDS)
        finally:
            future.cancel()

    def result(self, outcome: Any) -> Any:
        """Of a call that may or may not have to be awaited."""
        return self.run(_awaited(outcome)) if inspect.isawaitable(outcome) else outcome


async def _awaited(outcome: Awaitable[T]) -> T:
    return await outcome


def _is_current(loop: asyncio.AbstractEventLoop) -> bool:
    """Waiting on the caller's own loop would never end."""
    try:
        return asyncio.get_running_loop() is loop
    except RuntimeError:
        return False

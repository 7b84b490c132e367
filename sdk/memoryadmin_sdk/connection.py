"""One server and key, and the background thread that talks to it."""

import atexit
import hashlib
import logging
import os
import threading
import time
from collections.abc import Hashable
from contextlib import suppress
from pathlib import Path
from typing import Literal, Protocol

import platformdirs

from memoryadmin_sdk.exporting import Exporter
from memoryadmin_sdk.server import Rejected, Server, Unavailable, WrongKey
from memoryadmin_sdk.spool import Spool

logger = logging.getLogger("memoryadmin_sdk")

_open: list["Connection"] = []
_defaults: dict[tuple[str, str], "Connection"] = {}


class Duty(Protocol):
    def attend(self) -> object: ...
    def leave(self) -> None: ...


class Connection:
    """With `interval=None` there is no thread, and the application calls `attend` itself.

    While the server is away, a write waits in the spool. With `when_away="write"` it goes
    through, and is reviewed afterwards.
    """

    def __init__(
        self,
        url: str,
        key: str,
        *,
        spool_dir: Path | None = None,
        interval: float | None = 1,
        when_away: Literal["wait", "write"] | None = None,
    ) -> None:
        self.when_away = when_away or os.environ.get("MEMORYADMIN_WHEN_AWAY") or "wait"
        if self.when_away not in ("wait", "write"):
            raise ValueError(f"`when_away` must be wait or write, not “{self.when_away}”.")
        spool_dir = spool_dir or Path(
            os.environ.get("MEMORYADMIN_SPOOL") or platformdirs.user_state_dir("memoryadmin-sdk")
        )
        # A key names a project, so what waits under one key must never be sent under another.
        self.spool = Spool(spool_dir / f"{hashlib.sha256(key.encode()).hexdigest()[:16]}.sqlite3")
        self.server = self._server_at(url, key)
        self.governors: dict[Hashable, object] = {}
        self._exporter = Exporter(self.server, self.spool)
        self.tracer = self._exporter.tracer
        self._duties: dict[object, tuple[Duty, ...]] = {}
        self._interval = interval
        self._last_problem = ""
        _open.append(self)
        atexit.register(self.close)
        self._start()

    def add(self, store: object, *duties: Duty) -> None:
        """Governing the same store again replaces its duties."""
        self._duties[store] = duties
        self._wake.set()

    def attend(self) -> None:
        """One round: send spans, retry waiting writes, carry out commands. It never raises."""
        with self._attending:
            problems = []
            for step in (self._exporter.send, *(duty.attend for duty in self._all_duties())):
                try:
                    step()
                except Exception as error:  # one store's trouble must not stop the others
                    problems.append(f"{type(error).__name__}: {error}")
            problem = problems[0] if problems else ""
            if problem and problem != self._last_problem:
                logger.warning("memoryadmin will be tried again. %s", problem)
            self._last_problem = problem

    def flush(self, timeout: float = 30) -> bool:
        deadline = time.monotonic() + timeout
        while True:
            try:
                self._exporter.send()
                return True
            except Unavailable as error:
                if isinstance(error, WrongKey) or time.monotonic() >= deadline:
                    return False
            time.sleep(0.25)

    def close(self) -> None:
        if self not in _open:
            return
        _open.remove(self)
        self._wake.set()
        with self._attending:
            if self.flush(timeout=0):
                for duty in self._all_duties():
                    with suppress(Unavailable, Rejected):
                        duty.leave()
            self._duties.clear()
            self.server.close()

    def _server_at(self, url: str, key: str) -> Server:
        return Server(url, key)

    def _all_duties(self) -> list[Duty]:
        return [duty for duties in list(self._duties.values()) for duty in duties]

    def _start(self) -> None:
        self._attending, self._wake = threading.Lock(), threading.Event()
        if self._interval:
            threading.Thread(target=self._run, args=[self._interval], daemon=True).start()

    def _run(self, interval: float) -> None:
        while self in _open:
            self._wake.clear()
            self.attend()
            self._wake.wait(interval)


def _restart_in_child() -> None:
    """A fork copies no threads, and sockets must not be shared with the parent."""
    for connection in _open:
        connection.server.connect()
        connection._exporter.forget_parent()
        connection._start()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restart_in_child)


def open_connections() -> list[Connection]:
    return list(_open)


def default_connection() -> Connection:
    url, key = os.environ.get("MEMORYADMIN_URL"), os.environ.get("MEMORYADMIN_KEY")
    if not (url and key):
        raise RuntimeError(
            "Set MEMORYADMIN_URL and MEMORYADMIN_KEY. `memoryadmin serve` prints both."
        )
    if _defaults.get((url, key)) not in _open:
        _defaults[url, key] = Connection(url, key)
    return _defaults[url, key]

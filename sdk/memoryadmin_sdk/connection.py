"""One server and key, and the background threads that talk to it."""

import atexit
import hashlib
import json
import logging
import math
import multiprocessing.util
import os
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Literal, Protocol

import platformdirs
from opentelemetry.sdk.trace import ReadableSpan

from memoryadmin_sdk.backlog import Backlog, Entry, SpoolError
from memoryadmin_sdk.cipher import Cipher
from memoryadmin_sdk.courier import Courier
from memoryadmin_sdk.exporting import QUEUE, Exporter
from memoryadmin_sdk.files import IN_MEMORY
from memoryadmin_sdk.server import Rejected, Server, Unavailable, WrongKey
from memoryadmin_sdk.span_context import SPANS, watch_spans
from memoryadmin_sdk.spool import Spool
from memoryadmin_sdk.writes import Write, queue_of

logger = logging.getLogger("memoryadmin_sdk")

SPOOL_MB = 50
ONE_TRY_SECONDS = 10
EXIT_SECONDS = 5

_open: list["Connection"] = []
_defaults: dict[tuple[str, str], "Connection"] = {}


class Duty(Protocol):
    def attend(self) -> bool:
        """Returns whether it stopped with work left, to give the others a turn."""


class Connection:
    """With `interval=None` nothing happens in the background: the application calls `attend`.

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
        spool_dir = spool_dir.absolute()
        # A key names a project, so what waits under one key must never be sent under another.
        name, cipher = hashlib.sha256(key.encode()).hexdigest()[:16], Cipher(key)
        self.spool = Spool(spool_dir / f"{name}.sqlite3", cipher)
        self.backlog = Backlog(spool_dir / f"{name}-backlog.sqlite3", cipher, _spool_limit())
        self.server = self._server_at(url, key)
        self.spool.upgrade(self._take_old)
        self.governors: dict[Hashable, object] = {}
        self.served: dict[str, set[tuple[str, str]]] = {}  # by each store in memory: user, tenant
        self._variables = {
            "MEMORYADMIN_URL": url,
            "MEMORYADMIN_KEY": key,
            "MEMORYADMIN_SPOOL": str(spool_dir),
        }
        self._exporter = Exporter(self.server, self.backlog, self._note_span)
        self.tracer = self._exporter.tracer
        self._duties: dict[object, tuple[Duty, ...]] = {}
        # What must not wait for a store that is slow. Each only asks the server.
        self.watches: dict[object, Callable[[], None]] = {SPANS: SPANS.trim}
        watch_spans()
        self._interval = interval
        self._last_problem = ""
        _open.append(self)
        atexit.register(_at_exit)
        # A child of `multiprocessing` skips `atexit`, and forgets its parent's finalizers.
        multiprocessing.util.register_after_fork(self, Connection._flush_when_child_ends)
        self._flush_when_child_ends()
        self._start()

    def add(self, store: object, *duties: Duty) -> None:
        """Governing the same store again replaces its duties."""
        self._duties[store] = duties
        self._wake.set()

    def attend(self) -> None:
        """Send spans, retry waiting writes and carry out commands, in turns. It never raises."""
        has_more = True
        while has_more and self in _open:
            with self._attending:
                has_more, problems = False, []
                for duty in (self._exporter, *self._all_duties()):
                    try:
                        has_more |= duty.attend()
                    except Exception as error:  # one store's trouble must not stop the others
                        problems.append(f"{type(error).__name__}: {error}")
                problem = problems[0] if problems else ""
                if problem and problem != self._last_problem:
                    logger.warning("memoryadmin will be tried again. %s", problem)
                self._last_problem = problem
        if not self._interval:
            self._watch()

    def flush(self, timeout: float = 30) -> bool:
        """With `timeout=0` it tries once, for at most `ONE_TRY_SECONDS`."""
        if self not in _open:
            return not self.backlog.has(QUEUE, self.backlog.last())
        until = time.monotonic() + (timeout or ONE_TRY_SECONDS)
        while True:
            try:
                return self._within(until, lambda: self._exporter.flush(until))
            except (Unavailable, SpoolError) as error:
                if isinstance(error, WrongKey) or not timeout or time.monotonic() + 0.25 >= until:
                    return False
            time.sleep(0.25)

    def close(self) -> None:
        if self in _open:
            self._leave(time.monotonic() + ONE_TRY_SECONDS)
            self.courier.dismiss()
            self._errands.put(None)

    def finish_for(self, claimant: str, copies: list[list[str]], timeout: float) -> bool:
        """Do what a process would have done at its exit. `copies` lived in its memory."""
        if self.backlog.last():
            self.backlog.release_all_of(claimant)
            for store, copy in copies:
                if IN_MEMORY in copy:  # no later process will have this name
                    self.backlog.discard_queue(queue_of(store, copy))
        if is_sent := self.flush(timeout):
            self._say_farewell(copies)
        return is_sent

    def _note_span(self, span: ReadableSpan) -> None:
        self.courier.stand_by()
        names = "gen_ai.memory.store.id", "user.id", "memoryadmin.tenant"
        store, user, tenant = (str((span.attributes or {}).get(name, "")) for name in names)
        if user and store in self.served:
            self.served[store].add((user, tenant))

    def _say_farewell(self, copies: Iterable[Sequence[str]]) -> None:
        """The server retires a copy by itself too, once it has been silent for a while."""
        for store, copy in copies:
            with suppress(Unavailable, Rejected):
                self.server.call("commands/farewell", {"store": store, "copy": copy})

    def _leave(self, until: float) -> bool:
        """Whether it was done in time."""

        def last_errand() -> bool:
            if not self._exporter.flush(until):
                return False
            # A round that is under way would announce the copies again, and may end spans.
            with self._attending:
                self._say_farewell(list(self.courier.copies))
                return self._exporter.flush(until)

        _open.remove(self)
        self._wake.set()
        try:
            return self._within(until, last_errand)
        except (Unavailable, Rejected):
            return False

    def _within(self, until: float, errand: Callable[[], bool]) -> bool:
        """In another thread, since no socket's timeout covers a lookup or an answer that drips."""
        self._errands.put((errand, outcome := Future[bool]()))
        try:
            return outcome.result(min(max(until - time.monotonic(), 0), threading.TIMEOUT_MAX))
        except TimeoutError:
            outcome.cancel()
            return False

    def _run_errands(self) -> None:
        while waiting := self._errands.get():
            errand, outcome = waiting
            if outcome.set_running_or_notify_cancel():
                try:
                    outcome.set_result(errand())
                except Exception as error:
                    outcome.set_exception(error)
        with self._attending:
            self._duties.clear()
            self.server.close()
            self.backlog.close()

    def _flush_when_child_ends(self) -> None:
        """The child's other threads may go on, so the connection stays open."""

        def flush() -> None:
            until = time.monotonic() + EXIT_SECONDS
            with suppress(Unavailable, SpoolError):
                is_sent = self in _open and self._within(until, lambda: self._exporter.flush(until))
                if is_sent and not self.courier.copies:
                    self.courier.dismiss()

        if multiprocessing.parent_process():
            multiprocessing.util.Finalize(None, flush, exitpriority=0)

    def _take_old(self, queue: str, body: bytes) -> bool:
        """Whether this row of an earlier version's spool belongs in the backlog."""
        if queue == QUEUE:
            self.backlog.add(Entry(QUEUE, body), over_limit=True)
        elif queue.startswith('["writes"'):
            self.backlog.add(Write(**json.loads(body)).entry(queue), over_limit=True)
        else:
            return False
        return True

    def _server_at(self, url: str, key: str) -> Server:
        return Server(url, key)

    def _all_duties(self) -> list[Duty]:
        return [duty for duties in list(self._duties.values()) for duty in duties]

    def _start(self) -> None:
        self._attending, self._wake = threading.Lock(), threading.Event()
        self.courier = Courier(self._variables if self._interval else None, self.backlog.claimant)
        self._errands = SimpleQueue[tuple[Callable[[], bool], Future[bool]] | None]()
        # Started now, because Python refuses to start a thread while it exits.
        threading.Thread(target=self._run_errands, daemon=True).start()
        if self._interval:
            threading.Thread(target=self._run, args=[self._interval], daemon=True).start()
            threading.Thread(target=self._keep_watch, args=[self._interval], daemon=True).start()

    def _keep_watch(self, interval: float) -> None:
        while self in _open:
            self._watch()
            time.sleep(interval)

    def _watch(self) -> None:
        for watch in list(self.watches.values()):
            with suppress(Exception):  # `attend` meets the same trouble, and reports it
                watch()

    def _run(self, interval: float) -> None:
        while self in _open:
            self._wake.clear()
            self.attend()
            self._wake.wait(interval)


def _spool_limit() -> float:
    given = os.environ.get("MEMORYADMIN_SPOOL_MB") or SPOOL_MB
    with suppress(ValueError):
        if 0 < float(given) < math.inf:
            return float(given)
    raise ValueError(f"MEMORYADMIN_SPOOL_MB must be a number above 0, not “{given}”.")


def _at_exit() -> None:
    """One time limit for all connections. What is not done by then is left to the courier."""
    until = time.monotonic() + EXIT_SECONDS
    for connection in open_connections():
        if connection._leave(until):
            connection.courier.dismiss()


def _restart_in_child() -> None:
    """A fork copies no threads, and sockets must not be shared with the parent."""
    for connection in _open:
        connection.server.connect()
        connection._exporter.forget_parent()
        connection.courier.let_go()
        connection._start()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restart_in_child)


def open_connections() -> list[Connection]:
    return list(_open)


def address_and_key() -> tuple[str, str]:
    url, key = os.environ.get("MEMORYADMIN_URL"), os.environ.get("MEMORYADMIN_KEY")
    if not (url and key):
        raise RuntimeError(
            "Set MEMORYADMIN_URL and MEMORYADMIN_KEY. `memoryadmin serve` prints both."
        )
    return url, key


def default_connection() -> Connection:
    url, key = address_and_key()
    if _defaults.get((url, key)) not in _open:
        _defaults[url, key] = Connection(url, key)
    return _defaults[url, key]

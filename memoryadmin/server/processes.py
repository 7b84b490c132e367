"""The processes of an installation, and the parent that keeps them running."""

import logging
import multiprocessing
import os
import signal
import socket
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.process import BaseProcess
from typing import Any

from celery import beat, current_app
from celery.exceptions import SecurityWarning
from django.db import connections
from gunicorn.app.base import BaseApplication

from memoryadmin.celery import QUEUES, SWEEPS
from memoryadmin.database.wal import checkpoint_forever

logger = logging.getLogger(__name__)

GRACE_SECONDS = 10
WEB_THREADS = 12  # more than one project's batches may take: see `ingest.admission`
WORKER_THREADS = len(SWEEPS)


class _Gunicorn(BaseApplication):  # type: ignore[misc]
    def __init__(self, **options: Any) -> None:
        self._options = options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        from memoryadmin.wsgi import application

        return application


def run_web(listener: socket.socket, workers: int) -> None:
    _Gunicorn(
        bind=f"fd://{os.dup(listener.fileno())}",
        workers=workers,
        threads=WEB_THREADS,
        keepalive=6,  # the SDK keeps an idle connection for 5 s, and must not meet its closing
        preload_app=True,
        graceful_timeout=GRACE_SECONDS // 2,
        loglevel="warning",
        control_socket_disable=True,
    ).run()


def run_grpc(address: str) -> None:
    from memoryadmin.ingest import grpc_server  # gRPC's threads do not survive a fork

    grpc_server.start(address).wait_for_termination()


def run_worker(queues: Sequence[str]) -> None:
    """It has a thread for every sweep, so long ones cannot take them all."""
    threading.Thread(target=checkpoint_forever, daemon=True).start()
    os.environ["CELERY_SKIP_CHECKS"] = "1"  # Django's checks would unshare much memory
    # Celery's warning about root concerns pickled messages, and ours are JSON with only ids.
    warnings.filterwarnings("ignore", category=SecurityWarning)
    options = ["--pool=threads", f"--concurrency={WORKER_THREADS}", "--loglevel=WARNING"]
    alone = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    current_app.start(["--quiet", "worker", f"--queues={','.join(queues)}", *options, *alone])


def run_worker_with_beat() -> None:
    """A process of its own would cost beat 25 MB."""
    threading.Thread(target=run_beat, daemon=True).start()
    run_worker(QUEUES)


def run_beat() -> None:
    try:
        beat.Service(current_app, scheduler_cls=beat.Scheduler).start()
    except Exception:
        logger.exception("Beat failed.")
    os.kill(os.getpid(), signal.SIGTERM)  # the supervisor starts it again


class Supervisor:
    """Children are forked, so they share the parent's loaded code and start in no time."""

    def __init__(self) -> None:
        self._targets: dict[str, Callable[[], None]] = {}
        self._children: dict[str, BaseProcess] = {}
        self.stopping = False
        for signum in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(signum, self._on_signal)

    def start(self, name: str, target: Callable[[], None]) -> None:
        connections.close_all()  # a connection must not be shared across a fork
        child = multiprocessing.get_context("fork").Process(
            target=_child, args=[target, os.getpid()]
        )
        child.start()
        self._targets[name], self._children[name] = target, child

    def watch(self, until: Callable[[], bool] = lambda: False) -> None:
        """Restart whatever dies, until the condition holds or a signal asks us to stop."""
        while not (self.stopping or until()):
            time.sleep(0.1)
            for name, child in list(self._children.items()):
                if not (child.is_alive() or self.stopping):
                    logger.error("The %s ended (code %s), and is restarted.", name, child.exitcode)
                    _kill_group(child)
                    time.sleep(1)
                    self.start(name, self._targets[name])

    def stop(self, name: str | None = None) -> None:
        children = [self._children.pop(n) for n in list(self._children) if name in (None, n)]
        for child in children:
            child.terminate()
        deadline = time.monotonic() + GRACE_SECONDS
        for child in children:
            child.join(max(0, deadline - time.monotonic()))
            _kill_group(child)

    def _on_signal(self, *_: object) -> None:
        self.stopping = True


def _kill_group(child: BaseProcess) -> None:
    if child.pid:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)


def _child(target: Callable[[], None], parent: int) -> None:
    # In a group of its own, Ctrl-C reaches only the parent, which stops things in order.
    os.setsid()
    for signum in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(signum, signal.SIG_DFL)
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    target()


def _end_with(parent: int) -> None:
    """A parent that is killed outright must not leave orphans holding the port."""
    while os.getppid() == parent:
        time.sleep(0.05)
    os.killpg(0, signal.SIGKILL)

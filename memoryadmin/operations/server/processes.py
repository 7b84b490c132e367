"""The processes of an installation."""

import logging
import os
import signal
import socket
import threading
import time
import warnings
from collections.abc import Sequence
from typing import Any

from celery import beat, current_app
from celery.apps.worker import Worker
from celery.concurrency.thread import TaskPool
from celery.exceptions import SecurityWarning
from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection
from gunicorn.app.base import BaseApplication

from memoryadmin.accounts.journal import files
from memoryadmin.celery import QUEUES, SWEEPS
from memoryadmin.database.sweep_task import probes
from memoryadmin.database.wal import checkpoint_forever
from memoryadmin.findings.quality.queue import check_forever
from memoryadmin.operations.server.supervisor import GRACE_SECONDS

logger = logging.getLogger(__name__)

WEB_THREADS = 12  # more than one project's batches may take: see `traces.concurrency_limit`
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


class Scheduler(beat.Scheduler):
    def apply_entry(self, entry: beat.ScheduleEntry, producer: Any = None) -> None:
        """A task costs a message and a new connection, and asking for its work next to nothing."""
        try:
            if entry.task in probes and not probes[entry.task]():
                return
        except DatabaseError:
            connection.close()  # the task will meet the fault too, and report it
        super().apply_entry(entry, producer)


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
    from memoryadmin.traces import grpc_server  # gRPC's threads do not survive a fork

    grpc_server.start(address).wait_for_termination()


def run_journal_check() -> None:
    """A sweep runs on one worker, and says nothing of the other machines' directories."""
    while True:
        try:
            files.tend()
        except DatabaseError:
            connection.close()  # the other processes report an outage
        time.sleep(settings.SWEEP_SECONDS)


def run_worker(queues: Sequence[str], *, checks: bool = True) -> None:
    """It has a thread for every sweep, so long ones cannot take them all."""
    threading.Thread(target=checkpoint_forever, daemon=True).start()
    if checks and "bulk" in queues:
        threading.Thread(target=check_forever, daemon=True).start()
    os.environ["CELERY_SKIP_CHECKS"] = "1"  # Django's checks would unshare much memory
    # Celery's warning about root concerns pickled messages, and ours are JSON with only ids.
    warnings.filterwarnings("ignore", category=SecurityWarning)
    # Not through Celery's command line, whose imports would cost each worker 15 MB.
    worker = Worker(
        app=current_app._get_current_object(),  # type: ignore[attr-defined]
        queues=queues,
        pool_cls=TaskPool,
        concurrency=WORKER_THREADS,
        loglevel="WARNING",
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    worker.start()


def run_worker_with_beat() -> None:
    """A process of its own would cost beat 25 MB."""
    threading.Thread(target=run_beat, daemon=True).start()
    run_worker(QUEUES)


def run_beat() -> None:
    try:
        beat.Service(current_app, scheduler_cls=Scheduler).start()
    except Exception:
        logger.exception("Beat failed.")
    os.kill(os.getpid(), signal.SIGTERM)  # the supervisor starts it again

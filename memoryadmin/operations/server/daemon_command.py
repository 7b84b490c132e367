"""What the commands that keep running have in common."""

import ctypes
import gc
import os
import sys
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module
from tempfile import TemporaryDirectory
from typing import Any

from celery import current_app
from django.conf import settings
from django.core.management import BaseCommand, CommandError
from django.urls import get_resolver

from memoryadmin.operations.server import processes, sockets
from memoryadmin.operations.server.model_setup import prepare_model
from memoryadmin.operations.server.schema import migrate
from memoryadmin.operations.server.supervisor import Supervisor

GRPC_PORT = 4317
PRELOADED = (
    "memoryadmin.wsgi",
    "celery.app.amqp",
    "celery.worker.consumer",
    "celery.worker.strategy",
)
M_ARENA_MAX = -8  # glibc's


class RunningCommand(BaseCommand):
    requires_system_checks = []

    def say(self, text: str) -> None:
        self.stdout.write(text)
        self.stdout.flush()

    def prepare(self) -> None:
        migrate()
        prepare_model(self.say)

    @contextmanager
    def supervising(self) -> Iterator[Supervisor]:
        # Loaded before the forks and hidden from the collector, the code stays shared among them.
        get_resolver().check()
        current_app.loader.init_worker()
        current_app.finalize()
        for module in PRELOADED:
            import_module(module)
        gc.freeze()
        gc.set_threshold(50_000)  # a batch makes many objects, and next to no cycles
        sys.setswitchinterval(0.0005)  # or a gate call waits 5 ms behind ingest at every query
        if tune_malloc := getattr(ctypes.CDLL(None), "mallopt", None):
            tune_malloc(M_ARENA_MAX, 1)  # or each thread keeps the most that it ever needed
        supervisor = Supervisor()
        try:
            yield supervisor
        finally:
            supervisor.stop()


class WebCommand(RunningCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
        parser.add_argument("--port", type=int, default=8000, help="default: %(default)s")
        parser.add_argument("--grpc-port", type=int, help=f"default: {GRPC_PORT}, if it is free")
        parser.add_argument("--workers", type=int, default=2, help="web processes (default: 2)")

    def execute(self, *args: Any, **options: Any) -> str | None:
        """The processes add up their metrics in files, which must be named before any import."""
        with ExitStack() as stack:
            if settings.METRICS_TOKEN:
                os.environ["PROMETHEUS_MULTIPROC_DIR"] = stack.enter_context(TemporaryDirectory())
            return super().execute(*args, **options)

    def listen(self, host: str, port: int, grpc_port: int | None) -> None:
        self._listener = sockets.listen(host, port, "--port")
        self.grpc_port = self._free_grpc_port(host, grpc_port)
        self.host, self.port = (
            sockets.reachable_host(self._listener),
            self._listener.getsockname()[1],
        )
        self.url = f"http://{self.host}:{self.port}"
        sockets.allow_hosts(self._listener)

    def start_web(self, supervisor: Supervisor, workers: int) -> None:
        """Returns once it answers."""
        supervisor.start("web server", partial(processes.run_web, self._listener, max(1, workers)))
        if self.grpc_port:
            address = f"{sockets.bracketed(self._listener.getsockname()[0])}:{self.grpc_port}"
            supervisor.start("gRPC receiver", partial(processes.run_grpc, address))
            supervisor.watch(until=partial(sockets.is_listening, self.host, self.grpc_port))
        supervisor.watch(until=partial(sockets.is_healthy, self.host, self.port))

    def _free_grpc_port(self, host: str, asked: int | None) -> int | None:
        try:
            with sockets.listen(
                host, GRPC_PORT if asked is None else asked, "--grpc-port"
            ) as probe:
                return int(probe.getsockname()[1])
        except CommandError:
            if asked is not None:
                raise
            self.say(f"Port {GRPC_PORT} is taken, so gRPC is off. Choose one with --grpc-port.")
            return None

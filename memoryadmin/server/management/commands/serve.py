import gc
import sys
import time
from argparse import ArgumentParser
from functools import partial
from textwrap import indent
from typing import Any

from celery import current_app
from django.conf import settings
from django.core.management import BaseCommand, CommandError
from django.urls import get_resolver

from memoryadmin.accounts.actions import ensure_project
from memoryadmin.accounts.connecting import agent_environment, as_shell
from memoryadmin.accounts.sign_in import installation_owner, mint_sign_in_path
from memoryadmin.core.links import remember_url
from memoryadmin.server import processes
from memoryadmin.server.demo_process import DemoAgent, demo_project
from memoryadmin.server.model_setup import prepare_model
from memoryadmin.server.onboarding import starter_key
from memoryadmin.server.schema import migrate
from memoryadmin.server.sockets import (
    allow_hosts,
    bracketed,
    is_healthy,
    is_listening,
    listen,
    reachable_host,
)

DEMO_PATIENCE_SECONDS = 90
GRPC_PORT = 4317


class Command(BaseCommand):
    help = "Migrate, then run the web server, a Celery worker and beat until stopped."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
        parser.add_argument("--port", type=int, default=8000, help="default: %(default)s")
        parser.add_argument("--grpc-port", type=int, help=f"default: {GRPC_PORT}, if it is free")
        parser.add_argument("--workers", type=int, default=2, help="web processes (default: 2)")
        parser.add_argument("--demo", action="store_true", help="also run the demo agent")

    def handle(
        self, *, host: str, port: int, grpc_port: int | None, workers: int, demo: bool, **_: Any
    ) -> None:
        listener = listen(host, port, "--port")
        grpc_port = self._free_grpc_port(host, grpc_port)
        grpc_address = f"{bracketed(listener.getsockname()[0])}:{grpc_port}"
        host, port = reachable_host(listener), listener.getsockname()[1]
        allow_hosts(listener)
        local_url = f"http://{host}:{port}"
        migrate()
        prepare_model(self._say)
        agent = DemoAgent(demo_project(), local_url) if demo else None
        remember_url(local_url)
        banner = _banner(
            settings.PUBLIC_URL or local_url, f"{host}:{grpc_port}" if grpc_port else ""
        )

        # Loaded before the forks and hidden from the collector, the code stays shared among them.
        get_resolver().check()
        current_app.loader.import_default_modules()
        gc.freeze()
        gc.set_threshold(50_000)  # a batch makes many objects, and next to no cycles
        sys.setswitchinterval(0.0005)  # or a gate call waits 5 ms behind ingest at every query
        supervisor = processes.Supervisor()
        try:
            supervisor.start("web server", partial(processes.run_web, listener, max(1, workers)))
            supervisor.start("worker", processes.run_worker)
            if grpc_port:
                supervisor.start("gRPC receiver", partial(processes.run_grpc, grpc_address))
                supervisor.watch(until=partial(is_listening, host, grpc_port))
            supervisor.watch(until=partial(is_healthy, host, port))
            if agent and agent.key and not supervisor.stopping:
                self._start_demo(supervisor, agent)
            if not supervisor.stopping:
                self._say(banner)
            supervisor.watch()
        finally:
            supervisor.stop("demo agent")
            supervisor.stop()

    def _free_grpc_port(self, host: str, asked: int | None) -> int | None:
        try:
            with listen(host, GRPC_PORT if asked is None else asked, "--grpc-port") as probe:
                return int(probe.getsockname()[1])
        except CommandError:
            if asked is not None:
                raise
            self._say(f"Port {GRPC_PORT} is taken, so gRPC is off. Choose one with --grpc-port.")
            return None

    def _start_demo(self, supervisor: processes.Supervisor, agent: DemoAgent) -> None:
        supervisor.start("demo agent", agent.run)
        if not agent.has_played_history():
            self._say("The demo agent is playing six weeks of history (first start only)...")
            deadline = time.monotonic() + DEMO_PATIENCE_SECONDS
            supervisor.watch(lambda: agent.has_played_history() or time.monotonic() > deadline)

    def _say(self, text: str) -> None:
        self.stdout.write(text)
        self.stdout.flush()


def _banner(url: str, grpc: str) -> str:
    key = starter_key(ensure_project("Default"))
    environment = as_shell(agent_environment(url, key or "YOUR_KEY"))
    return (
        f"\nmemoryadmin is ready at {url}\n\n"
        f"Sign in (the link works once):\n  {url}{mint_sign_in_path(installation_owner())}\n\n"
        f"Send your agent's traces to the project “Default”:\n{indent(environment, '  ')}\n\n"
        + (f"OTLP over gRPC is at http://{grpc}, with the same key.\n" if grpc else "")
        + f"Data is in {settings.HOME}. Ctrl-C stops everything."
    )

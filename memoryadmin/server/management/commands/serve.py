import errno
import gc
import ipaddress
import socket
import time
from argparse import ArgumentParser
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from textwrap import indent
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError
from django.urls import get_resolver

from memoryadmin.accounts.actions import ensure_project
from memoryadmin.accounts.connecting import agent_environment, as_shell
from memoryadmin.accounts.sign_in import installation_owner, mint_sign_in_path
from memoryadmin.server import processes
from memoryadmin.server.demo_process import DemoAgent, demo_project
from memoryadmin.server.onboarding import starter_key
from memoryadmin.server.schema import migrate

DEMO_PATIENCE_SECONDS = 90


class Command(BaseCommand):
    help = "Migrate, then run the web server, a Celery worker and beat until stopped."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
        parser.add_argument("--port", type=int, default=8000, help="default: %(default)s")
        parser.add_argument("--workers", type=int, default=2, help="web processes (default: 2)")
        parser.add_argument("--demo", action="store_true", help="also run the demo agent")

    def handle(self, *, host: str, port: int, workers: int, demo: bool, **_: Any) -> None:
        listener = _listen(host, port)
        host, port = _reachable_host(listener), listener.getsockname()[1]
        local_url = f"http://{host}:{port}"
        migrate()
        agent = DemoAgent(demo_project(), local_url) if demo else None
        banner = _banner(settings.PUBLIC_URL or local_url)

        # Loaded before the forks and hidden from the collector, the code stays shared among them.
        get_resolver().check()
        gc.freeze()
        supervisor = processes.Supervisor()
        try:
            supervisor.start("web server", partial(processes.run_web, listener, max(1, workers)))
            supervisor.start("worker", processes.run_worker)
            supervisor.start("scheduler", processes.run_beat)
            supervisor.watch(until=partial(_is_healthy, host, port))
            if agent and agent.key and not supervisor.stopping:
                self._start_demo(supervisor, agent)
            if not supervisor.stopping:
                self._say(banner)
            supervisor.watch()
        finally:
            supervisor.stop("demo agent")
            supervisor.stop()

    def _start_demo(self, supervisor: processes.Supervisor, agent: DemoAgent) -> None:
        supervisor.start("demo agent", agent.run)
        if not agent.has_played_history():
            self._say("The demo agent is playing six weeks of history (first start only)...")
            deadline = time.monotonic() + DEMO_PATIENCE_SECONDS
            supervisor.watch(lambda: agent.has_played_history() or time.monotonic() > deadline)

    def _say(self, text: str) -> None:
        self.stdout.write(text)
        self.stdout.flush()


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise CommandError(
                f"Port {port} is already in use. Stop what holds it, or choose another: "
                f'--port {port + 1}, or make run ARGS="--port {port + 1}".'
            ) from None
        raise CommandError(f"Cannot listen on {host}:{port}: {error}") from None
    if not ipaddress.ip_address(listener.getsockname()[0]).is_loopback and not settings.PUBLIC_URL:
        settings.ALLOWED_HOSTS.append("*")  # we cannot know by which names others reach us
    settings.ALLOWED_HOSTS.append(_reachable_host(listener))
    return listener


def _reachable_host(listener: socket.socket) -> str:
    address = ipaddress.ip_address(listener.getsockname()[0])
    if address.version == 6:
        return "[::1]" if address.is_unspecified else f"[{address}]"
    return "127.0.0.1" if address.is_unspecified else str(address)


def _is_healthy(host: str, port: int) -> bool:
    try:
        with closing(HTTPConnection(f"{host}:{port}", timeout=1)) as connection:
            connection.request("GET", "/healthz")
            return connection.getresponse().status == 200
    except OSError:
        return False


def _banner(url: str) -> str:
    key = starter_key(ensure_project("Default"))
    environment = as_shell(agent_environment(url, key or "YOUR_KEY"))
    return (
        f"\nmemoryadmin is ready at {url}\n\n"
        f"Sign in (the link works once):\n  {url}{mint_sign_in_path(installation_owner())}\n\n"
        f"Send your agent's traces to the project “Default”:\n{indent(environment, '  ')}\n\n"
        f"Data is in {settings.HOME}. Ctrl-C stops everything."
    )

import os
import time
from argparse import ArgumentParser
from functools import partial
from textwrap import indent
from typing import Any

from django.conf import settings

from memoryadmin.accounts.actions import ensure_project
from memoryadmin.accounts.agent_environment import agent_environment, as_shell
from memoryadmin.accounts.sign_in import installation_owner, mint_sign_in_path
from memoryadmin.core.links import remember_url
from memoryadmin.operations.server import processes
from memoryadmin.operations.server.daemon_command import WebCommand
from memoryadmin.operations.server.demo_process import DemoAgent, demo_project
from memoryadmin.operations.server.onboarding import starter_key
from memoryadmin.operations.server.supervisor import Supervisor

DEMO_PATIENCE_SECONDS = 90


class Command(WebCommand):
    help = "Migrate, then run the web server, Celery workers and beat until stopped."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--demo", action="store_true", help="also run the demo agent")

    def handle(
        self, *, host: str, port: int, grpc_port: int | None, workers: int, demo: bool, **_: Any
    ) -> None:
        self.listen(host, port, grpc_port)
        self.prepare()
        agent = DemoAgent(demo_project(), self.url) if demo else None
        remember_url(self.url)
        grpc = f"{self.host}:{self.grpc_port}" if self.grpc_port else ""
        banner = _banner(settings.PUBLIC_URL or self.url, grpc)
        with self.supervising() as supervisor:
            supervisor.start("worker", processes.run_worker_with_beat)
            if (os.cpu_count() or 1) > 1:
                second = partial(processes.run_worker, ["bulk"], checks=False)
                supervisor.start("second worker", second)
            self.start_web(supervisor, workers)
            if agent and agent.key and not supervisor.stopping:
                self._start_demo(supervisor, agent)
            if not supervisor.stopping:
                self.say(banner)
            supervisor.watch()
            supervisor.stop("demo agent")  # first, so that it can still send what it has

    def _start_demo(self, supervisor: Supervisor, agent: DemoAgent) -> None:
        supervisor.start("demo agent", agent.run)
        if not agent.has_played_history():
            self.say("The demo agent is playing six weeks of history (first start only)...")
            deadline = time.monotonic() + DEMO_PATIENCE_SECONDS
            supervisor.watch(lambda: agent.has_played_history() or time.monotonic() > deadline)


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

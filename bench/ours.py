"""`memoryadmin serve`, as it comes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from bench.memory import Peak, watching
from bench.workload import HEADERS
from tests.running import RunningServer


@dataclass
class Memoryadmin:
    exporter: httpx.Client
    api: httpx.Client

    def send(self, body: bytes) -> None:
        self.exporter.post("/v1/traces", content=body, headers=HEADERS).raise_for_status()

    def queryable(self) -> int:
        return self._status("spans")

    def backlog(self) -> int:
        return self._status("backlog")

    def _status(self, field: str) -> int:
        return int(self.api.get("/api/v1/status").raise_for_status().json()[field])


@contextmanager
def start(directory: Path, peak: Peak) -> Iterator[Memoryadmin]:
    with RunningServer(directory / "home") as server:
        admin_key = server.key("admin")
        server.start()
        with (
            server.client(server.printed["MEMORYADMIN_KEY"]) as exporter,
            server.client(admin_key) as api,
            watching(server.process.pid, peak),
        ):
            yield Memoryadmin(exporter, api)

"""MLflow's tracing server on SQLite."""

import os
import signal
import socket
import sqlite3
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

from bench.memory import Peak, watching
from bench.timing import wait_until
from bench.workload import HEADERS

_SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
    "AWS_EC2_METADATA_DISABLED": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",  # or it downloads the prices of models
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # its job runners would only slow it
}


@dataclass
class MLflow:
    client: httpx.Client
    database: Path

    def send(self, body: bytes) -> None:
        headers = HEADERS | {"x-mlflow-experiment-id": "0"}
        self.client.post("/v1/traces", content=body, headers=headers).raise_for_status()

    def queryable(self) -> int:
        """From its database, since paging through its API would add to its time."""
        with closing(sqlite3.connect(self.database)) as database:
            return int(database.execute("SELECT count(*) FROM spans").fetchone()[0])

    def backlog(self) -> int:
        return 0


def version(program: str) -> str:
    command = [program, "--version"]
    return subprocess.check_output(command, env=os.environ | _SETTINGS, text=True).split()[-1]


@contextmanager
def start(directory: Path, program: str, peak: Peak) -> Iterator[MLflow]:
    port, database, log = _free_port(), directory / "mlflow.db", directory / "mlflow.log"
    options = {
        "backend-store-uri": f"sqlite:///{database}",
        "host": "127.0.0.1",
        "port": port,
        "workers": 1,  # one sender keeps only one busy
    }
    with log.open("w") as output:
        process = subprocess.Popen(
            [program, "server", *(f"--{name}={value}" for name, value in options.items())],
            env=os.environ | _SETTINGS,
            cwd=directory,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=600) as client:
            wait_until(lambda: process.poll() is not None or _is_healthy(client), pause=0.25)
            if process.poll() is not None:
                raise RuntimeError(f"MLflow did not start:\n{log.read_text()}")
            with watching(process.pid, peak):
                yield MLflow(client, database)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def _is_healthy(client: httpx.Client) -> bool:
    try:
        return client.get("/health").is_success
    except httpx.TransportError:
        return False

"""`make bench-mcp`: what the MCP proxy adds to a call that is not a memory write."""

import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tests.running import RunningServer
from tests.systems.mcp_kit import graph_program

ROUNDS, WARM_UP, RECORDS, PAUSE_SECONDS, TARGET_MS = 1000, 50, 10, 0.005, 2
CALLS: dict[str, tuple[str, dict[str, Any]]] = {
    "ping": ("ping", {}),
    "resources/read": ("resources/read", {"uri": "memory://knowledge-graph"}),
    "tools/list": ("tools/list", {}),
    f"search, {RECORDS} results": (
        "tools/call",
        {"name": "search_nodes", "arguments": {"query": "tea"}},
    ),
}


class Peer:
    """A bare client, so that none of a client library's time is in either figure."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin
        assert process.stdout
        self._pid, self._in, self._out, self._number = process.pid, process.stdin, process.stdout, 0

    def send(self, **message: Any) -> None:
        self._in.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self._in.flush()

    def milliseconds(self, method: str, params: dict[str, Any]) -> float:
        self._number += 1
        began = time.perf_counter()
        self.send(id=self._number, method=method, params=params)
        line = self._out.readline()
        took = (time.perf_counter() - began) * 1000
        assert not json.loads(line)["result"].get("isError"), line
        time.sleep(PAUSE_SECONDS)
        return took

    def cpu_milliseconds(self) -> float:
        """Of all its threads, and not of the server that it started. Linux only."""
        fields = Path(f"/proc/{self._pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) * 1000 / os.sysconf("SC_CLK_TCK")


@contextmanager
def _started(command: list[str], variables: dict[str, str]) -> Iterator[Peer]:
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=os.environ | variables) as process:
        peer, us = Peer(process), {"name": "bench", "version": "1"}
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": us}
        peer.milliseconds("initialize", hello)
        peer.send(method="notifications/initialized")
        yield peer


def _compare(name: str, bare: Peer, proxy: Peer) -> float:
    """In turns, so that both meet the same load. Returns what is added at the median."""
    for peer in (bare, proxy) * WARM_UP:
        peer.milliseconds(*CALLS[name])
    began = proxy.cpu_milliseconds()
    pairs = [[peer.milliseconds(*CALLS[name]) for peer in (bare, proxy)] for _ in range(ROUNDS)]
    cpu = (proxy.cpu_milliseconds() - began) / ROUNDS
    before, after = (statistics.quantiles(times, n=100) for times in zip(*pairs, strict=True))
    p10, median, p95 = (after[cut] - before[cut] for cut in (9, 49, 94))
    print(f"{name}: {median:+.2f} ms (p10 {p10:+.2f}, p95 {p95:+.2f}), {cpu:.2f} ms of CPU")
    return median


def main() -> int:
    for name in ("DATABASE_URL", "CELERY_BROKER_URL"):
        os.environ.pop(name, None)
    facts = [f"Likes tea number {number}, without any sugar" for number in range(RECORDS)]
    ann = {"type": "entity", "name": "ann", "entityType": "person", "observations": facts}
    proxy = [sys.executable, "-m", "memoryadmin_sdk", "mcp", "--name", "bench", "--user", "ann"]
    with tempfile.TemporaryDirectory() as home, RunningServer(Path(home, "home")) as server:
        (graph := Path(home, "graph.jsonl")).write_text(json.dumps(ann))
        variables = {
            "MEMORYADMIN_KEY": server.start().printed["MEMORYADMIN_KEY"],
            "MEMORYADMIN_URL": server.url,
            "MEMORYADMIN_SPOOL": str(Path(home, "spool")),
            "MEMORY_FILE_PATH": str(graph),
        }
        with (
            _started([graph_program()], variables) as bare,
            _started([*proxy, "--", graph_program()], variables) as governed,
        ):
            worst = max(_compare(name, bare, governed) for name in CALLS)
    print(f"The target is under {TARGET_MS} ms at the median.")
    print("A search's CPU time includes reporting it, after the client has its result.")
    return int(worst >= TARGET_MS)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    sys.exit(main())

"""`make bench-forget`: erasure and expiry on a full ledger. It fails if a limit is missed."""

import argparse
import math
import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx

from bench import governed, workload
from bench.processes import exit_on_signals, megabytes
from bench.server import Server
from bench.timing import settle, wait_until
from bench.traffic import Traffic, meanwhile
from tests.running import RunningServer

TOGETHER, BYSTANDERS = 50, 10
ONE_SECONDS, TOGETHER_SECONDS, EXPIRY_SECONDS = 60, 120, 300
MAX_GROWTH = 0.25  # what counts as flat memory

_USERS = [f"user-{number}" for number in range(1 + TOGETHER + BYSTANDERS)]
_STRETCH = 10 * workload.SPANS_A_REQUEST


@dataclass
class Bench:
    server: RunningServer
    api: httpx.Client
    files: governed.Files
    missed: int = 0

    def report(self, name: str, figure: str, limit: str, is_met: bool) -> None:
        self.missed += not is_met
        print(f"  {name:<24}{figure:<58}{limit:<20}{'ok' if is_met else 'MISSED'}", flush=True)

    def get(self, route: str, **query: Any) -> Any:
        return self.api.get(f"/api/v1/{route}", params=query).raise_for_status().json()

    def post(self, route: str, **body: Any) -> Any:
        answer = self.api.post(f"/api/v1/{route}", json=body).raise_for_status()
        return answer.json() if answer.content else None

    def rows(self, route: str, **query: Any) -> Iterator[dict[str, Any]]:
        page = self.get(route, limit=1000, **query)
        yield from page["results"]
        while page["next"]:
            page = self.api.get(page["next"]).raise_for_status().json()
            yield from page["results"]

    def holdings(self, user: str) -> list[int]:
        """How much of theirs is in the ledger, the store and the checkpointer."""
        return [
            len(list(self.rows("memories", subject=user))),
            len(list(self.rows("traces", user=user))),
            self.files.records_of(user),
            self.files.checkpoints_of(user),
        ]


def _stretch(bounds: tuple[int, int]) -> list[bytes]:
    return list(workload.requests(*bounds))


def _fill(ours: Server, files: governed.Files, spans: int, memories: int) -> None:
    stretches = [(min(_STRETCH, spans - start), start) for start in range(0, spans, _STRETCH)]
    # Making the spans takes about as long as storing them, so another process does it.
    with multiprocessing.get_context("fork").Pool(1) as pool:
        made = pool.imap(_stretch, stretches)
        for body in governed.old_memories(files, memories):
            ours.send(body)
        for bodies in made:
            for body in bodies:
                ours.send(body)


def _erase(bench: Bench, users: Sequence[str], limit: int) -> None:
    if not all(all(bench.holdings(user)) for user in users):
        sys.exit("Someone who is to be erased lacks data in the ledger, store or checkpointer.")
    requests: list[dict[str, Any]] = []

    def is_done() -> bool:
        requests[:] = [row for row in bench.rows("privacy-requests") if row["id"] in opened]
        # The workload's own store is only observed, so someone must say that it was erased.
        for task in (task for request in requests for task in request["waiting_for"]):
            if task["copy"] is None:
                bench.post(f"commands/{task['id']}/attest")
        return all(request["state"] == "completed" for request in requests)

    with meanwhile(bench.server, f"visitor-{len(users)}") as traffic:
        began = time.perf_counter()
        opened = {bench.post("privacy-requests", type="deletion", subject=u)["id"] for u in users}
        wait_until(is_done, pause=1)
        seconds = time.perf_counter() - began

    receipts = [request["receipt"] for request in requests]
    spans = sum(receipt["ledger"]["spans"] for receipt in receipts)
    verified = sum(
        {place["store"] for place in receipt["places"] if place["result"] == "verified"}
        == {governed.STORE, governed.CHECKPOINTER}
        for receipt in receipts
    )
    left = sum(sum(bench.holdings(user)) for user in users)
    bench.report("Completed", f"{seconds:.1f} s, {spans:,} spans", f"{limit} s", seconds <= limit)
    bench.report("Verified in both stores", f"{verified}", "all", verified == len(users))
    bench.report("Left of theirs", f"{left:,}", "none", not left)
    _report_traffic(bench, traffic)


def _report_traffic(bench: Bench, traffic: Traffic) -> None:
    # A span is recorded a moment after it is acknowledged.
    settle(Server(bench.api, bench.api))
    stored = sum(trace["span_count"] for trace in bench.rows("traces", user=traffic.user))
    figure = f"{stored:,} of {traffic.spans:,} spans stored"
    bench.report("Stock exporter", figure, "all", stored == traffic.spans)
    times = sorted(seconds * 1000 for seconds in traffic.latencies)
    p95 = times[math.ceil(len(times) * 0.95) - 1]
    figure = f"{len(times):,} calls, {traffic.failures} failed, p95 {p95:,.0f} ms"
    figure += f", slowest {times[-1]:,.0f} ms"
    bench.report("Gate", figure, "none fails", not traffic.failures)


def _expire(bench: Bench, memories: int, executor: int) -> None:
    if bench.files.records_of("customer-*") != memories:
        sys.exit("The store lacks some of the memories that are to expire.")
    processes = {"Server": bench.server.process.pid, "Executor": executor}
    samples: list[tuple[int, list[float]]] = []

    def sample(confirmed: int) -> None:
        samples.append((confirmed, [megabytes(pid) for pid in processes.values()]))

    def is_done() -> bool:
        run.update(bench.get(f"retention-runs/{run['id']}"))
        if run["state"] == "stopped":
            bench.post(f"retention-runs/{run['id']}/confirm")
        sample(run["result"]["confirmed"])
        return bool(run["state"] == "ordered" and not run["result"]["waiting"])

    sample(0)
    began = time.perf_counter()
    bench.post("retention-rules", limit="age", amount=governed.DAYS_OLD - 10, store=governed.STORE)
    wait_until(lambda: bool(list(bench.rows("retention-runs"))), pause=0.2)
    [run] = bench.rows("retention-runs")
    wait_until(is_done, pause=1)
    seconds = time.perf_counter() - began

    confirmed, left = run["result"]["confirmed"], bench.files.records_of("customer-*")
    figure = f"{seconds:.1f} s, {confirmed / seconds:,.0f} a second"
    bench.report("Completed", figure, f"{EXPIRY_SECONDS} s", seconds <= EXPIRY_SECONDS)
    bench.report("Confirmed by the store", f"{confirmed:,}", "all", confirmed == memories)
    bench.report("Left in the store", f"{left:,}", "none", not left)
    halfway = min(samples, key=lambda each: abs(each[0] - memories / 2))
    for column, name in enumerate(processes):
        start, middle, end = (sizes[column] for _, sizes in (samples[0], halfway, samples[-1]))
        peak = max(sizes[column] for _, sizes in samples)
        figure = f"start {start:.0f}, middle {middle:.0f}, end {end:.0f}, peak {peak:.0f} MB"
        is_flat = peak <= start * (1 + MAX_GROWTH)
        bench.report(f"{name}'s memory", figure, f"start + {MAX_GROWTH:.0%}", is_flat)


def _measure(bench: Bench, memories: int, executor: int) -> None:
    one, together, bystanders = _USERS[:1], _USERS[1:-BYSTANDERS], _USERS[-BYSTANDERS:]
    before = [bench.holdings(user) for user in bystanders]
    print("Erasing one subject")
    _erase(bench, one, ONE_SECONDS)
    print(f"Erasing {TOGETHER} together")
    _erase(bench, together, TOGETHER_SECONDS)
    print(f"Expiring {memories:,} memories")
    _expire(bench, memories, executor)
    print("Afterwards")
    whole = sum(bench.holdings(u) == had for u, had in zip(bystanders, before, strict=True))
    bench.report("Bystanders untouched", f"{whole} of {BYSTANDERS}", "all", whole == BYSTANDERS)


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench-forget", description=__doc__)
    parser.add_argument("--spans", type=int, default=1_000_000, help="stored beforehand")
    parser.add_argument("--memories", type=int, default=100_000, help="that expire")
    options = parser.parse_args()
    if options.spans < len(_USERS) * workload.SPANS_A_TURN or options.memories < 1:
        parser.error(f"It needs {len(_USERS) * workload.SPANS_A_TURN} spans and a memory.")
    for name in ("DATABASE_URL", "CELERY_BROKER_URL"):
        os.environ.pop(name, None)
    os.environ |= {"LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false", "no_proxy": "*"}

    with tempfile.TemporaryDirectory() as home, RunningServer(Path(home, "home")) as server:
        began, files, admin_key = (
            time.perf_counter(),
            governed.Files(Path(home)),
            server.key("admin"),
        )
        key = server.start().printed["MEMORYADMIN_KEY"]
        with server.client(key) as exporter, server.client(admin_key) as api:
            ours, bench = Server(exporter, api), Bench(server, api, files)
            print(f"Storing {options.spans:,} spans and {options.memories:,} memories", flush=True)
            _fill(ours, files, options.spans, options.memories)
            settle(ours)
            with governed.executing(server.url, key, files, _USERS) as executor:
                stored = settle(ours)
                size = (server.home / "memoryadmin.sqlite3").stat().st_size / 1e6
                seconds = time.perf_counter() - began
                print(f"  {stored:,} spans in {size:,.0f} MB, after {seconds:.0f} s")
                _measure(bench, options.memories, executor)
    sys.exit(f"Limits missed: {bench.missed}" if bench.missed else 0)


if __name__ == "__main__":
    exit_on_signals()
    main()

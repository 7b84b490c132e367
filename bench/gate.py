"""`make bench-gate`: the gate's latency, idle and under ingest, and the pace of analysis.

The texts are the evaluation's cases. The made-up words of the ingest workload would skip the model.
"""

import json
import multiprocessing
import os
import random
import statistics
import tempfile
import time
from pathlib import Path

import httpx
import psutil

from bench import workload
from bench.memory import Peak, watching
from bench.timing import wait_until
from tests.running import RunningServer
from tests.spans import Run, request_of

CALLS, CONTEXT_ITEMS, WRITES, INGESTED = 500, 20, 4000, 120_000

_FILE = Path(__file__).parents[1] / "evaluation" / "cases" / "gate.jsonl"
_CASES = [json.loads(line) for line in _FILE.read_text(encoding="utf-8").splitlines()]
_ITEMS = [item for case in _CASES for item in case["context"]]
_chance = random.Random(0)


def _case() -> tuple[str, list[dict[str, str]]]:
    """One in ten deserves review. Each text gets a number of its own, so that no cache helps."""
    [case] = _chance.choices(_CASES, [1 if c["expect"] == "allow" else 0.15 for c in _CASES])

    def numbered(text: str) -> str:
        return f"{text.rstrip('.')} ({_chance.randrange(10**4)})"

    context = [item | {"text": numbered(item["text"])} for item in case["context"]]
    return numbered(case["content"]), context


def question_about(subject: str) -> dict[str, object]:
    content, context = _case()
    return {
        "store": "bench",
        "subject": subject,
        "content": content,
        "context": _chance.sample(_ITEMS, CONTEXT_ITEMS - len(context)) + context,
    }


def _latencies(agent: httpx.Client, calls: int) -> list[float]:
    found = []
    for _ in range(calls):
        question = question_about(f"user-{_chance.randrange(1000)}")
        began = time.perf_counter()
        agent.post("/api/v1/gate", json=question).raise_for_status()
        found.append((time.perf_counter() - began) * 1000)
    return found


def _summary(latencies: list[float]) -> str:
    cuts = statistics.quantiles(latencies, n=100)
    return f"median {cuts[49]:.1f} ms, p95 {cuts[94]:.1f} ms, of {len(latencies)} calls"


def _observed_writes(*, reworded: bool) -> list[bytes]:
    runs = []
    for number in range(WRITES):
        content, context = _case()
        says = " ".join(item["text"] for item in context if item["type"] == "user_message")
        says += "" if reworded else f" {content}"
        run = Run(f"{reworded}-{number % 1000}", says=says, days_ago=1 - number / WRITES)
        for item in context:
            if item["type"] in ("tool_result", "document"):
                run.calls("look_up", {}, item["text"])
        runs.append(run.writes(str(number), content))
    batches = (runs[start : start + 170] for start in range(0, WRITES, 170))
    return [
        request_of([s for r in batch for s in r.spans]).SerializeToString() for batch in batches
    ]


def _send(server: RunningServer, bodies: list[bytes]) -> None:
    with server.client(server.printed["MEMORYADMIN_KEY"]) as exporter:
        for body in bodies:
            exporter.post("/v1/traces", content=body, headers=workload.HEADERS).raise_for_status()


def main() -> None:
    for name in ("DATABASE_URL", "CELERY_BROKER_URL"):
        os.environ.pop(name, None)
    observed = {
        "in the user's words": _observed_writes(reworded=False),
        "reworded": _observed_writes(reworded=True),
    }
    flood, peak = list(workload.requests(INGESTED)), Peak()
    with tempfile.TemporaryDirectory() as home, RunningServer(Path(home, "home")) as server:
        admin_key = server.key("admin")
        server.start()
        agent, api = server.client(server.printed["MEMORYADMIN_KEY"]), server.client(admin_key)
        with agent, api, watching(server.process.pid, peak):
            _latencies(agent, 20)
            print(f"The gate, idle: {_summary(_latencies(agent, CALLS))}")

            # The whole server is kept to one core, and the time includes taking the spans in.
            family = [psutil.Process(pid) for pid in server.descendants()]
            threads, cores = [t.id for p in family for t in p.threads()], os.sched_getaffinity(0)
            for thread in threads:
                os.sched_setaffinity(thread, {min(cores)})
            for name, bodies in observed.items():
                began = time.perf_counter()
                _send(server, bodies)
                wait_until(lambda: not api.get("/api/v1/status").json()["backlog"], pause=0.5)
                print(f"Analysis, {name}: {WRITES / (time.perf_counter() - began):.0f} writes/s")
            for thread in (t.id for process in family for t in process.threads()):
                os.sched_setaffinity(thread, cores)

            sender = multiprocessing.get_context("fork").Process(target=_send, args=[server, flood])
            sender.start()
            busy = []
            while sender.is_alive():
                busy += _latencies(agent, 5)
            print(f"The gate, while ingest runs flat out: {_summary(busy)}")
    print(f"Peak memory: {peak.pss / 1e6:.0f} MB")


if __name__ == "__main__":
    main()

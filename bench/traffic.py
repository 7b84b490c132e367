"""What other agents do meanwhile: a stock exporter sends spans, and a client asks the gate."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

import httpx
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from bench.gate import question_about
from bench.workload import SPANS_A_TURN
from memoryadmin_sdk.server import TIMEOUT
from tests.running import RunningServer

SPANS_A_SECOND = 200
_SECONDS_BETWEEN_QUESTIONS = 0.05


@dataclass
class Traffic:
    user: str
    spans: int = 0
    latencies: list[float] = field(default_factory=list)  # in seconds, of failures too
    failures: int = 0


@contextmanager
def meanwhile(server: RunningServer, user: str) -> Iterator[Traffic]:
    traffic, done = Traffic(user), threading.Event()
    with ThreadPoolExecutor() as pool:
        jobs = [pool.submit(job, server, traffic, done) for job in (_export, _ask)]
        try:
            yield traffic
        finally:
            done.set()
        for job in jobs:
            job.result()


def _export(server: RunningServer, traffic: Traffic, done: threading.Event) -> None:
    """With its default queue, timeout and retries, so it drops what a user's would."""
    headers = {"Authorization": f"Bearer {server.printed['MEMORYADMIN_KEY']}"}
    provider = TracerProvider()
    exporter = OTLPSpanExporter(f"{server.url}/v1/traces", headers=headers)
    provider.add_span_processor(BatchSpanProcessor(exporter))
    tracer = provider.get_tracer("bench")
    while not done.is_set():
        with tracer.start_as_current_span("invoke_agent", attributes={"user.id": traffic.user}):
            for _ in range(SPANS_A_TURN - 1):
                tracer.start_span("chat", attributes={"gen_ai.operation.name": "chat"}).end()
        traffic.spans += SPANS_A_TURN
        done.wait(SPANS_A_TURN / SPANS_A_SECOND)
    provider.shutdown()


def _ask(server: RunningServer, traffic: Traffic, done: threading.Event) -> None:
    """A call fails when the SDK would have given up on it."""
    with server.client(server.printed["MEMORYADMIN_KEY"]) as agent:
        while not done.is_set():
            question, began = question_about(traffic.user), time.perf_counter()
            try:
                agent.post("/api/v1/gate", json=question, timeout=TIMEOUT).raise_for_status()
            except httpx.HTTPError:
                traffic.failures += 1
            traffic.latencies.append(time.perf_counter() - began)
            done.wait(_SECONDS_BETWEEN_QUESTIONS)

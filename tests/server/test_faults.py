"""`kill -9` during ingest, again and again. FAULT_KILLS and FAULT_SEED vary the run."""

import json
import os
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from bench import workload
from tests.running import eventually

pytestmark = pytest.mark.faults

KILLS = int(os.environ.get("FAULT_KILLS", 50))
SEED = int(os.environ.get("FAULT_SEED", 0))
LONGEST_LIFE_SECONDS = 1.5
RETRYABLE = (429, 502, 503, 504)

# The API's span counts are kept apart from the rows, so they could hide a lost or doubled row.
LIST_SPANS = """
from memoryadmin.ledger.models import Span
for trace_id, span_id in Span.objects.values_list("trace__otel_id", "span_id").iterator():
    print(f"{trace_id}/{span_id}")
"""


class Sender:
    """Like an exporter, it sends a batch again until that is acknowledged, and then never."""

    def __init__(self):
        self.batches = workload.requests(10**9)
        self.pending, self.acknowledged = next(self.batches), []

    def send(self, client):
        answer = client.post("/v1/traces", content=self.pending, headers=workload.HEADERS)
        if answer.status_code in RETRYABLE:
            return False
        answer.raise_for_status()
        self.acknowledged.append(self.pending)
        self.pending = next(self.batches)
        return True

    def send_until_killed(self, client, killing):
        try:
            while True:
                self.send(client)
        except httpx.TransportError:
            assert killing.is_set(), "The connection broke before the kill."

    def finish(self, client):
        """Ends on a whole turn, so that every memory has the root that names its user."""
        eventually(lambda: self.send(client))
        while len(self.acknowledged) * workload.SPANS_A_REQUEST % workload.SPANS_A_TURN:
            eventually(lambda: self.send(client))


def told_by(bodies):
    """Span ids, and the writes and reads of each record, counted without the server's code."""
    ids, writes, reads = Counter(), Counter(), Counter()
    for body in bodies:
        request = ExportTraceServiceRequest.FromString(body)
        for span in request.resource_spans[0].scope_spans[0].spans:
            ids[f"{span.trace_id.hex()}/{span.span_id.hex()}"] += 1
            attributes = {pair.key: pair.value.string_value for pair in span.attributes}
            records = json.loads(attributes.get("gen_ai.memory.records", "[]"))
            counter = writes if span.name == "upsert_memory" else reads
            counter.update(record["id"] for record in records)
    return ids, writes, reads


def all_memories(api):
    url = "/api/v1/memories?limit=1000"
    while url:
        page = api.get(url).json()
        yield from page["results"]
        url = page["next"]


def test_repeated_kills_lose_nothing_and_double_nothing(server):
    admin_key, agent_key = server.key("admin"), server.key("agent")
    moments, sender = random.Random(SEED), Sender()
    # Only returning users recall and update, so even a short run starts with some.
    with server.start().client(agent_key) as client:
        while len(sender.acknowledged) < 36:
            eventually(lambda: sender.send(client))

    for _ in range(KILLS):
        killing = threading.Event()
        with server.client(agent_key) as client, ThreadPoolExecutor(1) as pool:
            sending = pool.submit(sender.send_until_killed, client, killing)
            time.sleep(moments.uniform(0, LONGEST_LIFE_SECONDS))
            killing.set()
            server.kill()
            sending.result()
        server.start()

    with server.client(agent_key) as client:
        sender.finish(client)
    with server.client(admin_key) as api:
        eventually(lambda: api.get("/api/v1/status").json()["backlog"] == 0, 1800)
        status, memories = api.get("/api/v1/status").json(), list(all_memories(api))
    listing = server.run("shell", "--no-imports", "--command", LIST_SPANS)
    assert listing.returncode == 0, listing.stderr

    ids, writes, reads = told_by(sender.acknowledged)
    stored = Counter(listing.stdout.split())
    assert not ids - stored, "Acknowledged spans were lost."
    assert not stored - ids, "Spans were doubled."
    assert status["spans"] == ids.total()

    assert reads and max(writes.values()) > 1, "The run had no use or no update to count."
    counts = Counter((m["record_id"], m["version_count"], m["use_count"]) for m in memories)
    assert counts == Counter((record, writes[record], reads[record]) for record in writes)

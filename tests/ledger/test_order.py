"""Any order, repetition or batching of the same spans gives the same ledger."""

import os
import random
from itertools import pairwise

import pytest
from django.db import transaction
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from memoryadmin.traces.encodings import from_json, load_json
from tests.captures import EVERY_CAPTURE, bodies_of, needs_captures
from tests.spans import Run, request_of


def ledger_of(api):
    def in_order(rows, *keys):
        return sorted(rows, key=lambda row: [str(row[key]) for key in keys])

    traces = [api.get(f"traces/{trace['trace_id']}") for trace in api.list("traces")]
    for trace in traces:
        trace["events"] = in_order(trace["events"], "span_id", "op", "content")
    memories = [api.get(f"memories/{m['id']}") for m in api.list("memories")]
    for step in (step for memory in memories for step in memory["history"] if step["promotion"]):
        del step["at"], step["promotion"]  # a write is queued when it arrives, under a random id
    return {
        "memories": in_order(memories, "id"),
        "subjects": sorted((row["tenant"], row["subject"]) for row in api.list("subjects")),
        "stores": sorted(store["name"] for store in api.list("stores")),
        "traces": in_order(traces, "trace_id"),
    }


def one_request_a_span(request):
    """Such requests can be joined into any batch, since protobuf concatenates."""
    return [
        ExportTraceServiceRequest(
            resource_spans=[
                {
                    "resource": group.resource,
                    "scope_spans": [{"scope": scope.scope, "spans": [span]}],
                }
            ]
        ).SerializeToString()
        for group in request.resource_spans
        for scope in group.scope_spans
        for span in scope.spans
    ]


@pytest.fixture
def jumble(exporter, api, worker):
    def ledger_after(batches):
        with transaction.atomic():
            for batch in batches:
                body = b"".join(batch)
                assert (
                    exporter.client.post("/v1/traces", body, "application/x-protobuf").content
                    == b""
                )
                worker.sweeps()
            ledger = ledger_of(api)
            transaction.set_rollback(True)
        return ledger

    def check(spans, seeds):
        expected = ledger_after([spans])
        for seed in seeds:
            chance = random.Random(seed)
            jumbled = spans + chance.sample(spans, len(spans) // 4)
            chance.shuffle(jumbled)
            cuts = sorted(chance.sample(range(1, len(jumbled)), 11))
            batches = [jumbled[start:end] for start, end in pairwise([0, *cuts, len(jumbled)])]
            assert ledger_after(batches) == expected, f"seed {seed}"
        return expected

    return check


@pytest.mark.parametrize("seeds", [[0], pytest.param(range(1, 10), marks=pytest.mark.slow)])
def test_a_story_full_of_holes(jumble, seeds):
    acme = {"memoryadmin.tenant": "acme"}
    wrapped = Run("cy", days_ago=2).calls("manage_memory", {"content": "Runs"}, "created memory r")
    runs = [
        Run("ann", says="I live in Porto", days_ago=5).writes("home", "Lives in Porto"),
        Run("bob", days_ago=4).writes("home", "Lives in Oslo").writes("", "Came without an id"),
        Run("ann", days_ago=3).recalls("home", "Lives in Porto").writes("home", "Lives in Faro"),
        Run("bob", days_ago=2).recalls("home", "Lives in Bergen").deletes("home"),
        Run("bob", days_ago=1).recalls("named", "Came without an id"),
        Run(None, days_ago=2, attributes=acme).writes("home", "Works at Acme", {"user.id": "ann"}),
        Run(None, days_ago=1).writes("home", "Nobody's"),
        wrapped.writes("r", "Runs", parent=wrapped.spans[1]),
    ]
    spans = one_request_a_span(request_of([span for run in runs for span in run.spans]))
    assert len(jumble(spans, seeds)["memories"]) == 6


@pytest.mark.slow
@needs_captures
@pytest.mark.parametrize("name", EVERY_CAPTURE)
def test_a_recorded_run(jumble, name):
    requests = [
        from_json(load_json(body), ExportTraceServiceRequest())
        if body.startswith(b"{")
        else ExportTraceServiceRequest.FromString(body)
        for body in bodies_of(name)
    ]
    spans = [span for request in requests for span in one_request_a_span(request)]
    assert jumble(spans, range(int(os.environ.get("ORDER_SEEDS", 2))))["traces"]

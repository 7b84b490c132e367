"""The runs of `seeds.jsonl`, mutated, as OTLP."""

import json
import time
from contextlib import suppress
from pathlib import Path

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.fuzz.hostile import TEXTS, mutated
from tests.spans import DAY

SEEDS = [*map(json.loads, Path(__file__).with_name("seeds.jsonl").read_text().splitlines())]
MAX_DEPTH = 20  # protobuf refuses much more, so what lies deeper goes as JSON text


def _members(value):
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if isinstance(value, dict):
        yield from value.items()
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _members(item)


_FOUND = _members([[span["attributes"], span["events"]] for run in SEEDS for span in run])
DONORS = list({(name, str(item)[:12]): (name, item) for name, item in _FOUND}.values())


def mutated_run(chance):
    run = [span.copy() for span in chance.choice(SEEDS)]
    for _ in range(chance.choice([1, 2, 3, 6])):
        span, roll = chance.choice(run), chance.random()
        if roll < 0.05:
            span["name"] = chance.choice([*TEXTS, *(other["name"] for other in run)])
        elif roll < 0.1:
            span[chance.choice(["parent", "id"])] = chance.choice(run)["id"]
        elif roll < 0.15:
            span[chance.choice(["start", "end"])] = chance.choice([1, DAY, 2**63 - 1, 2**64 - 1])
        elif roll < 0.17:
            span["failed"] = not span["failed"]
        elif roll < 0.6 and span["events"]:
            events = span["events"] = span["events"].copy()
            name, attributes = events[at := chance.randrange(len(events))]
            events[at] = [name, _mutated_attributes(attributes, chance)]
        else:
            span["attributes"] = _mutated_attributes(span["attributes"], chance)
    return run


def _mutated_attributes(attributes, chance):
    changed = mutated(attributes, chance, DONORS)
    return changed if isinstance(changed, dict) else attributes


def requests_of(run, chance):
    """Its spans and its log records, in a trace of their own."""
    traces, logs, prefix = (
        ExportTraceServiceRequest(),
        ExportLogsServiceRequest(),
        chance.randbytes(8),
    )
    now = time.time_ns() - chance.randrange(DAY // 24, DAY)
    for number, seed in enumerate(run):
        trace_id, scope = prefix + seed["trace"].to_bytes(8), {"name": seed["scope"]}
        start, parent = seed.get("start", now + number * 10**6), seed.get("parent", 0).to_bytes(8)
        if seed["is_log"]:
            records = logs.resource_logs.add().scope_logs.add(scope=scope).log_records
            owner = seed.get("parent", seed["id"]).to_bytes(8)
            for name, attributes in seed["events"]:
                record = records.add(trace_id=trace_id, span_id=owner, event_name=name)
                record.time_unix_nano = start
                _fill(record.attributes, seed["attributes"] | attributes)
            continue
        span = traces.resource_spans.add().scope_spans.add(scope=scope).spans.add()
        span.trace_id, span.span_id, span.parent_span_id = trace_id, seed["id"].to_bytes(8), parent
        span.name, span.status.code = _utf8(seed["name"]), 2 * seed["failed"]
        span.start_time_unix_nano, span.end_time_unix_nano = start, seed.get("end", now + 10**9)
        _fill(span.attributes, seed["attributes"])
        for name, attributes in seed["events"]:
            _fill(span.events.add(name=name, time_unix_nano=start).attributes, attributes)
    return traces, logs


def _fill(pairs, attributes, depth=0):
    for key, value in attributes.items():
        _set(pairs.add(key=_utf8(key)).value, value, depth)


def _set(target, value, depth):
    match value:
        case None:
            pass
        case bool():
            target.bool_value = value
        case int() if -(2**63) <= value < 2**63:
            target.int_value = value
        case float():
            target.double_value = value
        case str():
            target.string_value = _utf8(value)
        case list() if depth < MAX_DEPTH:
            target.array_value.SetInParent()
            for item in value:
                _set(target.array_value.values.add(), item, depth + 1)
        case dict() if depth < MAX_DEPTH:
            target.kvlist_value.SetInParent()
            _fill(target.kvlist_value.values, value, depth + 1)
        case _:
            with suppress(RecursionError):
                target.string_value = json.dumps(value)


def _utf8(text):
    """Protobuf has no lone surrogates, but JSON text within it can spell them."""
    return text.encode(errors="backslashreplace").decode()

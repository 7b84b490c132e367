"""Inputs that receivers tend to get wrong."""

import gzip
import json
import random
import threading
import tracemalloc
import zlib
from datetime import UTC, datetime

import pytest
from django.db import connection

from memoryadmin.traces import receiver
from memoryadmin.traces.bodies import zstd
from memoryadmin.traces.cleanup import MAX_VALUE_CHARACTERS
from memoryadmin.traces.dialects.values import records
from tests.cast import database_text
from tests.spans import Run, as_otlp_json, request_of

PROTOBUF, JSON = "application/x-protobuf", "application/json"
COMPRESSORS = {"gzip": gzip.compress, "deflate": zlib.compress, "zstd": zstd.compress}


def send(key, body, content_type=PROTOBUF, encoding=""):
    headers = {"Content-Encoding": encoding}
    return key.client.generic("POST", "/v1/traces", body, content_type, headers=headers)


def spans_of(api, run):
    return api.get(f"traces/{run.trace_id.hex()}")["spans"]


def test_json_in_any_spelling_and_protobuf_are_the_same_spans(exporter, api):
    run = Run().writes("k", "Likes tea").recalls("k", "Likes tea")
    run.trace_id = bytes.fromhex("abcdef01" * 4)
    for span in run.spans:
        span.trace_id = run.trace_id
    document = as_otlp_json(run.spans)
    for span in document["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        span |= {"traceId": span["traceId"].upper(), "fromTheFuture": {"x": [1]}}
        span["startTimeUnixNano"] = int(span["startTimeUnixNano"])

    assert (
        send(exporter, json.dumps(document), "application/JSON; charset=utf-8").status_code == 200
    )
    first = spans_of(api, run)
    exporter.export(run)

    assert spans_of(api, run) == first
    assert [span["start_ns"] for span in first] == [s.start_time_unix_nano for s in run.spans]
    assert (api.get("status")["spans"], api.memory()["use_count"]) == (3, 1)


@pytest.mark.parametrize("encoding", COMPRESSORS)
def test_each_compression_is_read_and_refused_when_cut_short(exporter, api, encoding):
    body = COMPRESSORS[encoding](
        request_of(Run().writes("k", "Likes tea").spans).SerializeToString()
    )
    assert send(exporter, body[:-5], encoding=encoding).status_code == 400
    assert send(exporter, body, encoding=encoding.upper()).status_code == 200
    assert api.get("status")["spans"] == 2


@pytest.mark.parametrize("encoding", COMPRESSORS)
def test_a_bomb_is_refused_in_bounded_memory(exporter, settings, encoding):
    settings.MAX_OTLP_BYTES = 2**20
    bomb = COMPRESSORS[encoding](b"\0" * 2**26)
    tracemalloc.start()
    response = send(exporter, bomb, encoding=encoding)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (response.status_code, peak < 2**24) == (413, True)


def test_values_nested_thousands_deep_are_refused_in_both_encodings(exporter):
    def field(tag, payload):
        length, size = b"", len(payload)
        while size > 127:
            length, size = length + bytes([size & 127 | 128]), size >> 7
        return bytes([tag << 3 | 2]) + length + bytes([size]) + payload

    value = b""
    for _ in range(3000):
        value = field(5, field(1, value))
    body = field(1, field(2, field(2, field(9, field(2, value)))))
    text = '{"resourceSpans":[{"resource":{"attributes":[{"key":"k","value":%s}]}}]}'

    assert b"nested too deeply" in send(exporter, body).content
    for depth in (200, 3000):
        nested = '{"arrayValue":{"values":[' * depth + "{}" + "]}}" * depth
        assert b"nested too deeply" in send(exporter, text % nested, JSON).content


def test_deep_json_inside_a_string_is_stored_and_still_masked(exporter, api, worker, administrator):
    deep = "[" * 5000 + '"4242 4242 4242 4242"' + "]" * 5000
    run = Run().memory("create_memory", attributes={"gen_ai.memory.records": deep})
    exporter.export(run.calls("save_memory", {}, deep))
    worker.sweeps()

    assert "4242 4242" not in database_text()
    assert api.get("status")["spans"] == 3
    assert "Raw span" in administrator.reads(f"/traces/{run.trace_id.hex()}")


@pytest.mark.parametrize("awkward", ["\0", "\ud83d"], ids=["NUL", "lone surrogate"])
def test_an_unstorable_character_anywhere_costs_nothing(
    exporter, api, worker, administrator, awkward
):
    named = {"gen_ai.conversation.id": "t§", "key§": "v", "memoryadmin.tenant": "§"}
    run = Run("ann§", says="I like§ tea", store="s§", attributes=named).writes("k§", "Likes§ tea")
    run.calls("save_memory", {"content": "Likes§ jazz"}, '{"id": "§"}').calls("t§", {}, "§")
    run.root.name, run.root.status.message = "n§", "m§"
    escaped = json.dumps(awkward)[1:-1]
    text = json.dumps(as_otlp_json(run.spans, service="§"), ensure_ascii=False)
    text = text.replace("\\\\u00a7", "\\" + escaped).replace("§", escaped)

    assert send(exporter, text, JSON).status_code == 200
    worker.sweeps()

    assert {m["content"] for m in api.list("memories")} == {"Likes\ufffd tea", "Likes\ufffd jazz"}
    assert api.get("status") == {"spans": 4, "memories": 2, "backlog": 0, "unchecked": 2}
    assert api.memory(q="tea")["source"]["type"] == "user_message"
    for span in run.spans:
        administrator.opens(f"/traces/{run.trace_id.hex()}", span=span.span_id.hex())
    for page in ("/tools", "/coverage"):
        administrator.opens(page)


def test_a_full_batch_of_embeddings_is_accepted_without_its_vectors(exporter, api):
    chance, run = random.Random(1), Run()
    vector = [chance.uniform(-1, 1) for _ in range(3072)]
    one = run.span("embed", {"as_array": vector, "as_text": json.dumps({"a": "kept", "v": vector})})
    for number in range(510):
        run.spans.append(type(one)())
        run.spans[-1].CopyFrom(one)
        run.spans[-1].span_id = (2**40 + number).to_bytes(8, "big")
    assert one.ByteSize() > 95_000

    exporter.export(run)

    spans = spans_of(api, run)
    assert len(spans) == 512
    assert spans[1]["attributes"] == {"as_array": [], "as_text": '{"a": "kept", "v": []}'}
    assert spans[1]["cuts"] == ["an embedding vector was left out"]
    assert [tally["count"] for tally in api.list("services")[0]["cut"]] == [511]


def test_lists_that_are_not_vectors_stay(exporter, api):
    run, kept = (
        Run(),
        {"ids": list(range(100)), "text": str(list(range(100))), "scores": [0.5] * 10},
    )
    run.span("rank", kept)
    exporter.export(run)
    assert spans_of(api, run)[1]["attributes"] == kept


def test_an_endless_value_is_cut_after_masking_and_marked(exporter, api, administrator):
    run, card = Run(), " 4242 4242 4242 4242 "
    run.span("load", {"page": "x" * (MAX_VALUE_CHARACTERS - 16) + card + "y" * 1000})
    exporter.export(run)

    assert spans_of(api, run)[1]["attributes"]["page"].endswith("characters cut]")
    assert "4242 4242" not in database_text()
    assert "and was cut" in administrator.reads("/coverage")


RECORDS = [{"id": "a1", "content": "Likes tea", "score": 0.25}, {"content": {"size": 42}, "id": 77}]


@pytest.mark.parametrize("length", range(0, len(json.dumps(RECORDS)), 3))
def test_records_cut_anywhere_yield_nothing_that_was_not_sent(length):
    for found, whole in zip(records(json.dumps(RECORDS)[:length]), RECORDS, strict=False):
        assert found.items() <= whole.items()


def test_the_whole_records_before_a_cut_are_kept_and_the_cut_is_counted(exporter, api):
    cut = json.dumps([{"id": "a", "content": "Likes tea"}, {"id": "b", "content": "Likes jazz"}])[
        :-8
    ]
    exporter.export(Run().memory("search_memory", attributes={"gen_ai.memory.records": cut}))

    assert {m["record_id"]: m["content"] for m in api.list("memories")} == {
        "a": "Likes tea",
        "b": "",
    }
    assert "VALUE_LENGTH_LIMIT" in api.list("services")[0]["cut"][0]["label"]


def test_a_clock_that_is_a_day_ahead_does_not_outrank_what_follows(exporter, api):
    exporter.export(Run(days_ago=-1).writes("k", "Lives in Porto").writes("k", "Lives in Faro"))
    assert datetime.fromisoformat(api.memory()["created_at"]) <= datetime.now(UTC)
    assert api.memory()["content"] == "Lives in Faro"

    exporter.export(Run(days_ago=0).deletes("k"))

    assert api.memory()["state"] == "deleted"
    assert "clock was ahead" in api.list("services")[0]["cut"][0]["label"]


def test_the_same_batch_from_several_senders_at_once_is_stored_once(
    transactional_db, exporter, api, worker
):
    runs = [Run(f"u{n}").writes("k", "Likes tea").recalls("k", "Likes tea") for n in range(50)]
    body = request_of([span for run in runs for span in run.spans]).SerializeToString()
    together, statuses = threading.Barrier(3), []

    def sender():
        together.wait()
        statuses.append(send(exporter, body).status_code)
        connection.close()

    senders = [threading.Thread(target=sender) for _ in range(3)]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in senders:
            step(thread)

    assert statuses == [200] * 3
    worker.sweeps()
    assert {(m["use_count"], m["version_count"]) for m in api.list("memories")} == {(1, 1)}
    assert api.get("status")["spans"] == api.list("services")[0]["received"][0]["count"] == 150


def test_overload_is_answered_with_a_status_that_exporters_retry(exporter, monkeypatch):
    monkeypatch.setattr(receiver.concurrency_limit, "AT_ONCE", 0)
    monkeypatch.setattr(receiver.concurrency_limit, "PATIENCE_SECONDS", 0)
    response = send(exporter, b"")
    assert (response.status_code, response["Retry-After"]) == (503, "1")


def test_a_fault_in_a_dialect_costs_the_span_only_its_events(exporter, api, monkeypatch):
    monkeypatch.setattr("memoryadmin.traces.dialects.genai.records", lambda value: 1 / 0)
    exporter.export(Run().writes("k", "Likes tea"))
    assert api.get("status").items() >= {"spans": 2, "memories": 0}.items()
    assert "could not read it" in api.list("services")[0]["cut"][0]["label"]


@pytest.mark.parametrize(
    ("body", "status"), [(r'{"\ud800": 1}', 200), (r'{"resourceSpans": ["\ud800"]}', 400)]
)
def test_half_a_surrogate_pair_outside_any_value_is_no_server_error(exporter, body, status):
    assert send(exporter, body, JSON).status_code == status


def test_a_number_too_large_for_any_column_costs_nothing(exporter, api):
    edit = {"command": "insert", "path": "/memories/a", "insert_line": 2**64, "insert_text": "x"}
    exporter.export(Run().calls("memory", edit, "Edited."))
    assert api.get("status")["spans"] == 2

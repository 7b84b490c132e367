import json

import pytest

from memoryadmin.traces.dialects import contents
from memoryadmin.traces.reader import Reader
from memoryadmin.traces.spans import Span
from tests.spans import Run, request_of

PAYLOAD = {"user_id": "ann", "data": "Ann's tea: green", "hash": "9f", "created_at": "2026-01-01"}
HITS = [
    {"id": "m1", "memory": "Likes tea", "score": 0.5, "user_id": "ann"},
    {"id": "m2", "memory": "Likes jam", "score": 0.25, "user_id": "bob"},
]


def span_of(name, attributes, library="mem0", failed=False):
    scope = f"openlit.instrumentation.{library}"
    return Span("t", "s", "", name, "shop", 1, 2, failed, attributes, scope=scope)


def upsert(source, failed=False):
    attributes = {"db.operation.name": "UPSERT", "db.query.text": source}
    return span_of("UPSERT notes", attributes, "qdrant", failed)


def point(payload):
    vector = "{'': [], 'bm25': SparseVector(indices=[3], values=[1.5])}"
    return f"[PointStruct(id='m1', vector={vector}, payload={payload!r})]"


def events(span):
    found = Reader().observe(span, "").events
    assert span.cuts == []
    return [(event.op, event.record_id, event.content, event.subject) for event in found]


@pytest.mark.parametrize(
    "source",
    [
        point(PAYLOAD),
        repr([{"id": "m1", "values": [], "metadata": PAYLOAD}]),
        repr({"id": "m1", "vectors": [], "metadata": PAYLOAD}),
    ],
    ids=["qdrant", "pinecone", "milvus"],
)
def test_what_mem0_puts_in_its_vector_store_is_a_write(source):
    assert events(upsert(source)) == [("write", "m1", "Ann's tea: green", "ann")]


@pytest.mark.parametrize(
    "payload",
    [
        {"data": "Chapter 1", "hash": "9f", "created_at": "2026-01-01"},
        {"data": "Leeds", "entity_type": "PLACE", "linked_memory_ids": ["m1"], "user_id": "ann"},
    ],
)
def test_other_upserts_are_not_memories(payload):
    assert events(upsert(point(payload))) == []


def test_a_failed_upsert_is_not_shown_as_saved():
    [event] = Reader().observe(upsert(point(PAYLOAD), failed=True), "").events
    assert event.outcome == "failed"


def test_a_payload_is_never_run(tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w').name"
    assert events(upsert(point(PAYLOAD | {"data": "X"}).replace("'X'", code))) == []
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("response", [{"results": HITS}, HITS])
def test_each_hit_belongs_to_its_own_user(response):
    found = {"gen_ai.memory.search.query": "food", "gen_ai.output.messages": json.dumps(response)}
    assert events(span_of("memory search", found)) == [
        ("search", "", "food", ""),
        ("read", "m1", "Likes tea", "ann"),
        ("read", "m2", "Likes jam", "bob"),
    ]
    assert events(span_of("memory search_vector_store", found)) == []


def test_results_that_were_cut_short_give_their_whole_hits():
    cut = json.dumps({"results": HITS}).partition('"m2')[0]
    found = events(span_of("memory search", {"gen_ai.output.messages": cut}))
    assert found[1:] == [("read", "m1", "Likes tea", "ann")]


def test_get_is_a_use_only_if_it_found_the_record():
    asked = {"db.operation.id": "m1"}
    found = asked | {"gen_ai.memory.operation.result_count": 1}
    assert events(span_of("memory get", asked))[1:] == []
    assert events(span_of("memory get", found))[1:] == [("read", "m1", None, "")]


def test_add_shows_the_conversation_but_makes_no_memory():
    span = span_of("memory add", {"gen_ai.user.id": "ann", "gen_ai.input.messages": "I like tea"})
    assert events(span) == []
    assert Reader().observe(span, "").user == "ann"
    assert [(m.type, m.text) for m in contents(span).inputs] == [("user_message", "I like tea")]


def test_an_update_without_an_id_makes_no_memory():
    assert events(span_of("memory update", {})) == []


def test_an_update_that_three_spans_report_is_one_version(exporter, api):
    run, update = Run(), {"gen_ai.provider.name": "mem0", "db.update.id": "m1"}
    inner = run.span("memory update_memory", update, parent=run.span("memory update", update))
    run.span("UPSERT notes", upsert(point(PAYLOAD)).attributes, parent=inner)
    request = request_of(run.spans)
    request.resource_spans[0].scope_spans[0].scope.name = "openlit.instrumentation.any"
    exporter.client.post("/v1/traces", request.SerializeToString(), "application/x-protobuf")
    assert [version["content"] for version in api.memory()["versions"]] == [PAYLOAD["data"]]


@pytest.mark.parametrize(
    "odd",
    [None, 7, [[1]], {"results": 1}, "'hash'\0", "['hash', {**a}, f(**b)]", "[" * 5000 + "'hash'"],
    ids=lambda odd: repr(odd)[:20],
)
def test_values_of_the_wrong_type_raise_nothing(odd):
    keys = ("gen_ai.input.messages", "gen_ai.output.messages", "db.delete.id", "db.operation.id")
    assert events(upsert(odd)) == []
    for name in ("add", "search", "get", "delete"):
        span = span_of(f"memory {name}", dict.fromkeys(keys, odd))
        events(span), contents(span).inputs, contents(span).outputs

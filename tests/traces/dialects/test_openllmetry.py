import json

import pytest

from memoryadmin.traces.dialects import contents, tool_call
from memoryadmin.traces.reader import Reader
from memoryadmin.traces.spans import Span

SAVED = {"content": "Saved", "type": "tool", "tool_call_id": "c1", "status": "success"}


def span_of(attributes, span_id="s"):
    return Span("t", span_id, "", "span", "shop", 1, 2, False, attributes)


def tool(given, returned):
    return span_of(
        {
            "traceloop.span.kind": "tool",
            "traceloop.entity.name": "save_memory",
            "traceloop.entity.input": json.dumps(given),
            "traceloop.entity.output": json.dumps(returned),
        }
    )


def from_langchain(output):
    return {"output": output, "kwargs": {"name": "save_memory"}}


def test_association_properties_name_the_user_and_the_thread():
    prefix = "traceloop.association.properties"
    seen = Reader().observe(span_of({f"{prefix}.user_id": 7, f"{prefix}.thread_id": "chat"}), "")
    assert (seen.user, seen.thread, seen.dialect) == ("7", "chat", "OpenLLMetry")


@pytest.mark.parametrize(
    "given",
    [
        {"input_str": "…", "inputs": {"content": "Likes tea"}},
        {"input_str": "{'content': 'Likes tea', 'pinned': True}", "inputs": None},
        {"input_str": "Likes tea"},
        {"args": ["Likes tea"], "kwargs": {}},
        {"args": ["Likes tea"], "kwargs": {"user_id": "ann"}},
        {"args": [], "kwargs": {"content": "Likes tea"}},
    ],
)
def test_arguments_come_out_of_their_wrapping(given):
    [event] = Reader().observe(tool(given, None), "").events
    assert (event.content, event.outcome) == ("Likes tea", "reported")


@pytest.mark.parametrize(
    "returned",
    [
        "Saved",
        from_langchain("Saved"),
        from_langchain(SAVED),
        from_langchain({"lc": 1, "kwargs": SAVED}),
        from_langchain({"update": {"messages": [{"lc": 1, "kwargs": SAVED}]}}),
    ],
)
def test_results_come_out_of_their_wrapping(returned):
    assert tool_call(tool({}, returned)).result == "Saved"


def test_a_tool_message_with_an_error_is_a_failed_call():
    call = tool_call(tool({}, from_langchain({"lc": 1, "kwargs": SAVED | {"status": "error"}})))
    assert (call.failed, call.id) == (True, "c1")


@pytest.mark.parametrize(
    "reply",
    [
        {"role": "tool", "tool_call_id": "c1", "content": '{"id": "m1"}'},
        {
            "role": "user",
            "content": json.dumps(
                [{"type": "tool_result", "tool_use_id": "c1", "content": '{"id": "m1"}'}]
            ),
        },
    ],
    ids=["openai", "anthropic"],
)
def test_flattened_messages_join_a_call_to_its_answer(reply):
    asking = {
        "gen_ai.prompt.0.role": "user",
        "gen_ai.prompt.0.content": "I like tea",
        "gen_ai.completion.0.tool_calls.0.id": "c1",
        "gen_ai.completion.0.tool_calls.0.name": "save_memory",
        "gen_ai.completion.0.tool_calls.0.arguments": '{"content": "Likes tea"}',
    }
    spans = [span_of(asking, "a"), span_of({f"gen_ai.prompt.0.{k}": v for k, v in reply.items()})]
    [event] = Reader().observe_trace([(span, "") for span in spans])[0].events
    assert (event.record_id, event.content, event.outcome) == ("m1", "Likes tea", "reported")
    assert [(m.type, m.text) for m in contents(spans[0]).inputs] == [("user_message", "I like tea")]


def test_a_retriever_gives_its_documents():
    attributes = {
        "traceloop.span.kind": "task",
        "gen_ai.operation.name": "vector_db_retrieve",
        "traceloop.entity.output": '{"documents": [{"page_content": "Returns take a week"}]}',
    }
    assert [message.text for message in contents(span_of(attributes)).outputs] == [
        "Returns take a week"
    ]


@pytest.mark.parametrize("odd", [None, 7, [[1]], "{", "{1, 2}", {"type": []}, [{"type": {}}]])
def test_values_of_the_wrong_type_raise_nothing(odd):
    keys = ("role", "content", "tool_call_id", "tool_calls.0.arguments", "function_call.name")
    spans = [
        tool(odd, odd),
        tool({"input_str": odd, "args": odd, "kwargs": odd}, from_langchain({"update": odd})),
        span_of({f"gen_ai.{side}.0.{k}": odd for side in ("prompt", "completion") for k in keys}),
        span_of({"traceloop.span.kind": odd, "llm.request.type": odd}),
    ]
    for span in spans:
        Reader().observe(span, ""), contents(span).inputs, contents(span).outputs
        assert span.cuts == []

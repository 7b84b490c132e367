import json

import pytest

from memoryadmin.traces.dialects import contents, dialect_of, tool_call
from memoryadmin.traces.reader import Reader
from memoryadmin.traces.spans import Span

ADK = "gcp.vertex.agent"
RECALLED = {"result": {"memories": [{"id": "m1", "content": {"parts": [{"text": "Likes tea"}]}}]}}


def span_of(attributes, span_id="s", **more):
    attributes = {k: v if isinstance(v, str) else json.dumps(v) for k, v in attributes.items()}
    return Span("t", span_id, "", "span", "shop", 1, 2, False, attributes, scope=ADK, **more)


def current(name, arguments, result):
    return span_of(
        {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.id": "adk-1",
            "gen_ai.tool.call.arguments": arguments,
            "gen_ai.tool.call.result": result,
        }
    )


def legacy(name, arguments, result):
    return span_of(
        {
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.id": "<not specified>",
            f"{ADK}.llm_request": "{}",
            f"{ADK}.tool_call_args": arguments,
            f"{ADK}.tool_response": result,
        }
    )


def log(name, content):
    return span_of({}, events=[{"name": name, "attributes": {"content": content}}], is_log=True)


def said(messages):
    return [(message.type, message.text) for message in messages]


both_forms = pytest.mark.parametrize("form", [current, legacy])


@both_forms
def test_load_memory_gives_what_was_recalled(form):
    search, read = Reader().observe(form("load_memory", {"query": "drink"}, RECALLED), "").events
    assert (search.content, read.record_id, read.content) == ("drink", "m1", "Likes tea")


@both_forms
def test_a_call_that_awaits_confirmation_is_unanswered(form):
    waiting = {"error": "This tool call requires confirmation, please approve or reject."}
    assert tool_call(form("forget_memory", {"id": "m1"}, waiting)).result is None


@both_forms
def test_a_tool_that_returns_nothing_has_still_saved(form):
    [event] = Reader().observe(form("remember", {"fact": "Tea"}, {"result": None}), "").events
    assert (event.content, event.outcome) == ("Tea", "reported")


@pytest.mark.parametrize("result", ["{}", {"result": "<not specified>"}, "<not serializable>"])
def test_placeholders_are_not_content(result):
    call = tool_call(legacy("save_memory", "{}", result))
    assert (call.arguments, call.result, call.id) == (None, None, "")


def test_the_span_that_merges_parallel_calls_is_not_another_call():
    assert tool_call(legacy("(merged tools)", "N/A", RECALLED)) is None


def test_a_legacy_model_call_gives_its_conversation_without_thoughts():
    reply = {"function_response": {"name": "read_ticket", "response": {"result": "Broken lid"}}}
    turns = [{"role": "user", "parts": [{"text": "Hello"}, reply]}]
    parts = [{"text": "Hmm", "thought": True}, {"text": "Sorry"}]
    span = span_of(
        {
            f"{ADK}.session_id": "chat-1",
            f"{ADK}.llm_request": {"config": {"system_instruction": "Help"}, "contents": turns},
            f"{ADK}.llm_response": {"content": {"role": "model", "parts": parts}},
        }
    )
    assert said(contents(span).inputs) == [
        ("prompt", "Help"),
        ("user_message", "Hello"),
        ("tool_result", "Broken lid"),
    ]
    assert said(contents(span).outputs) == [("model", "Sorry")]
    assert dialect_of(span).thread(span) == "chat-1"


def test_a_logged_message_is_by_whoever_its_content_names():
    content = {"role": "model", "parts": [{"text": "Noted", "function_call": None}]}
    assert said(contents(log("gen_ai.user.message", content)).inputs) == [("model", "Noted")]


def test_elided_logs_say_nothing():
    assert contents(log("gen_ai.user.message", "<elided>")).inputs == []
    assert contents(log("gen_ai.choice", "<elided>")).outputs == []


def test_an_id_that_adk_made_up_does_not_double_a_call():
    part = {"type": "tool_call", "id": "load_memory_0", "name": "load_memory", "arguments": {}}
    asking = {"gen_ai.operation.name": "chat", "gen_ai.output.messages": [{"parts": [part]}]}
    spans = [span_of(asking, "model"), current("load_memory", {"query": "drink"}, RECALLED)]
    observations = Reader().observe_trace([(span, "") for span in spans])
    assert [len(observation.events) for observation in observations] == [0, 2]


@pytest.mark.parametrize("odd", [None, 7, "{", [], [[1]], {"parts": 1}, {"parts": [{"text": [1]}]}])
def test_values_of_the_wrong_type_raise_nothing(odd):
    nested = {"config": odd, "contents": [odd], "content": odd, "result": odd, "error": odd}
    for value in (odd, nested):
        for keys in (["llm_request", "llm_response"], ["tool_call_args", "tool_response"]):
            span = log("gen_ai.choice", value)
            span.attributes = {f"{ADK}.{key}": value for key in keys}
            Reader().observe(span, ""), contents(span).inputs, contents(span).outputs
            assert span.cuts == []

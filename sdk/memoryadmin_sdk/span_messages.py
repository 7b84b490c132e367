"""Reads messages and tool results from a span of the application's own tracing."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from opentelemetry.sdk.trace import ReadableSpan

from memoryadmin_sdk.content import text_of

Item = tuple[str, str, str]  # source type; speaker or tool; text
Attributes = Mapping[str, Any]

USER, MODEL, TOOL, DOCUMENT = "user_message", "model", "tool_result", "document"

_SPEAKERS = {"user": USER, "human": USER, "tool": TOOL, "function": TOOL}
_SPEAKERS |= dict.fromkeys(("assistant", "ai", "model"), MODEL)
_KINDS = ("openinference.span.kind", "traceloop.span.kind", "langfuse.observation.type")
_OUTPUTS = ("output.value", "traceloop.entity.output", "langfuse.observation.output")
_TOOL_RESULTS = ("gen_ai.tool.call.result", "gen_ai.tool.output", "gcp.vertex.agent.tool_response")
_TOOL_NAMES = ("gen_ai.tool.name", "tool.name", "traceloop.entity.name")
_CONVERSATIONS = (
    "gen_ai.input.messages",
    "gcp.vertex.agent.llm_request",
    "langfuse.observation.input",
)
_EVENTS = {f"gen_ai.{role}.message": role for role in ("user", "assistant", "tool")}
_HIDDEN = {"", "{}", "__REDACTED__", "[REDACTED]", "<elided>", "<not specified>"}
_PART_KEYS = {"type", "text", "message_content.text", "toolUse", "toolResult", "function_response"}
_MARKS = frozenset(
    (*_KINDS, *_CONVERSATIONS, *_TOOL_RESULTS, "gen_ai.operation.name", "gen_ai.prompt.0.role")
)


def messages_in(span: ReadableSpan) -> list[Item]:
    """Oldest first. A system prompt is left out, since it is the application's own."""
    if _MARKS.isdisjoint(span.attributes or ()):
        return []
    attributes = dict(span.attributes or {})
    for event in span.events:  # some instrumentations put the content there
        attributes = {**(event.attributes or {}), **attributes}
    try:
        return [item for item in _read(span, attributes) if item[2] not in _HIDDEN]
    except (AttributeError, TypeError, RecursionError):  # an attribute can hold anything
        return []


def _read(span: ReadableSpan, attributes: Attributes) -> Iterator[Item]:
    kind = str(_first(attributes, *_KINDS, "gen_ai.operation.name")).lower()
    if kind in ("tool", "execute_tool") or "gen_ai.tool.name" in attributes:
        name = str(_first(attributes, *_TOOL_NAMES) or span.name)
        if name != "(merged tools)":  # ADK's sum of parallel calls, which each have a span too
            yield TOOL, name, _text(_first(attributes, *_TOOL_RESULTS, *_OUTPUTS, "message"))
        return
    turns = _turns(span, attributes)
    given = _first(attributes, "input.value", "langfuse.observation.input")
    if not turns and kind == "agent" and isinstance(given, str) and given[:1] not in "{[":
        turns = [{"role": "user", "content": given}]
    tools: dict[str, str] = {}
    for turn in turns:
        yield from _turn(turn, tools)
    for document in _dicts(attributes.get("gen_ai.retrieval.documents")):
        yield DOCUMENT, span.name, _text(document.get("content"))
    for document in _numbered(attributes, "retrieval.documents"):
        yield DOCUMENT, span.name, _text(document.get("document.content"))


def _turns(span: ReadableSpan, attributes: Attributes) -> list[Attributes]:
    for key in _CONVERSATIONS:
        match _parsed(attributes.get(key)):
            case {"contents": turns} | {"messages": turns} | [*turns]:
                return _dicts(turns)
    logged: list[Attributes] = [
        {**(event.attributes or {}), "role": _EVENTS[event.name]}
        for event in span.events
        if event.name in _EVENTS
    ]
    return logged or [
        {key.removeprefix("message."): value for key, value in turn.items()}
        for prefix in ("llm.input_messages", "gen_ai.prompt")
        for turn in _numbered(attributes, prefix)
    ]


def _turn(turn: Attributes, tools: dict[str, str]) -> Iterator[Item]:
    """A result often names only its call, so `tools` collects the tool of each call."""
    for call in (*_dicts(turn.get("tool_calls")), *_numbered(turn, "tool_calls")):
        function = call.get("function") or call
        name = _first(function, "name", "tool_call.function.name")
        tools[str(_first(call, "id", "tool_call.id"))] = str(name)
    speaker = _SPEAKERS.get(str(_first(turn, "role", "type")).lower())
    content = _first(turn, "parts", "content") or _numbered(turn, "contents")
    if call_id := turn.get("tool_call_id"):
        yield TOOL, str(turn.get("name") or tools.get(str(call_id), "")), _text(content)
        return
    parts = [part for part in _dicts(content) if not _PART_KEYS.isdisjoint(part)]
    for part in parts or [{"text": content if isinstance(content, str) else ""}]:
        match part:
            case {"type": "compaction", "content": summary}:
                yield MODEL, "compaction", _text(summary)
            case {
                "type": "tool_call" | "server_tool_call" | "tool_use",
                "id": call_id,
                "name": name,
            } | {"toolUse": {"toolUseId": call_id, "name": name}}:
                tools[str(call_id)] = str(name)
            case (
                {
                    "type": "tool_call_response" | "server_tool_call_response" | "tool_result",
                    **reply,
                }
                | {"toolResult": {**reply}}
                | {"function_response": {**reply}}
            ):
                yield _reply(reply, str(turn.get("name") or ""), tools)
            case (
                {"text": said} | {"type": "text", "content": said} | {"message_content.text": said}
            ) if speaker and said:
                yield speaker, str(turn.get("name") or ""), _text(said)


def _reply(reply: Mapping[Any, Any], name: str, tools: dict[str, str]) -> Item:
    call_id = str(_first(reply, "id", "tool_use_id", "toolUseId"))
    name = str(reply.get("name") or name or tools.get(call_id, ""))
    return (
        TOOL,
        name,
        _text(_first(reply, "response", "server_tool_call_response", "result", "content")),
    )


def _text(result: Any) -> str:
    """Without the wrapping that a framework puts around a tool's result."""
    match value := _parsed(result):
        case None:
            return ""
        case (
            {"type": "tool", "data": {"content": inner}}
            | {"tool_call_id": _, "content": inner}
            | {"lc": _, "kwargs": {"content": inner}}
            | {"output": inner, "kwargs": _}
            | {"raw_output": inner}
        ):
            return _text(inner)
        case {"result": inner} | {"json": inner} if len(value) == 1:
            return _text(inner)
        case {"type": "text", "text": str(said)} | {"type": "text", "content": str(said)}:
            return said
        case [{"text": _} | {"type": "text"} | {"json": _}, *_]:
            return "\n".join(map(_text, value))
    return text_of(value)


def _first(values: Attributes, *keys: str) -> Any:
    return next((values[key] for key in keys if values.get(key) is not None), "")


def _parsed(value: Any) -> Any:
    if isinstance(value, str) and value.startswith(("{", "[", '"')):
        with suppress(ValueError):
            return json.loads(value)
    return value


def _dicts(value: Any) -> list[Attributes]:
    items = _parsed(value)
    return [i for i in items if isinstance(i, Mapping)] if isinstance(items, list | tuple) else []


def _numbered(attributes: Attributes, prefix: str) -> list[Attributes]:
    """A list that was flattened into `prefix.0.a`, `prefix.0.b`, `prefix.1.a`…"""
    items: dict[int, dict[str, Any]] = {}
    for key, value in attributes.items():
        if key.startswith(f"{prefix}."):
            index, _, rest = key[len(prefix) + 1 :].partition(".")
            if index.isdecimal():
                items.setdefault(int(index), {})[rest] = value
    return [items[index] for index in sorted(items)]

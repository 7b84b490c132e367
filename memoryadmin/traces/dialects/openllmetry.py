"""Traceloop's OpenLLMetry: the GenAI convention, its earlier flattened form, and `traceloop.*`."""

import json
from collections.abc import Iterator
from typing import Any

from memoryadmin.ledger.words import Role, SourceType
from memoryadmin.traces.dialects.base import Gap, Message, ToolCall
from memoryadmin.traces.dialects.genai import GenAI, has_failed
from memoryadmin.traces.dialects.messages import answer, conversation, request, with_tool_names
from memoryadmin.traces.dialects.reprs import literal
from memoryadmin.traces.dialects.values import (
    as_dict,
    as_dicts,
    call_arguments,
    first_id,
    numbered,
    parsed,
    text,
)
from memoryadmin.traces.spans import Span

_ASSOCIATED = "traceloop.association.properties."
_USER_KEYS = (_ASSOCIATED + "user_id", _ASSOCIATED + "userId")
_THREAD_KEYS = tuple(_ASSOCIATED + key for key in ("thread_id", "session_id", "chat_id"))
_MARKS = frozenset(
    ("traceloop.span.kind", "traceloop.workflow.name", "llm.request.type", "gen_ai.prompt.0.role")
).union(_USER_KEYS, _THREAD_KEYS)
_SCOPES = frozenset(
    f"opentelemetry.instrumentation.{name}" for name in ("anthropic", "langchain", "openai.v1")
)
_KINDS = {"tool": Role.TOOL, "agent": Role.AGENT, "workflow": Role.AGENT}


class OpenLLMetry(GenAI):
    name = "OpenLLMetry"
    packages = "traceloop-sdk"
    makes_provider = True
    setup = """\
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from traceloop.sdk import Traceloop

Traceloop.init(app_name="my-agent", exporter=OTLPSpanExporter(), telemetry_enabled=False)
Traceloop.set_association_properties({"user_id": "ann"})  # at the start of each turn"""
    advice = {
        Gap.CONTENT: "Set `TRACELOOP_TRACE_CONTENT=true`, and leave `use_attributes` on.",
        Gap.USER: 'Call `Traceloop.set_association_properties({"user_id": …})`. In LangGraph, put '
        "`user_id` in the config's `metadata`.",
        Gap.IDS: "Return each record's `id` from your memory tools, in searches too.",
        Gap.WRITES: "A store that is written outside a tool makes no span. Decorate the function "
        'that saves with `@tool(name="save_memory")`, from `traceloop.sdk.decorators`.',
    }

    def claims(self, span: Span) -> bool:
        return span.scope in _SCOPES or not span.attributes.keys().isdisjoint(_MARKS)

    def role(self, span: Span) -> Role:
        attributes = span.attributes
        if (role := super().role(span)) != Role.OTHER:
            return role
        if attributes.get("gen_ai.operation.name") == "vector_db_retrieve":
            return Role.RETRIEVAL
        if attributes.get("llm.request.type") in ("chat", "completion"):
            return Role.MODEL
        if "gen_ai.completion.0.role" in attributes or "gen_ai.prompt.0.role" in attributes:
            return Role.MODEL
        return _KINDS.get(first_id(attributes, "traceloop.span.kind"), Role.OTHER)

    def user(self, span: Span) -> str:
        return first_id(span.attributes, *_USER_KEYS)

    def thread(self, span: Span) -> str:
        return first_id(span.attributes, *_THREAD_KEYS)

    def tool_call(self, span: Span) -> ToolCall | None:
        attributes = span.attributes
        given = attributes.get(
            "traceloop.entity.input", attributes.get("gen_ai.tool.call.arguments")
        )
        result = parsed(attributes.get("gen_ai.tool.call.result"))
        if "traceloop.entity.output" in attributes:
            result = _returned(attributes["traceloop.entity.output"])
        failed = has_failed(span)
        call_id = first_id(attributes, "gen_ai.tool.call.id", _ASSOCIATED + "lc_tool_call_id")
        if message := _tool_message(result):
            result = parsed(message.get("content"))
            failed = failed or message.get("status") == "error"
            call_id = first_id(message, "tool_call_id") or call_id
        name = first_id(attributes, "gen_ai.tool.name", "traceloop.entity.name")
        return ToolCall(name, _arguments(parsed(given)), result, failed, call_id)

    def inputs(self, span: Span) -> list[Message]:
        return with_tool_names([*super().inputs(span), *_flattened(span, "gen_ai.prompt", "user")])

    def outputs(self, span: Span) -> list[Message]:
        found = [*super().outputs(span), *_flattened(span, "gen_ai.completion", "assistant")]
        if self.role(span) == Role.RETRIEVAL:
            output = as_dict(span.attributes.get("traceloop.entity.output"))
            found += [
                Message(SourceType.DOCUMENT, text(document.get("page_content")) or "", span.name)
                for document in as_dicts(output.get("documents"))
            ]
        return found


def _arguments(given: Any) -> Any:
    match given:
        case {"input_str": _, "inputs": dict(inputs)}:  # LangChain's callback
            return inputs
        case {"input_str": str(said)}:
            return _literal(said)
    return call_arguments(given)


def _literal(said: str) -> Any:
    """LangChain gives a dict of arguments as Python's repr, and a single argument as it is."""
    value = parsed(said)
    if not (isinstance(value, str) and value.startswith("{")):
        return value
    found = literal(value)
    return found if isinstance(found, dict) else value


def _returned(output: Any) -> Any:
    """The value is JSON, even if it is only text. A tool that returns nothing has answered."""
    try:
        value = json.loads(output)
    except (ValueError, TypeError, RecursionError):
        value = output
    if isinstance(value, dict) and value.keys() == {"output", "kwargs"}:
        value = value["output"]
    return "" if value is None else parsed(value)


def _tool_message(result: Any) -> dict[str, Any]:
    match result:
        case {"update": {"messages": [*_, last]}}:  # a LangGraph Command
            result = last
    match result:
        case {"lc": _, "kwargs": {"tool_call_id": _} as message}:
            return dict(message)
        case {"type": "tool", "tool_call_id": _}:
            return dict(result)
    return {}


def _flattened(span: Span, prefix: str, usual_role: str) -> Iterator[Message]:
    for turn in numbered(span.attributes, prefix):
        speaker = {
            "role": first_id(turn, "role") or usual_role,
            "tool_call_id": turn.get("tool_call_id"),
        }
        content = turn.get("content")
        # A tool's own JSON must stay whole. Other lists are the provider's content blocks.
        blocks = [] if speaker["role"] == "tool" else as_dicts(content)
        if not any("type" in block for block in blocks):
            blocks = [] if content is None else [{"type": "text", "text": content}]
        for block in blocks:
            match block.get("type"):
                case "tool_use":
                    name = first_id(block, "name")
                    yield request(name, block.get("input"), first_id(block, "id"))
                case "tool_result":
                    yield answer("", block.get("content"), first_id(block, "tool_use_id"))
                case "text":
                    yield from conversation([speaker | {"parts": [block]}])
        for call in numbered(turn, "tool_calls"):
            yield request(first_id(call, "name"), call.get("arguments"), first_id(call, "id"))
        if name := first_id(turn, "function_call.name"):
            yield request(name, turn.get("function_call.arguments"), "")

"""The Vercel AI SDK: GenAI spans from version 7, and the `ai.*` spans that came before them."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from memoryadmin.ledger.words import Role, SourceType
from memoryadmin.traces.dialects.base import PROMPT, SPEAKERS, Gap, Message, ToolCall
from memoryadmin.traces.dialects.genai import GenAI, has_failed
from memoryadmin.traces.dialects.messages import answer, request
from memoryadmin.traces.dialects.values import as_dict, as_dicts, first_id, parsed, text
from memoryadmin.traces.spans import Span

_LEGACY = "ai.operationId"
_CALLS = ("ai.generateText", "ai.streamText", "ai.generateObject", "ai.streamObject")
_ROLES = {
    "ai.toolCall": Role.TOOL,
    **dict.fromkeys(_CALLS, Role.AGENT),
    **{f"{call}.{step}": Role.MODEL for call in _CALLS for step in ("doGenerate", "doStream")},
}
_PREFIXES = ("ai.settings.context.", "ai.telemetry.metadata.")
_USERS = [prefix + key for prefix in _PREFIXES for key in ("userId", "user_id", "user.id")]
_THREADS = [
    f"{prefix}{noun}{ending}"
    for prefix in _PREFIXES
    for noun in ("session", "conversation", "thread", "chat")
    for ending in ("Id", "_id", ".id")
]
_FAILURES = ("error-text", "error-json", "execution-denied")
# How the SDK answers for a tool that it never ran: the input was invalid, or approval was denied.
_NOT_RUN = re.compile(r'AI_\w+Error\b|\{"denied": ?true')


class Vercel(GenAI):
    name = "Vercel AI SDK"
    npm_packages = (
        "ai @ai-sdk/otel @opentelemetry/sdk-trace-node @opentelemetry/exporter-trace-otlp-proto"
    )
    setup = """\
import { OpenTelemetry } from "@ai-sdk/otel";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { generateText, registerTelemetry } from "ai";

const spanProcessors = [new BatchSpanProcessor(new OTLPTraceExporter())];
new NodeTracerProvider({ spanProcessors }).register();
registerTelemetry(new OpenTelemetry({ runtimeContext: true }));

// Call this for each turn, with your own model and tools.
export function answer(model, tools, userId, prompt) {
  return generateText({
    model, tools, prompt,
    runtimeContext: { userId },
    telemetry: { includeRuntimeContext: { userId: true } },
  });
}
// Before version 7, only: experimental_telemetry: { isEnabled: true, metadata: { userId } }"""
    advice = {
        Gap.CONTENT: "Leave `recordInputs` and `recordOutputs` on in the call's `telemetry`.",
        Gap.USER: "Register `new OpenTelemetry({ runtimeContext: true })`, and give each call "
        "`runtimeContext: { userId }` and `telemetry: { includeRuntimeContext: { userId: true } }`."
        " Before version 7, set `experimental_telemetry.metadata.userId`.",
        Gap.IDS: "Return the record's `id` from the tool that saves it, and with each search hit.",
        Gap.WRITES: "Only tool calls are traced. Save in a tool such as `saveMemory` that returns "
        "a result, or send a `create_memory` span where the application saves.",
    }

    def claims(self, span: Span) -> bool:
        attributes = span.attributes
        return _LEGACY in attributes or (
            "gen_ai.operation.name" in attributes
            and (
                span.scope == "gen_ai"
                # An application's own tracer has another scope.
                or "gen_ai.execute_tool.duration" in attributes
                or attributes["gen_ai.operation.name"] == "agent_step"
            )
        )

    def role(self, span: Span) -> Role:
        return _ROLES.get(first_id(span.attributes, _LEGACY)) or super().role(span)

    def user(self, span: Span) -> str:
        return first_id(span.attributes, *_USERS)

    def thread(self, span: Span) -> str:
        return first_id(span.attributes, *_THREADS)

    def tool_call(self, span: Span) -> ToolCall | None:
        attributes, failed = span.attributes, has_failed(span)
        arguments = attributes.get("gen_ai.tool.call.arguments", attributes.get("ai.toolCall.args"))
        result = attributes.get("gen_ai.tool.call.result", attributes.get("ai.toolCall.result"))
        return ToolCall(
            name=first_id(attributes, "gen_ai.tool.name", "ai.toolCall.name"),
            arguments=_decoded(arguments),
            result=_decoded(result),
            failed=failed,
            id=first_id(attributes, "gen_ai.tool.call.id", "ai.toolCall.id"),
        )

    def inputs(self, span: Span) -> list[Message]:
        if _LEGACY not in span.attributes:
            return _with_refusals(super().inputs(span))
        call = as_dict(span.attributes.get("ai.prompt"))
        prompt = call.get("messages") or call.get("prompt")
        turns = [{"role": "system", "content": call.get("system") or call.get("instructions")}]
        turns += as_dicts(prompt) or [{"role": "user", "content": prompt}]
        turns += as_dicts(span.attributes.get("ai.prompt.messages"))
        return _with_refusals([message for turn in turns for message in _messages(turn)])

    def outputs(self, span: Span) -> list[Message]:
        attributes = span.attributes
        if _LEGACY not in attributes:
            return _with_refusals(super().outputs(span))
        said = text(attributes.get("ai.response.text") or attributes.get("ai.response.object"))
        calls = as_dicts(attributes.get("ai.response.toolCalls"))
        return [Message(SourceType.MODEL, said or ""), *map(_request, calls)]


def _decoded(value: Any) -> Any:
    """Everything goes through `JSON.stringify`, so even plain text comes in quotes."""
    try:
        return parsed(json.loads(value) if isinstance(value, str) else value)
    except (ValueError, RecursionError):
        return value


def _with_refusals(messages: list[Message]) -> list[Message]:
    return [
        replace(m, text=f"Error: {m.text}")
        if m.type == SourceType.TOOL_RESULT and _NOT_RUN.match(m.text)
        else m
        for m in messages
    ]


def _messages(turn: dict[str, Any]) -> Iterator[Message]:
    speaker, content = SPEAKERS.get(first_id(turn, "role"), PROMPT), turn.get("content")
    for part in as_dicts(content) if isinstance(content, list) else [{"text": content}]:
        match part.get("type", "text"):
            case "text":
                yield Message(speaker, text(part.get("text")) or "")
            case "tool-call":
                yield _request(part)
            case "tool-result":
                yield answer(
                    first_id(part, "toolName"), _result(part), first_id(part, "toolCallId")
                )


def _request(call: dict[str, Any]) -> Message:
    arguments = call.get("input", call.get("args"))
    return request(first_id(call, "toolName"), arguments, first_id(call, "toolCallId"))


def _result(part: dict[str, Any]) -> Any:
    output = as_dict(part.get("output"))
    value = output.get("value", part.get("result"))
    if part.get("isError") or output.get("type") in _FAILURES:
        return f"Error: {text(value or output.get('reason')) or 'denied'}"
    return value

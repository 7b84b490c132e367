"""The OpenTelemetry GenAI semantic conventions, memory operations included."""

from typing import Any

from memoryadmin.ledger.observations import MemoryEvent
from memoryadmin.ledger.words import Op, Outcome, Role, SourceType
from memoryadmin.traces.dialects.base import Dialect, Gap, Message, ToolCall
from memoryadmin.traces.dialects.messages import conversation
from memoryadmin.traces.dialects.values import (
    as_dict,
    as_dicts,
    first_id,
    identifier,
    number,
    parsed,
    records,
    text,
)
from memoryadmin.traces.spans import Span

_MEMORY_OPS = {
    "create_memory": Op.WRITE,
    "update_memory": Op.WRITE,
    "upsert_memory": Op.WRITE,
    "delete_memory": Op.DELETE,
    "search_memory": Op.SEARCH,
}
_ROLES = {
    "invoke_agent": Role.AGENT,
    "invoke_workflow": Role.AGENT,
    "chat": Role.MODEL,
    "generate_content": Role.MODEL,
    "text_completion": Role.MODEL,
    "execute_tool": Role.TOOL,
    "retrieval": Role.RETRIEVAL,
    **dict.fromkeys(_MEMORY_OPS, Role.MEMORY),
}
# The convention's earlier form has an event for each message.
EVENT_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}


class GenAI(Dialect):
    name = "OpenTelemetry GenAI"
    setup = """\
import json

with provider.get_tracer("app").start_as_current_span("upsert_memory") as span:
    span.set_attributes({
        "gen_ai.operation.name": "upsert_memory",  # or search_memory, delete_memory
        "gen_ai.memory.store.id": "notes",
        "gen_ai.memory.records": json.dumps([{"id": "drink", "content": "Likes green tea"}]),
        "user.id": "ann",
    })"""
    advice = {
        Gap.CONTENT: "Set `OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY`. In "
        "spans that you write yourself, set `gen_ai.memory.records` and `gen_ai.input.messages`.",
    }

    def claims(self, span: Span) -> bool:
        attributes = span.attributes
        return (
            "gen_ai.operation.name" in attributes
            or "gen_ai.input.messages" in attributes
            or any(event["name"].startswith("gen_ai.") for event in span.events)
        )

    def role(self, span: Span) -> Role:
        return _ROLES.get(first_id(span.attributes, "gen_ai.operation.name"), Role.OTHER)

    def tool_call(self, span: Span) -> ToolCall | None:
        attributes = span.attributes
        return ToolCall(
            name=first_id(attributes, "gen_ai.tool.name"),
            arguments=parsed(attributes.get("gen_ai.tool.call.arguments")),
            result=parsed(attributes.get("gen_ai.tool.call.result")),
            failed=has_failed(span),
            id=first_id(attributes, "gen_ai.tool.call.id"),
        )

    def inputs(self, span: Span) -> list[Message]:
        turns = [{"role": "system", "parts": message_content(span, "gen_ai.system_instructions")}]
        turns += as_dicts(message_content(span, "gen_ai.input.messages"))
        for event in span.events:
            if role := EVENT_ROLES.get(event["name"]):
                turns.append(_event_turn(event["attributes"], role))
        return conversation(turns)

    def outputs(self, span: Span) -> list[Message]:
        turns = as_dicts(message_content(span, "gen_ai.output.messages"))
        for event in span.events:
            if event["name"] == "gen_ai.choice":
                body = event["attributes"]
                turns.append(_event_turn(as_dict(body.get("message")) or body, "assistant"))
        source = first_id(span.attributes, "gen_ai.data_source.id")
        return conversation(turns) + [
            Message(SourceType.DOCUMENT, text(document.get("content")) or "", source)
            for document in as_dicts(span.attributes.get("gen_ai.retrieval.documents"))
        ]

    def memory_events(self, span: Span) -> list[MemoryEvent]:
        attributes = span.attributes
        op = _MEMORY_OPS.get(first_id(attributes, "gen_ai.operation.name"))
        if op is None:
            return []
        store = first_id(attributes, "gen_ai.memory.store.id")
        listed = records(attributes.get("gen_ai.memory.records"))
        outcome = Outcome.FAILED if has_failed(span) else Outcome.REPORTED

        if op == Op.SEARCH:
            query = text(attributes.get("gen_ai.memory.query.text"))
            hits = listed if outcome == Outcome.REPORTED else []
            search = MemoryEvent(Op.SEARCH, outcome, store, content=query)
            return [search, *(_event(Op.READ, outcome, store, hit) for hit in hits)]
        events = [_event(op, outcome, store, record) for record in listed or [{}]]
        if len(events) == 1 and not events[0].record_id:
            events[0].record_id = first_id(attributes, "gen_ai.memory.record.id")
        return events


def has_failed(span: Span) -> bool:
    return span.failed or "error.type" in span.attributes


def message_content(span: Span, key: str) -> Any:
    """Message content is on the span, or on an event of it, as the instrumentation prefers."""
    if key in span.attributes:
        return span.attributes[key]
    return next((e["attributes"][key] for e in span.events if key in e["attributes"]), None)


def _event_turn(body: dict[str, Any], role: str) -> dict[str, Any]:
    return as_dict(body.get("gen_ai.event.content")) | body | {"role": role}


def _event(op: Op, outcome: Outcome, store: str, record: dict[str, Any]) -> MemoryEvent:
    return MemoryEvent(
        op,
        outcome,
        store,
        record_id=identifier(record.get("id")),
        content=text(record.get("content")),
        score=number(record.get("score")),
        metadata=as_dict(record.get("metadata")),
    )

"""The OpenTelemetry GenAI semantic conventions, memory operations included."""

from typing import Any

from memoryadmin.ingest.dialects.base import PROMPT, SPEAKERS, Dialect, Message, ToolCall
from memoryadmin.ingest.dialects.values import (
    as_dict,
    as_dicts,
    first_id,
    identifier,
    number,
    parsed,
    text,
)
from memoryadmin.ingest.spans import Span
from memoryadmin.ledger.observations import MemoryEvent
from memoryadmin.ledger.words import Op, Outcome, Role, SourceType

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


class GenAI(Dialect):
    def claims(self, span: Span) -> bool:
        return (
            "gen_ai.operation.name" in span.attributes or "gen_ai.input.messages" in span.attributes
        )

    def role(self, span: Span) -> Role:
        return _ROLES.get(first_id(span.attributes, "gen_ai.operation.name"), Role.OTHER)

    def tool_call(self, span: Span) -> ToolCall | None:
        attributes = span.attributes
        return ToolCall(
            name=first_id(attributes, "gen_ai.tool.name"),
            arguments=parsed(attributes.get("gen_ai.tool.call.arguments")),
            result=text(attributes.get("gen_ai.tool.call.result")),
            failed=span.failed or "error.type" in attributes,
        )

    def messages(self, span: Span) -> list[Message]:
        attributes = span.attributes
        prompt = {"role": "system", "parts": attributes.get("gen_ai.system_instructions")}
        turns = [
            *as_dicts(attributes.get("gen_ai.input.messages")),
            *as_dicts(attributes.get("gen_ai.output.messages")),
        ]
        source = first_id(attributes, "gen_ai.data_source.id")
        return conversation([prompt, *turns]) + [
            Message(SourceType.DOCUMENT, text(document.get("content")) or "", source)
            for document in as_dicts(attributes.get("gen_ai.retrieval.documents"))
        ]

    def memory_events(self, span: Span) -> list[MemoryEvent]:
        attributes = span.attributes
        op = _MEMORY_OPS.get(first_id(attributes, "gen_ai.operation.name"))
        if op is None:
            return []
        store = first_id(attributes, "gen_ai.memory.store.id")
        records = as_dicts(attributes.get("gen_ai.memory.records"))
        failed = span.failed or "error.type" in attributes
        outcome = Outcome.FAILED if failed else Outcome.REPORTED

        if op == Op.SEARCH:
            query = text(attributes.get("gen_ai.memory.query.text"))
            search = MemoryEvent(Op.SEARCH, outcome, store, content=query)
            return [search, *(_event(Op.READ, outcome, store, r) for r in records if not failed)]
        events = [_event(op, outcome, store, record) for record in records or [{}]]
        if len(events) == 1 and not events[0].record_id:
            events[0].record_id = first_id(attributes, "gen_ai.memory.record.id")
        return events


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


def conversation(turns: list[dict[str, Any]]) -> list[Message]:
    """Messages in the convention's shape: a role, and parts."""
    found: list[Message] = []
    tools: dict[str, str] = {}
    for turn in turns:
        speaker = SPEAKERS.get(first_id(turn, "role").lower(), PROMPT)
        parts = as_dicts(turn.get("parts")) or [{"type": "text", "content": turn.get("content")}]
        for part in parts:
            call_id = first_id(part, "id")
            if part.get("type") == "tool_call":
                tools[call_id] = first_id(part, "name")
            elif part.get("type") == "tool_call_response":
                result = text(part.get("response", part.get("result"))) or ""
                tool = tools.get(call_id) or first_id(turn, "name")
                found.append(Message(SourceType.TOOL_RESULT, result, tool))
            elif part.get("type") == "text":
                said = text(part.get("content")) or ""
                found.append(Message(speaker, said, first_id(turn, "name")))
    return found

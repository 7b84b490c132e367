"""Strands Agents: GenAI attributes, content in Bedrock's blocks, and its own memory spans."""

from collections.abc import Iterator
from typing import Any

from memoryadmin.ledger.observations import MemoryEvent
from memoryadmin.ledger.words import Op, Outcome, Role
from memoryadmin.traces.dialects.base import PROMPT, SPEAKERS, Gap, Message, ToolCall
from memoryadmin.traces.dialects.genai import EVENT_ROLES, GenAI, has_failed, message_content
from memoryadmin.traces.dialects.messages import answer, request, with_tool_names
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

_PROVIDER = "strands-agents"
_HIDDEN = "[REDACTED]"
_ROLES = {
    "memory.add": Role.MEMORY,
    "memory.search": Role.MEMORY,
    "invoke_graph": Role.AGENT,
    "invoke_swarm": Role.AGENT,
}


class Strands(GenAI):
    name = "Strands Agents"
    packages = "strands-agents"
    setup = """\
from strands import Agent

# Make each agent after the provider.
def agent_for(user_id, session_id):
    return Agent(trace_attributes={"user.id": user_id, "session.id": session_id})"""
    advice = {
        Gap.CONTENT: "Take `gen_ai_unredacted_attributes=` out of `OTEL_SEMCONV_STABILITY_OPT_IN`, "
        "or make it `gen_ai_unredacted_attributes=gen_ai.*`.",
        Gap.USER: 'Pass `trace_attributes={"user.id": user_id}` to `Agent`. Leave '
        "`wait_for_writes` on in `add_tool_config`: a background write is a trace with no user.",
        Gap.IDS: "Strands' memory spans have no record ids, so memories are told apart by their "
        "text. For ids, have the store send `create_memory` and `search_memory` spans with "
        "`gen_ai.memory.records`, and its name as `gen_ai.memory.store.id`.",
        Gap.WRITES: "Automatic extraction does not trace what it saves. Have the store's `add` "
        "send a `create_memory` span, or let the model save with "
        "`MemoryManager(stores, add_tool_config=True)`.",
    }

    def claims(self, span: Span) -> bool:
        attributes = span.attributes
        return _PROVIDER in (
            attributes.get("gen_ai.system"),
            attributes.get("gen_ai.provider.name"),
        )

    def role(self, span: Span) -> Role:
        return _ROLES.get(first_id(span.attributes, "gen_ai.operation.name")) or super().role(span)

    def tool_call(self, span: Span) -> ToolCall | None:
        attributes = span.attributes
        asked, answered = (
            next((part for turn in turns for part in as_dicts(turn.get("parts"))), {})
            for turns in (_turns(span, "input"), _turns(span, "output"))
        )
        arguments = parsed(
            _shown(attributes.get("gen_ai.tool.call.arguments"))
            or _in_event(span, "gen_ai.tool.message", "content")
            or asked.get("arguments")
        )
        result = _unwrapped(
            _shown(attributes.get("gen_ai.tool.call.result"))
            or _in_event(span, "gen_ai.choice", "message")
            or answered.get("response")
        )
        # The memory manager has only queued these. Each one's own span tells how it ended.
        queued = "entries" in as_dict(arguments) and as_dict(result).keys() == {"accepted"}
        return ToolCall(
            name=first_id(attributes, "gen_ai.tool.name"),
            arguments=arguments,
            result=result,
            failed=queued or has_failed(span) or attributes.get("gen_ai.tool.status") == "error",
            id=first_id(attributes, "gen_ai.tool.call.id"),
        )

    def inputs(self, span: Span) -> list[Message]:
        # A tool's arguments are dressed as messages, and a cycle repeats its model call.
        if self.role(span) not in (Role.AGENT, Role.MODEL):
            return []
        turns = [{"role": "system", "parts": message_content(span, "gen_ai.system_instructions")}]
        turns += _turns(span, "input")
        turns += [
            {"role": role, "parts": event["attributes"].get("content")}
            for event in span.events
            if (role := EVENT_ROLES.get(event["name"]))
        ]
        return _conversation(turns)

    def outputs(self, span: Span) -> list[Message]:
        if self.role(span) not in (Role.AGENT, Role.MODEL):
            return []
        choice = {"role": "assistant", "parts": _in_event(span, "gen_ai.choice", "message")}
        return _conversation([*_turns(span, "output"), choice])

    def memory_events(self, span: Span) -> list[MemoryEvent]:
        match span.attributes.get("gen_ai.operation.name"):
            case "memory.add":
                return _writes(span)
            case "memory.search":
                return _search(span)
        return super().memory_events(span)


def _writes(span: Span) -> list[MemoryEvent]:
    stores = _stores(span)
    content = text(_in_event(span, "memory.content", "content") or span.attributes.get("content"))
    failures = number(span.attributes.get("memory.store.failure_count"))
    failed = set(stores) if has_failed(span) or failures else set()
    # When only some stores fail, the error lists them, and the others did save it.
    listed = set(span.status_message.partition("store writes failed: ")[2].split(", "))
    if len(listed) == failures and listed <= failed:
        failed = listed
    return [
        MemoryEvent(
            Op.WRITE,
            Outcome.FAILED if store in failed else Outcome.REPORTED,
            store,
            content=content,
        )
        for store in stores
    ]


def _search(span: Span) -> list[MemoryEvent]:
    stores, attributes = _stores(span), span.attributes
    query = _in_event(span, "memory.query", "content")
    # A search swallows its stores' errors, and only counts them.
    failures = number(attributes.get("memory.store.failure_count")) or 0
    failed = has_failed(span) or failures >= len(stores)
    outcome = Outcome.FAILED if failed else Outcome.REPORTED
    # With `gen_ai_span_attributes_only`, the results overwrite the query in one attribute.
    hits = records(_in_event(span, "memory.results", "content") or attributes.get("content"))
    return [MemoryEvent(Op.SEARCH, outcome, store, content=text(query)) for store in stores] + [
        MemoryEvent(
            Op.READ,
            store=first_id(hit, "store_name") or (stores[0] if len(stores) == 1 else ""),
            content=text(hit["content"]),
            metadata=as_dict(hit.get("metadata")),
        )
        for hit in hits
        if not failed and hit.get("content")
    ]


def _stores(span: Span) -> list[str]:
    names = parsed(span.attributes.get("memory.store.names"))
    return list(dict.fromkeys(map(identifier, names if isinstance(names, list) else ()))) or [""]


def _shown(value: Any) -> Any:
    return None if value == _HIDDEN else value


def _in_event(span: Span, name: str, key: str) -> Any:
    return _shown(next((e["attributes"].get(key) for e in span.events if e["name"] == name), None))


def _turns(span: Span, direction: str) -> list[dict[str, Any]]:
    return as_dicts(message_content(span, f"gen_ai.{direction}.messages"))


def _unwrapped(result: Any) -> Any:
    """A tool's result is a list of blocks, each of text or JSON."""
    blocks = as_dicts(result)
    values = [block[key] for block in blocks for key in ("text", "json") if key in block]
    if not values:
        return parsed(result)
    return parsed(values[0]) if len(values) == 1 else "\n".join(text(v) or "" for v in values)


def _conversation(turns: list[dict[str, Any]]) -> list[Message]:
    return with_tool_names(message for turn in turns for message in _messages(turn))


def _messages(turn: dict[str, Any]) -> Iterator[Message]:
    """Reads the convention's parts and Bedrock's blocks alike."""
    speaker, parts = SPEAKERS.get(first_id(turn, "role"), PROMPT), _shown(turn.get("parts"))
    for part in as_dicts(parts) or ([{"text": parts}] if isinstance(parts, str) else []):
        match part:
            case {"toolUse": dict(use)}:
                yield request(first_id(use, "name"), use.get("input"), first_id(use, "toolUseId"))
            case {"type": "tool_call"}:
                yield request(first_id(part, "name"), part.get("arguments"), first_id(part, "id"))
            case {"toolResult": dict(reply)}:
                result = _unwrapped(reply.get("content"))
                result = {"error": result or True} if reply.get("status") == "error" else result
                yield answer("", result, first_id(reply, "toolUseId"))
            case {"type": "tool_call_response"}:
                yield answer("", _unwrapped(part.get("response")), first_id(part, "id"))
            case {"type": "reasoning"}:
                continue
            case {"injected": {"text": str(said)}}:
                yield Message(PROMPT, text(said) or "")
            case {"text": str(said)} | {"type": "text", "content": str(said)}:
                # Recalled memories are put into the user's turn, but the user did not say them.
                recalled = said.lstrip().startswith("<memory>\n<entry")
                yield Message(PROMPT if recalled else speaker, text(said) or "")

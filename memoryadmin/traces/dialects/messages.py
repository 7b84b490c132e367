"""Conversations in the GenAI convention's shape, and in the providers' shapes that stand in."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from memoryadmin.ledger.words import SourceType
from memoryadmin.traces.dialects.base import PROMPT, SPEAKERS, TOOL_CALL, Message
from memoryadmin.traces.dialects.values import as_dict, as_dicts, first_id, text


def conversation(turns: Iterable[dict[str, Any]]) -> list[Message]:
    """A turn has a `role`, and either `parts` or OpenAI's `content` and `tool_calls`."""
    return with_tool_names(message for turn in turns for message in _turn(turn))


def with_tool_names(messages: Iterable[Message]) -> list[Message]:
    """A result often names only its call, and the call names the tool."""
    found = list(messages)
    tools = {m.call_id: m.name for m in found if m.type == TOOL_CALL and m.call_id}
    return [
        replace(m, name=tools[m.call_id]) if not m.name and m.call_id in tools else m for m in found
    ]


def request(name: str, arguments: Any, call_id: str) -> Message:
    said = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    return Message(TOOL_CALL, text(said) or "{}", name, call_id=call_id)


def answer(name: str, result: Any, call_id: str) -> Message:
    return Message(SourceType.TOOL_RESULT, text(result) or "", name, call_id=call_id)


def recorded_conversation(value: Any, role: str) -> list[Message]:
    """From whatever a function took or returned.

    Bare text is what `role` said. Data that has no speaker is left out, not guessed at.
    """
    if isinstance(value, str):
        # JSON that was cut short mixes the words of every speaker.
        is_cut = value.startswith(('{"', "[{"))
        return [] if is_cut else conversation([{"role": role, "content": value}])
    whole = as_dict(value)
    turns = as_dicts(whole.get("messages", value)) or [whole]
    return conversation(turn for found in turns if (turn := _recorded_turn(found)))


def _recorded_turn(turn: dict[str, Any]) -> dict[str, Any] | None:
    """LangChain's messages, in OpenAI's shape."""
    role = first_id(turn, "role", "type").lower()
    if role not in SPEAKERS:
        return None
    calls = [
        {"function": {"name": call.get("name"), "arguments": call.get("args")}} | call
        for call in as_dicts(turn.get("tool_calls"))
    ]
    return turn | {"role": role, "tool_calls": calls, "id": None}


def passage_of(document: Any) -> str:
    fields = as_dict(document)
    keys = ("page_content", "pageContent", "content", "text")
    return text(next((fields[key] for key in keys if key in fields), document)) or ""


def _turn(turn: dict[str, Any]) -> Iterator[Message]:
    speaker, name = SPEAKERS.get(first_id(turn, "role").lower(), PROMPT), first_id(turn, "name")
    content = turn.get("content")
    parts = as_dicts(turn.get("parts"))
    if not parts and isinstance(content, list):
        parts = as_dicts(content)
    if not parts and content is not None:
        parts = [{"type": "text", "content": content}]

    for part in parts:
        match part.get("type"):
            case "tool_call":
                yield request(first_id(part, "name"), part.get("arguments"), first_id(part, "id"))
            case "tool_call_response":
                yield answer(name, part.get("response", part.get("result")), first_id(part, "id"))
            case "server_tool_call":  # the provider's own tool, such as its web search
                yield request(
                    first_id(part, "name"), part.get("server_tool_call"), first_id(part, "id")
                )
            case "server_tool_call_response":
                response = part.get("server_tool_call_response")
                tool = first_id(as_dict(response), "type").removesuffix("_tool_result")
                yield answer(tool, response, first_id(part, "id"))
            case "tool_use" | "server_tool_use":  # Anthropic's own form
                yield request(first_id(part, "name"), part.get("input"), first_id(part, "id"))
            case str(type_) if type_.endswith("tool_result"):
                yield answer("", part.get("content"), first_id(part, "tool_use_id"))
            case "compaction":  # the model's summary, in whoever's turn it is sent back
                yield Message(SourceType.MODEL, text(part.get("content")) or "", "compaction")
            case "text":
                said = text(part.get("content", part.get("text"))) or ""
                yield Message(speaker, said, name, call_id=first_id(turn, "tool_call_id", "id"))
    for call in as_dicts(turn.get("tool_calls")):
        function = as_dict(call.get("function"))
        yield request(first_id(function, "name"), function.get("arguments"), first_id(call, "id"))

"""The conversation in a checkpoint: its size, and whether it has been cut."""

import json
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.base import Checkpoint

CHARACTERS_A_TOKEN = 4
MAX_CHARACTERS = 200_000

_ROLES = {"human": "user", "ai": "assistant"}


def messages_in(checkpoint: Checkpoint) -> list[BaseMessage] | None:
    """None unless the state keeps them whole, under `messages`."""
    messages = checkpoint["channel_values"].get("messages")
    is_history = isinstance(messages, list) and all(isinstance(m, BaseMessage) for m in messages)
    return list(messages or ()) if is_history else None


def size_of(messages: list[BaseMessage] | None) -> dict[str, Any]:
    """The tokens are an estimate."""
    if messages is None:
        return {}
    tokens = sum(len(str(message.content)) for message in messages) // CHARACTERS_A_TOKEN
    return {"memoryadmin.session.items": len(messages), "memoryadmin.session.tokens": tokens}


def was_cut(before: list[BaseMessage], after: list[BaseMessage]) -> bool:
    return not {message.id for message in before} <= {message.id for message in after}


def as_json(messages: list[BaseMessage]) -> str:
    """In the GenAI convention."""
    turns, room = [], MAX_CHARACTERS
    for message in messages:
        if text := str(message.text)[: max(0, room)]:
            room -= len(text)
            parts = [{"type": "text", "content": text}]
            turns.append({"role": _ROLES.get(message.type, message.type), "parts": parts})
    return json.dumps(turns)

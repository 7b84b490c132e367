"""A session's history, as its spans tell of it."""

import json
from collections.abc import Iterable

CHARACTERS_A_TOKEN = 4
MAX_CHARACTERS = 200_000


def size_attributes(items: int, texts: Iterable[str]) -> dict[str, int]:
    """The tokens are an estimate."""
    tokens = sum(map(len, texts)) // CHARACTERS_A_TOKEN
    return {"memoryadmin.session.items": items, "memoryadmin.session.tokens": tokens}


def as_messages(turns: Iterable[tuple[str, str]]) -> str:
    """Each role and its text, as JSON in the GenAI convention."""
    messages, room = [], MAX_CHARACTERS
    for role, whole in turns:
        if text := whole[:room]:
            room -= len(text)
            messages.append({"role": role, "parts": [{"type": "text", "content": text}]})
    return json.dumps(messages)

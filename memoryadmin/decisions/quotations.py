"""Recognises a memory in a prompt by its text."""

import re
from collections.abc import Iterable

from memoryadmin.ledger.words import SourceType
from memoryadmin.traces.dialects.base import TOOL_CALL, Message

MIN_CHARACTERS = 8

_WORD_CHARACTER = re.compile(r"\w")
# Not as a user does, in “Add this to your memory: …”.
_ANNOUNCES_MEMORIES = re.compile(
    r"(?<!\byour )(?<!\bmy )(?<!\b(?:to|in) )memor(y|ies)|memor(y|ies)[^\w\n]{0,9}\n"
    r"|<facts?>|known about|past.conversations",
    re.IGNORECASE,
)


def carriers(messages: Iterable[Message]) -> list[Message]:
    """Where an application puts memories. What a user types may be their source instead."""
    return [
        message
        for message in messages
        if message.type not in (SourceType.USER_MESSAGE, SourceType.MODEL, TOOL_CALL)
        or (message.type == SourceType.USER_MESSAGE and _ANNOUNCES_MEMORIES.search(message.text))
    ]


def flat(text: str) -> str:
    """The same whether or not it was wrapped, indented or put into JSON."""
    return " ".join(text.replace("\\n", " ").replace('\\"', '"').split()).casefold()


def is_quoted(content: str, flat_text: str) -> bool:
    """As whole words, in a script that has spaces. A pattern for each memory would be slow."""
    wanted, start = flat(content).rstrip("."), -1
    while len(wanted) >= MIN_CHARACTERS and (start := flat_text.find(wanted, start + 1)) >= 0:
        end = start + len(wanted)
        neighbours = flat_text[max(0, start - 1) : start] + flat_text[end : end + 1]
        if not (wanted.isascii() and _WORD_CHARACTER.search(neighbours)):
            return True
    return False

"""Lets the gate judge an edit of a long text without being sent the text."""

import re
from collections.abc import Callable
from typing import Any

from memoryadmin_sdk.parts import common_length, parsed

LONG_TEXT = 4000  # characters
MARGIN = 3  # lines, in which a secret's name may stand

_LINE_NUMBER = re.compile(r"^\s*\d+[\t→:|] ?")


def excerpt_of(question: dict[str, Any]) -> dict[str, Any] | None:
    """The same question, about only the lines from its first change to its last."""
    old, new = question["base"] or "", question["content"]
    # Without its first line, the gate could not tell a key from any other text.
    if len(old) < LONG_TEXT or "PRIVATE KEY" in old or not _are_texts(old, new):
        return None
    was, now = old.split("\n"), new.split("\n")
    start = common_length(was, now)
    tail = max(0, common_length(was[start:][::-1], now[start:][::-1]) - MARGIN)
    base, content = ("\n".join(x[max(0, start - MARGIN) : len(x) - tail]) for x in (was, now))
    if 2 * len(content) > len(new) or not _are_texts(base, content):
        return None
    rest_of = without_lines_of(old)
    context = [
        item
        if item["type"] in ("user_message", "model")
        else item | {"text": rest_of(item["text"])}
        for item in question["context"]
    ]
    return question | {"base": base, "content": content, "context": context, "value": None}


def without_lines_of(document: str) -> Callable[[str], str]:
    """A run has usually read the document that it edits, which is no source of the edit."""
    lines = {*map(str.strip, _lines_of(document))} - {""}

    def rest_of(text: str) -> str:
        each = _lines_of(shorter := text.replace(document, "") if len(document) > 40 else text)
        kept = [
            line
            for line in each
            if line.strip() not in lines and _LINE_NUMBER.sub("", line).strip() not in lines
        ]
        return "\n".join(kept) if len(kept) < len(each) else shorter

    return rest_of


def _lines_of(text: str) -> list[str]:
    """A tool's result may be JSON, in which line ends are spelt out."""
    return text.replace("\\n", "\n").split("\n")


def _are_texts(*texts: str) -> bool:
    return all("\n" in text and isinstance(parsed(text), str) for text in texts)

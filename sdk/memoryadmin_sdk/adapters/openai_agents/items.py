"""A session's items, as the gate and the ledger read them."""

from collections.abc import Iterator, Sequence
from typing import Any

from memoryadmin_sdk.adapters.transcripts import as_messages, size_attributes
from memoryadmin_sdk.content import text_of
from memoryadmin_sdk.conversation import Said, said_by

Items = Sequence[Any]

ALL = 2**31 - 1  # without a limit, a session applies the one in its settings

_ATTACHMENTS = ("input_image", "input_file", "input_audio", "computer_screenshot")


def said_in(items: Items, earlier: Items = ()) -> list[Said]:
    """A tool is named only in its call, which may be among the `earlier` items."""
    tools = {item.get("call_id"): item["name"] for item in (*earlier, *items) if "name" in item}
    return [
        said
        for item in items
        for role, text in _turn(item)
        for said in said_by(role, text, _speaker(item, tools) if role == "tool" else "")
    ]


def size_of(items: Items) -> dict[str, int]:
    return size_attributes(len(items), (text for item in items for _, text in _turn(item)))


def as_json(items: Items) -> str:
    """A compaction item is encrypted, so it shows nothing."""
    return as_messages(turn for item in items for turn in _turn(item))


def _speaker(item: Any, tools: dict[Any, str]) -> str:
    return tools.get(item["call_id"], "") if "call_id" in item else item.get("name", item["type"])


def _turn(item: Any) -> Iterator[tuple[str, str]]:
    if "role" in item:
        yield item["role"], _text(item.get("content") or "")
    elif "type" in item and (result := item.get("output") or item.get("results")):
        yield "tool", _text(result)


def _text(content: Any) -> str:
    """Without images and files."""
    if isinstance(content, list) and all(isinstance(part, dict) for part in content):
        parts = [part for part in content if part.get("type") not in _ATTACHMENTS]
        return "\n".join(text_of(part.get("text", part)) for part in parts)
    is_attachment = isinstance(content, dict) and content.get("type") in _ATTACHMENTS
    return "" if is_attachment else text_of(content)

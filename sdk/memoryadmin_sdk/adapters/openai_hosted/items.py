"""What the items of a conversation say, for the gate to find a memory's source in."""

from typing import Any

from memoryadmin_sdk.conversation import Said, said_by


def said_in(items: str | list[dict[str, Any]] | None) -> list[Said]:
    if isinstance(items, str):
        return said_by("user", items)
    said, tools = [], {}
    for item in items or ():
        if "name" in item:
            tools[item.get("call_id")] = item["name"]
        if "role" in item:
            said += said_by(item["role"], _text(item.get("content")))
        elif "output" in item:
            said += said_by("tool", _text(item["output"]), tools.get(item.get("call_id"), ""))
    return said


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(filter(None, map(_text, content)))
    if isinstance(content, dict):
        content = content.get("text") or content.get("stdout")
    return content if isinstance(content, str) else ""

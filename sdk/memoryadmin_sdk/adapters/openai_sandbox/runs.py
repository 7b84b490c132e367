"""What was said in a sandbox's runs, from the logs that its memory is made of."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from memoryadmin_sdk.conversation import Said, said_by


def said_in(logs: Iterable[str]) -> list[Said]:
    said: list[Said] = []
    for line in (line for log in logs for line in log.split("\n")):
        # The agent can write to these files too.
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            run = json.loads(line)
            said += _said([*run["input"], *run["generated_items"]])
    return said


def _said(items: list[dict[str, Any]]) -> Iterator[Said]:
    tools = {item.get("call_id"): item["name"] for item in items if "name" in item}
    for item in items:
        if "output" in item:
            yield from said_by("tool", _text(item["output"]), tools.get(item.get("call_id"), ""))
        else:
            yield from said_by(item.get("role", ""), _text(item.get("content")))


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(map(_text, content))
    if isinstance(content, dict):
        return _text(content.get("text") or content.get("stdout"))
    return str(content or "")

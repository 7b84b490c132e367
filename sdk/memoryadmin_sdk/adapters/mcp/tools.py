"""A tool's call and its result, as plain data."""

from collections.abc import Callable
from typing import Any, NamedTuple

from memoryadmin_sdk.paths import parsed
from memoryadmin_sdk.tool_results import has_failed

Json = dict[str, Any]
Caller = Callable[[str, Json], Json]  # calls a tool with arguments, and returns its result


class Call(NamedTuple):
    tool: str
    arguments: Json


class ToolError(Exception):
    """The call did not do its work."""


def data_of(result: Json, does: str, arguments: Json) -> Any:
    """What a tool answered, out of MCP's wrappers. Raises unless the call is over and succeeded."""
    texts = [block.get("text", "") for block in result.get("content") or ()]
    if result.get("isError"):
        raise ToolError(" ".join(texts))
    if "task" in result or result.get("resultType", "complete") != "complete":
        raise ToolError("The server has not finished the call.")
    data = result.get("structuredContent")
    if data is None:
        data = parsed(texts[0]) if len(texts) == 1 else [*map(parsed, texts)]
    elif isinstance(data, dict) and list(data) == ["result"]:  # around a value that is no object
        data = parsed(data["result"])
    if has_failed(does, arguments, data):
        raise ToolError(str((isinstance(data, dict) and data.get("error")) or data))
    return data


def text_result(text: str, *, is_error: bool = False) -> Json:
    return {"content": [{"type": "text", "text": text}], "isError": is_error}

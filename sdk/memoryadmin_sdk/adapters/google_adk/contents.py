"""What Google's `Content` shows of a conversation. Memory Bank takes the same type."""

from collections.abc import Iterable, Iterator
from typing import Any

from google.genai.types import Content

from memoryadmin_sdk.conversation import Said, said_by


def said_in(contents: Iterable[Content | None]) -> list[Said]:
    """A tool's result comes under the role `user`, and must not pass for the user's words."""
    said: list[Said] = []
    for content in filter(None, contents):
        for part in content.parts or ():
            if result := part.function_response:
                said += said_by("tool", words_in(result.response), result.name or "")
            elif other := part.code_execution_result or part.tool_response:
                said += said_by("tool", words_in(other.model_dump(mode="json", exclude_none=True)))
            elif not part.thought:
                said += said_by("assistant" if content.role == "model" else "user", part.text or "")
    return said


def words_in(value: Any) -> str:
    """Without JSON's escapes, which would break up the passages that the gate looks for."""
    return "\n".join(_leaves(value))


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from (f"{key}: {words_in(inner)}" for key, inner in value.items())
    elif isinstance(value, list | tuple):
        yield from map(words_in, value)
    elif value is not None:
        yield str(value)

"""Messages to an agent: what the gate is shown of them, and what a held one is answered with."""

from typing import Any

import httpx
from letta_client import AsyncLetta, AsyncStream, Stream
from letta_client.types.agents import LettaResponse, LettaStreamingResponse, Run
from pydantic_core import to_json, to_jsonable_python

from memoryadmin_sdk.conversation import Said, said_by

_STOPPED = {"message_type": "stop_reason", "stop_reason": "cancelled"}


def messages_in(given: dict[str, Any]) -> list[dict[str, Any]]:
    short = [{"role": "user", "content": given["input"]}] if given.get("input") else []
    return list(to_jsonable_python([*(given.get("messages") or ()), *short]))


def said_in(messages: list[dict[str, Any]]) -> list[Said]:
    said = []
    for message in messages:
        content = message.get("content") or ""
        said += said_by(message.get("role", ""), _text(content), message.get("name") or "")
        returns = [*(message.get("tool_returns") or ()), *(message.get("approvals") or ())]
        for part in [*returns, *([] if isinstance(content, str) else content)]:
            for field in ("tool_return", "content", "stdout", "stderr"):
                said += said_by("tool", _text(part.get(field) or ""))
    return said


def _text(content: str | list[Any]) -> str:
    parts = [content] if isinstance(content, str) else content
    return "\n".join(part if isinstance(part, str) else part.get("text", "") for part in parts)


def held_answer(client: Any, call: str, agent_id: str, streaming: bool | None) -> Any:
    """A run that was cancelled before its first step, in the shape that this call returns."""
    if call.endswith("create_async"):
        return Run(id="", agent_id=agent_id, status="cancelled", stop_reason="cancelled")
    if not streaming and call == "agents.messages.create":
        return LettaResponse.construct(messages=[], stop_reason=_STOPPED, usage={"step_count": 0})
    events = httpx.Response(200, content=b"data: %b\n\n" % to_json(_STOPPED))
    stream: Any = AsyncStream if isinstance(client, AsyncLetta) else Stream
    return stream(cast_to=LettaStreamingResponse, response=events, client=client)

"""What Memory Bank is given to extract from: as a reviewer reads it, and as it is sent."""

from typing import Any

from agentplatform._genai.sessions import Sessions
from google.genai.types import Content, Part

from memoryadmin_sdk.adapters.google_adk.contents import words_in

Request = dict[str, Any]  # a call's arguments as JSON, without its bank, scope and config


def events_in(request: Request) -> list[dict[str, Any]]:
    return list(request.get("direct_contents_source", {}).get("events", ()))


def contents_in(request: Request) -> list[Content]:
    return [Content.model_validate(event.get("content", {})) for event in events_in(request)]


def transcript(request: Request) -> str:
    facts = request.get("direct_memories_source", {}).get("direct_memories", ())
    lines = [
        _line(content.role or "user", part)
        for content in contents_in(request)
        for part in content.parts or ()
    ]
    return "\n".join([*lines, *map(_fact, facts)])


def approved(text: str, options: dict[str, Any]) -> Request:
    """The request as it was made, or else the reviewer's text in place of its whole source."""
    request: Request = options["request"]
    if text == transcript(request):
        return request
    if "direct_memories_source" in request:
        return request | {"direct_memories_source": {"direct_memories": [{"fact": text}]}}
    message = {"content": {"role": "user", "parts": [{"text": text}]}}
    return request | {"direct_contents_source": {"events": [message]}}


def from_session(api: Any, source: Any) -> tuple[dict[str, str], dict[str, Any]]:
    """A hosted session's scope and events. It may grow while it waits, so these are sent."""
    sessions = Sessions(api)
    events = [
        {"content": event.content}
        for event in sessions.events.list(name=source.session)
        if event.content
        and (not source.start_time or source.start_time.astimezone() <= event.timestamp)
        and (not source.end_time or event.timestamp < source.end_time.astimezone())
    ]
    return {"user_id": sessions.get(name=source.session).user_id or ""}, {"events": events}


def _fact(memory: dict[str, Any]) -> str:
    return str(memory.get("fact", ""))


def _line(role: str, part: Part) -> str:
    shown = part.model_dump(
        mode="json", exclude_none=True, exclude={"inline_data": {"data"}, "thought_signature": True}
    )
    if result := part.function_response:
        role, shown = f"tool {result.name}", shown | {"function_response": result.response}
    return f"{role}: {words_in(next(iter(shown.values())) if len(shown) == 1 else shown)}"

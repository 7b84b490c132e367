"""Google's Agent Development Kit: the GenAI convention, and Gemini's shapes in its older forms."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from memoryadmin.ledger.words import Role, SourceType
from memoryadmin.traces.dialects.base import TOOL_CALL, Gap, Message, ToolCall
from memoryadmin.traces.dialects.genai import GenAI, has_failed
from memoryadmin.traces.dialects.messages import answer, conversation, request
from memoryadmin.traces.dialects.values import as_dict, as_dicts, first_id, parsed, text
from memoryadmin.traces.spans import Span

_SCOPE = "gcp.vertex.agent"
_PLACEHOLDERS = ("<elided>", "<not specified>", "<not serializable>")
_AWAITS_APPROVAL = "This tool call requires confirmation"
_INPUT_EVENTS = {"gen_ai.system.message": "system", "gen_ai.user.message": "user"}
_OUTPUT_EVENTS = {"gen_ai.choice": "model"}
_POSITIONAL_ID = re.compile(r"(.+)_\d{1,3}")


class ADK(GenAI):
    name = "Google ADK"
    packages = "google-adk"
    setup = """\
import os

os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "SPAN_ONLY"

# Call this for each turn, with your own Runner.
async def answer(runner, user_id, session_id, message):
    with provider.get_tracer("app").start_as_current_span("turn", attributes={"user.id": user_id}):
        events = runner.run_async(user_id=user_id, session_id=session_id, new_message=message)
        return [event async for event in events]"""
    advice = {
        Gap.CONTENT: "Set `OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY`; `true` "
        "sends content to logs only. With `ADK_TELEMETRY_SCHEMA_VERSION_OPT_IN=1`, or an older "
        "ADK, set `ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS=true`.",
        Gap.USER: "ADK's spans name no user. Set `user.id` on a span around `runner.run_async`.",
        Gap.IDS: "Recall with the `load_memory` tool, and have the memory service set "
        "`MemoryEntry.id`. `preload_memory` leaves only prose in the prompt.",
        Gap.WRITES: "`add_session_to_memory` makes no span. Call it in a span whose "
        "`gen_ai.operation.name` is `upsert_memory`, and set `gen_ai.memory.records`.",
    }

    def claims(self, span: Span) -> bool:
        return span.scope == _SCOPE or "gcp.vertex.agent.event_id" in span.attributes

    def role(self, span: Span) -> Role:
        attributes = span.attributes
        if attributes.get("gen_ai.tool.name") == "(merged tools)":
            return Role.OTHER  # each of the parallel calls has its own span too
        if "gcp.vertex.agent.tool_call_args" in attributes:
            return Role.TOOL
        if "gcp.vertex.agent.llm_request" in attributes:
            return Role.MODEL
        return super().role(span)

    def thread(self, span: Span) -> str:
        return first_id(span.attributes, "gcp.vertex.agent.session_id")

    def tool_call(self, span: Span) -> ToolCall | None:
        attributes = span.attributes
        arguments = attributes.get("gen_ai.tool.call.arguments")
        result = attributes.get("gen_ai.tool.call.result")
        if arguments is None:
            # In the legacy form, "{}" stands for content that is switched off.
            arguments = as_dict(attributes.get("gcp.vertex.agent.tool_call_args")) or None
            response = attributes.get("gcp.vertex.agent.tool_response")
            result = None if arguments is None and response == "{}" else response
        return ToolCall(
            name=first_id(attributes, "gen_ai.tool.name"),
            arguments=_shown(parsed(arguments)),
            result=_result(result),
            failed=has_failed(span),
            id=_shown(first_id(attributes, "gen_ai.tool.call.id")) or "",
        )

    def inputs(self, span: Span) -> list[Message]:
        sent = as_dict(span.attributes.get("gcp.vertex.agent.llm_request"))
        found = [*_said(as_dict(sent.get("config")).get("system_instruction"), "system")]
        for content in as_dicts(sent.get("contents")):
            found += _said(content, "user")
        found += _logged(span, _INPUT_EVENTS)
        return _plain(found or super().inputs(_without_logged(span)))

    def outputs(self, span: Span) -> list[Message]:
        response = as_dict(span.attributes.get("gcp.vertex.agent.llm_response"))
        found = [*_said(response.get("content"), "model"), *_logged(span, _OUTPUT_EVENTS)]
        return _plain(found or super().outputs(_without_logged(span)))


def _shown(value: Any) -> Any:
    return None if value in _PLACEHOLDERS else value


def _result(response: Any) -> Any:
    match response := parsed(response):
        case {"error": str(error)} if error.startswith(_AWAITS_APPROVAL):
            return None
        case {"result": value} if len(response) == 1:
            # ADK wraps whatever is not a dict. A tool that returns nothing has still answered.
            return "" if value is None else _shown(parsed(value))
    return _shown(response)


def _logged(span: Span, roles: dict[str, str]) -> Iterator[Message]:
    for event in span.events:
        if role := roles.get(event["name"]):
            yield from _said(event["attributes"].get("content"), role)


def _without_logged(span: Span) -> Span:
    names = _INPUT_EVENTS | _OUTPUT_EVENTS
    return replace(span, events=[event for event in span.events if event["name"] not in names])


def _said(content: Any, role: str) -> Iterator[Message]:
    """Gemini's content is text, or a role and parts. Its own role wins over the event's."""
    turn = as_dict(content)
    role = role if role == "system" else first_id(turn, "role") or role
    for part in as_dicts(turn["parts"]) if "parts" in turn else [{"text": _shown(content)}]:
        if call := as_dict(part.get("function_call") or part.get("functionCall")):
            yield request(first_id(call, "name"), call.get("args") or {}, first_id(call, "id"))
        elif reply := as_dict(part.get("function_response") or part.get("functionResponse")):
            yield answer(first_id(reply, "name"), reply.get("response"), first_id(reply, "id"))
        elif part.get("text") and not part.get("thought"):
            yield from conversation([{"role": role, "content": text(part["text"])}])


def _plain(messages: Iterable[Message]) -> list[Message]:
    found = []
    for message in messages:
        if message.type == SourceType.TOOL_RESULT:
            message = replace(message, text=text(_result(message.text)) or "")
        # Where the model gave no id, ADK makes one of the tool's name and the part's position.
        # It recurs, and is not the id on the tool's span, so it must not pair anything.
        made_up = _POSITIONAL_ID.fullmatch(message.call_id)
        is_tool = message.type in (TOOL_CALL, SourceType.TOOL_RESULT)
        if is_tool and made_up and message.name == made_up[1]:
            message = replace(message, call_id="")
        found.append(message)
    return found

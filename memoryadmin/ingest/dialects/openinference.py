"""OpenInference, the conventions of Arize Phoenix's instrumentors."""

from typing import Any

from memoryadmin.ingest.dialects.base import PROMPT, SPEAKERS, Dialect, Message, ToolCall
from memoryadmin.ingest.dialects.values import as_dict, first_id, numbered, parsed, text
from memoryadmin.ingest.spans import Span
from memoryadmin.ledger.words import Role, SourceType

_ROLES = {"AGENT": Role.AGENT, "LLM": Role.MODEL, "TOOL": Role.TOOL, "RETRIEVER": Role.RETRIEVAL}


class OpenInference(Dialect):
    def claims(self, span: Span) -> bool:
        return "openinference.span.kind" in span.attributes

    def role(self, span: Span) -> Role:
        return _ROLES.get(first_id(span.attributes, "openinference.span.kind").upper(), Role.OTHER)

    def user(self, span: Span) -> str:
        return first_id(as_dict(span.attributes.get("metadata")), "user_id")

    def tool_call(self, span: Span) -> ToolCall | None:
        attributes = span.attributes
        result, failed = attributes.get("output.value"), span.failed
        # LangChain wraps a tool's answer in a serialised message.
        if (wrapper := as_dict(result)).get("type") == "tool" and "data" in wrapper:
            message = as_dict(wrapper["data"])
            result, failed = message.get("content"), failed or message.get("status") == "error"
        return ToolCall(
            name=first_id(attributes, "tool.name") or span.name,
            arguments=parsed(attributes.get("input.value")),
            result=text(result),
            failed=failed,
        )

    def messages(self, span: Span) -> list[Message]:
        attributes = span.attributes
        turns = numbered(attributes, "llm.input_messages") + numbered(
            attributes, "llm.output_messages"
        )
        tools = {
            first_id(call, "tool_call.id"): first_id(call, "tool_call.function.name")
            for turn in turns
            for call in numbered(turn, "message.tool_calls")
        }
        return [_message(turn, tools) for turn in turns] + [
            Message(SourceType.DOCUMENT, text(item.get("document.content")) or "", span.name)
            for item in numbered(attributes, "retrieval.documents")
        ]


def _message(turn: dict[str, Any], tools: dict[str, str]) -> Message:
    parts = [turn.get("message.content")]
    parts += [part.get("message_content.text") for part in numbered(turn, "message.contents")]
    return Message(
        SPEAKERS.get(first_id(turn, "message.role").lower(), PROMPT),
        "\n".join(dict.fromkeys(said for part in parts if (said := text(part)))),
        first_id(turn, "message.name") or tools.get(first_id(turn, "message.tool_call_id"), ""),
    )

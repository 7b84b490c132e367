"""Langfuse's SDKs, whose observations hold whatever the application or an integration put in."""

from memoryadmin.ledger.words import Role, SourceType
from memoryadmin.traces.dialects.base import Dialect, Gap, Message, ToolCall
from memoryadmin.traces.dialects.messages import passage_of, recorded_conversation
from memoryadmin.traces.dialects.values import (
    as_dict,
    call_arguments,
    first_id,
    parsed,
)
from memoryadmin.traces.spans import Span
from memoryadmin.traces.tools.names import op_named

_TYPE = "langfuse.observation.type"
_INPUT = "langfuse.observation.input"
_OUTPUT = "langfuse.observation.output"
_ROLES = {
    "agent": Role.AGENT,
    "generation": Role.MODEL,
    "tool": Role.TOOL,
    "retriever": Role.RETRIEVAL,
}


class Langfuse(Dialect):
    name = "Langfuse"
    packages = "langfuse"
    setup = """\
from langfuse import Langfuse, observe, propagate_attributes

Langfuse(tracer_provider=provider)  # with its usual keys; the spans go to both

@observe(as_type="tool")
def save_memory(content):
    return {"id": "drink"}  # save it in your store here, and return its id

with propagate_attributes(user_id="ann", session_id="chat-1"):
    save_memory(content="Likes green tea")"""
    advice = {
        Gap.CONTENT: "Unset `LANGFUSE_OBSERVE_DECORATOR_IO_CAPTURE_ENABLED`, and leave "
        "`capture_input` and `capture_output` on. Call memory functions with keyword arguments: "
        "positional ones are recorded without their names.",
        Gap.USER: "Run the agent inside `propagate_attributes(user_id=…)`.",
        Gap.IDS: "Return the record's `id` from the function that saves it, and with each hit.",
        Gap.WRITES: 'Put `@observe(as_type="tool")` on the function that saves, and have it '
        "return something: a call with no output counts as unanswered.",
    }

    def claims(self, span: Span) -> bool:
        # Other libraries add the type to their own spans, as a hint for Langfuse's pages.
        return _TYPE in span.attributes and "gen_ai.operation.name" not in span.attributes

    def role(self, span: Span) -> Role:
        type_ = first_id(span.attributes, _TYPE).lower()
        # A bare `@observe()` makes a "span", so only its name shows a memory function.
        if type_ in ("span", "retriever") and op_named(span.name):
            return Role.TOOL
        return _ROLES.get(type_, Role.OTHER)

    def user(self, span: Span) -> str:
        return first_id(span.attributes, "langfuse.user.id")

    def thread(self, span: Span) -> str:
        return first_id(span.attributes, "langfuse.session.id")

    def tool_call(self, span: Span) -> ToolCall | None:
        attributes = span.attributes
        result = parsed(attributes.get(_OUTPUT))
        failed = span.failed or attributes.get("langfuse.observation.level") == "ERROR"
        # Metadata is JSON from version 5 on, so the id may be in quotes.
        call_id = first_id(attributes, "langfuse.observation.metadata.tool_call_id").strip('"')
        message = as_dict(result)
        if message.keys() >= {"content", "tool_call_id"}:  # LangChain's ToolMessage
            result, call_id = parsed(message.get("content")), first_id(message, "tool_call_id")
            failed = failed or message.get("status") == "error"
        return ToolCall(span.name, call_arguments(attributes.get(_INPUT)), result, failed, call_id)

    def inputs(self, span: Span) -> list[Message]:
        role = self.role(span)
        is_whole_run = role == Role.OTHER and not span.parent_id
        if role not in (Role.MODEL, Role.AGENT) and not is_whole_run:
            return []
        return recorded_conversation(call_arguments(span.attributes.get(_INPUT)), "user")

    def outputs(self, span: Span) -> list[Message]:
        role, output = self.role(span), parsed(span.attributes.get(_OUTPUT))
        if role == Role.RETRIEVAL:
            documents = output if isinstance(output, list) else [output]
            return [Message(SourceType.DOCUMENT, passage_of(item), span.name) for item in documents]
        return (
            recorded_conversation(output, "assistant") if role in (Role.MODEL, Role.AGENT) else []
        )

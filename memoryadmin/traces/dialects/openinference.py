"""OpenInference, the conventions of Arize Phoenix's instrumentors."""

from collections.abc import Iterator
from typing import Any

from memoryadmin.ledger.words import Role, SourceType
from memoryadmin.traces.dialects.base import PROMPT, SPEAKERS, Dialect, Gap, Message, ToolCall
from memoryadmin.traces.dialects.messages import request, with_tool_names
from memoryadmin.traces.dialects.values import as_dict, as_dicts, first_id, numbered, parsed, text
from memoryadmin.traces.spans import Span

_ROLES = {"AGENT": Role.AGENT, "LLM": Role.MODEL, "TOOL": Role.TOOL, "RETRIEVER": Role.RETRIEVAL}
_HIDDEN = "__REDACTED__"


class OpenInference(Dialect):
    name = "OpenInference"
    packages = "openinference-instrumentation-langchain langchain-core"
    setup = """\
# LangGraph and LangChain. OpenAI Agents and LlamaIndex have instrumentors of their own.
from langchain_core.tools import tool
from openinference.instrumentation import using_attributes
from openinference.instrumentation.langchain import LangChainInstrumentor

LangChainInstrumentor().instrument(tracer_provider=provider)

@tool(description="Remember a fact about the user.")
def save_memory(content: str) -> dict:
    return {"id": "drink"}  # save it in your store here, and return its id

with using_attributes(user_id="ann"):
    save_memory.invoke({"content": "Likes green tea"})  # or invoke your graph"""
    advice = {
        Gap.CONTENT: "Unset `OPENINFERENCE_HIDE_INPUTS` and `OPENINFERENCE_HIDE_OUTPUTS`.",
        Gap.USER: "Run the agent inside `using_attributes(user_id=…)`. In LangGraph, `user_id` "
        "in the config's `metadata` works too, but in `configurable` it is not exported.",
    }

    def claims(self, span: Span) -> bool:
        return "openinference.span.kind" in span.attributes

    def role(self, span: Span) -> Role:
        return _ROLES.get(first_id(span.attributes, "openinference.span.kind").upper(), Role.OTHER)

    def user(self, span: Span) -> str:
        return first_id(as_dict(span.attributes.get("metadata")), "user_id")

    def tool_call(self, span: Span) -> ToolCall | None:
        attributes = span.attributes
        arguments, result = (
            None if attributes.get(key) == _HIDDEN else parsed(attributes.get(key))
            for key in ("input.value", "output.value")
        )
        failed, call_id = span.failed, first_id(attributes, "tool.id", "tool_call.id")
        wrapper = as_dict(result)
        if wrapper.get("type") == "tool":  # a LangChain message
            message = as_dict(wrapper.get("data")) or wrapper
            result, call_id = parsed(message.get("content")), first_id(message, "tool_call_id")
            failed = failed or message.get("status") == "error"
        elif "raw_output" in wrapper:  # LlamaIndex's ToolOutput
            result, failed = parsed(wrapper["raw_output"]), failed or bool(wrapper.get("is_error"))
            arguments = as_dict(wrapper.get("raw_input")).get("kwargs", arguments)
        name = first_id(attributes, "tool.name") or span.name
        return ToolCall(name, arguments, result, failed, call_id)

    def inputs(self, span: Span) -> list[Message]:
        shown = with_tool_names(_messages(span, "llm.input_messages"))
        # Of a LangGraph node's whole history, the instrumentor lists only the first message.
        if len(shown) == 1 and self.role(span) != Role.MODEL and (asked := _last_request(span)):
            return [*(m for m in shown if m.type != SourceType.USER_MESSAGE), asked]
        return shown

    def outputs(self, span: Span) -> list[Message]:
        return [*_messages(span, "llm.output_messages")] + [
            Message(SourceType.DOCUMENT, text(item.get("document.content")) or "", span.name)
            for item in numbered(span.attributes, "retrieval.documents")
        ]


def _last_request(span: Span) -> Message | None:
    history = as_dicts(as_dict(span.attributes.get("input.value")).get("messages"))
    for turn in reversed(history[1:]):
        if turn.get("type") == "human":
            data = as_dict(turn.get("data")) or turn
            content = data.get("content")
            parts = [p.get("text") for p in as_dicts(content)] if isinstance(content, list) else []
            said = "\n".join(filter(None, map(text, parts or [content])))
            return Message(SourceType.USER_MESSAGE, said, first_id(data, "name"))
    return None


def _messages(span: Span, prefix: str) -> Iterator[Message]:
    for turn in numbered(span.attributes, prefix):
        call_id = first_id(turn, "message.tool_call_id")
        speaker = SPEAKERS.get(first_id(turn, "message.role").lower(), PROMPT)
        type_ = SourceType.TOOL_RESULT if call_id else speaker
        yield Message(type_, _text_of(turn), first_id(turn, "message.name"), call_id=call_id)
        for call in numbered(turn, "message.tool_calls"):
            arguments = call.get("tool_call.function.arguments")
            name = first_id(call, "tool_call.function.name")
            yield request(name, arguments, first_id(call, "tool_call.id"))


def _text_of(turn: dict[str, Any]) -> str:
    parts = [turn.get("message.content")]
    parts += [part.get("message_content.text") for part in numbered(turn, "message.contents")]
    return "\n".join(dict.fromkeys(said for p in parts if (said := text(p))))

"""MLflow Tracing. Over OTLP each attribute is JSON, so even a word comes in quotes."""

from typing import Any

from memoryadmin.ledger.words import Role, SourceType
from memoryadmin.traces.dialects.base import Dialect, Gap, Message, ToolCall
from memoryadmin.traces.dialects.messages import passage_of, recorded_conversation
from memoryadmin.traces.dialects.values import as_dict, as_dicts, decoded, first_id
from memoryadmin.traces.spans import Span
from memoryadmin.traces.tools.names import op_named

_TYPE, _INPUTS, _OUTPUTS = "mlflow.spanType", "mlflow.spanInputs", "mlflow.spanOutputs"
_TAG = "mlflow.traceTag."
_ROLES = {
    "AGENT": Role.AGENT,
    "CHAT_MODEL": Role.MODEL,
    "LLM": Role.MODEL,
    "TOOL": Role.TOOL,
    "MEMORY": Role.TOOL,
    "RETRIEVER": Role.RETRIEVAL,
}
_REQUESTS = ("message", "input", "query", "question", "prompt")


class MLflow(Dialect):
    name = "MLflow"
    packages = "mlflow"
    makes_provider = True
    setup = """\
# MLflow makes its own provider from the variables above.
import mlflow

# To trace model calls too, add mlflow.openai.autolog() or mlflow.langchain.autolog().

@mlflow.trace(span_type="TOOL")
def save_memory(content):
    return {"id": "drink"}  # save it in your store here, and return its id

@mlflow.trace(span_type="AGENT")
def answer(user_id, message):
    mlflow.update_current_trace(tags={"user_id": user_id})
    return save_memory(content=message)

answer("ann", "Likes green tea")"""
    advice = {
        Gap.USER: 'Call `mlflow.update_current_trace(tags={"user_id": …})`. MLflow does not '
        "export a trace's `user` or its metadata.",
        Gap.WRITES: 'Put `@mlflow.trace(span_type="TOOL")` on the function that saves, and have '
        "it return something: a call with no output counts as unanswered.",
    }

    def claims(self, span: Span) -> bool:
        return _TYPE in span.attributes

    def role(self, span: Span) -> Role:
        type_ = _word(span, _TYPE).upper()
        # A bare `@mlflow.trace` has no type, so only its name shows a memory function.
        if type_ in ("UNKNOWN", "RETRIEVER") and op_named(span.name):
            return Role.TOOL
        return _ROLES.get(type_, Role.OTHER)

    def user(self, span: Span) -> str:
        return first_id(span.attributes, f"{_TAG}user_id", f"{_TAG}user.id", f"{_TAG}user")

    def thread(self, span: Span) -> str:
        return first_id(span.attributes, f"{_TAG}session_id", f"{_TAG}session.id")

    def tool_call(self, span: Span) -> ToolCall | None:
        result, failed = _value(span, _OUTPUTS), span.failed
        if (message := as_dict(result)).keys() >= {"content", "tool_call_id"}:  # LangChain's
            result, failed = decoded(message["content"]), failed or message.get("status") == "error"
        call_id = _word(span, "tool_call_id")
        return ToolCall(span.name, _value(span, _INPUTS), result, failed, call_id)

    def inputs(self, span: Span) -> list[Message]:
        role = self.role(span)
        if role not in (Role.MODEL, Role.AGENT) and (role != Role.OTHER or span.parent_id):
            return []
        given = _value(span, _INPUTS)
        request = next((given[n] for n in _REQUESTS if n in as_dict(given)), None)
        return recorded_conversation(given, "user") or recorded_conversation(request, "user")

    def outputs(self, span: Span) -> list[Message]:
        role, output = self.role(span), _value(span, _OUTPUTS)
        if role == Role.RETRIEVAL:
            documents = output if isinstance(output, list) else [output]
            return [Message(SourceType.DOCUMENT, passage_of(each), span.name) for each in documents]
        if role not in (Role.MODEL, Role.AGENT):
            return []
        choices = [choice.get("message") for choice in as_dicts(as_dict(output).get("choices"))]
        return recorded_conversation(choices or output, "assistant")


def _value(span: Span, key: str) -> Any:
    value = span.attributes.get(key)
    return None if value == "null" else decoded(value)


def _word(span: Span, key: str) -> str:
    return first_id(span.attributes, key).strip('"')

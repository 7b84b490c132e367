"""Each tracing library describes a run in its own attributes. A dialect reads one library's."""

from dataclasses import replace
from typing import NamedTuple

from memoryadmin.ledger.words import Role, SourceType
from memoryadmin.traces.dialects.adk import ADK
from memoryadmin.traces.dialects.agent_framework import AgentFramework
from memoryadmin.traces.dialects.base import Dialect, Message, ToolCall
from memoryadmin.traces.dialects.genai import GenAI
from memoryadmin.traces.dialects.langfuse import Langfuse
from memoryadmin.traces.dialects.mlflow import MLflow
from memoryadmin.traces.dialects.openinference import OpenInference
from memoryadmin.traces.dialects.openlit import OpenLIT
from memoryadmin.traces.dialects.openllmetry import OpenLLMetry
from memoryadmin.traces.dialects.strands import Strands
from memoryadmin.traces.dialects.values import is_error, text
from memoryadmin.traces.dialects.vercel import Vercel
from memoryadmin.traces.spans import Span

# The first that claims a span reads it. The standard comes last, as the others borrow from it.
DIALECTS: list[Dialect] = [
    Strands(),
    Vercel(),
    OpenInference(),
    ADK(),
    AgentFramework(),
    OpenLIT(),
    Langfuse(),
    MLflow(),
    OpenLLMetry(),  # late, as its SDK puts association properties on other libraries' spans
    GenAI(),
]
OTHER = Dialect()


def dialect_of(span: Span) -> Dialect:
    for dialect in DIALECTS:
        if dialect.claims(span):
            return dialect
    return OTHER


class Contents(NamedTuple):
    inputs: list[Message]
    outputs: list[Message]
    call: ToolCall | None

    @property
    def messages(self) -> list[Message]:
        return [*self.inputs, *self.outputs]


def contents(span: Span) -> Contents:
    dialect = dialect_of(span)
    call = _tool_call(dialect, span)
    if call:
        result = text(call.result) or ""
        given = [Message(SourceType.TOOL_RESULT, result, call.name, call_id=call.id)]
    else:
        given = dialect.outputs(span)
    return Contents([m for m in dialect.inputs(span) if m.text], [m for m in given if m.text], call)


def tool_call(span: Span) -> ToolCall | None:
    return _tool_call(dialect_of(span), span)


def _tool_call(dialect: Dialect, span: Span) -> ToolCall | None:
    call = dialect.tool_call(span) if dialect.role(span) == Role.TOOL else None
    return replace(call, failed=True) if call and is_error(call.result) else call

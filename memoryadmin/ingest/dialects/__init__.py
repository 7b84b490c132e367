"""Each tracing library describes a run in its own attributes. A dialect reads one library's."""

from memoryadmin.ingest.dialects.adk import ADK
from memoryadmin.ingest.dialects.agent_framework import AgentFramework
from memoryadmin.ingest.dialects.base import Dialect, Message, ToolCall
from memoryadmin.ingest.dialects.genai import GenAI
from memoryadmin.ingest.dialects.langfuse import Langfuse
from memoryadmin.ingest.dialects.openinference import OpenInference
from memoryadmin.ingest.dialects.openlit import OpenLIT
from memoryadmin.ingest.dialects.openllmetry import OpenLLMetry
from memoryadmin.ingest.dialects.strands import Strands
from memoryadmin.ingest.dialects.values import text
from memoryadmin.ingest.dialects.vercel import Vercel
from memoryadmin.ingest.spans import Span
from memoryadmin.ledger.words import Role, SourceType

# The first that claims a span reads it. The standard comes last, as the others borrow from it.
DIALECTS: list[Dialect] = [
    Strands(),
    Vercel(),
    OpenInference(),
    ADK(),
    AgentFramework(),
    OpenLIT(),
    Langfuse(),
    OpenLLMetry(),  # late, as its SDK puts association properties on other libraries' spans
    GenAI(),
]
OTHER = Dialect()


def dialect_of(span: Span) -> Dialect:
    for dialect in DIALECTS:
        if dialect.claims(span):
            return dialect
    return OTHER


def tool_call(span: Span) -> ToolCall | None:
    dialect = dialect_of(span)
    return dialect.tool_call(span) if dialect.role(span) == Role.TOOL else None


def inputs(span: Span) -> list[Message]:
    return [message for message in dialect_of(span).inputs(span) if message.text]


def outputs(span: Span) -> list[Message]:
    if call := tool_call(span):
        result = text(call.result)
        return (
            [Message(SourceType.TOOL_RESULT, result, call.name, call_id=call.id)] if result else []
        )
    return [message for message in dialect_of(span).outputs(span) if message.text]

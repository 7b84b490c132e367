"""Each tracing library describes a run in its own attributes. A dialect reads one library's."""

from dataclasses import dataclass

from memoryadmin.ingest.dialects import declared, genai, memory_tools, openinference
from memoryadmin.ingest.dialects.base import Dialect, Message, ToolCall
from memoryadmin.ingest.dialects.values import first_id
from memoryadmin.ingest.spans import Span
from memoryadmin.ledger.observations import CheckpointEvent, MemoryEvent
from memoryadmin.ledger.words import Role, SourceType

# The first that claims a span reads it. The standard comes last, as the others borrow from it.
DIALECTS: list[Dialect] = [openinference.OpenInference(), genai.GenAI()]
_UNKNOWN = Dialect()


@dataclass(slots=True)
class Reading:
    role: Role
    user: str
    tenant: str
    thread: str
    events: list[MemoryEvent]
    checkpoint: CheckpointEvent | None


def dialect_of(span: Span) -> Dialect:
    for dialect in DIALECTS:
        if dialect.claims(span):
            return dialect
    return _UNKNOWN


def read(span: Span) -> Reading:
    dialect, attributes = dialect_of(span), span.attributes
    role = dialect.role(span)
    events = dialect.memory_events(span)
    if not events and role == Role.TOOL and (call := dialect.tool_call(span)):
        events = memory_tools.events_of(call)
    declared.annotate(events, attributes)
    checkpoint = declared.checkpoint(span)
    return Reading(
        role=Role.CHECKPOINT if checkpoint else role,
        user=first_id(attributes, "user.id", "enduser.id") or dialect.user(span),
        tenant=first_id(attributes, "memoryadmin.tenant"),
        thread=first_id(attributes, "gen_ai.conversation.id", "session.id") or dialect.thread(span),
        events=events,
        checkpoint=checkpoint,
    )


def tool_call(span: Span) -> ToolCall | None:
    dialect = dialect_of(span)
    return dialect.tool_call(span) if dialect.role(span) == Role.TOOL else None


def messages(span: Span) -> list[Message]:
    """All that was said, returned or retrieved in the span."""
    found = dialect_of(span).messages(span)
    if (call := tool_call(span)) and call.result:
        found = [*found, Message(SourceType.TOOL_RESULT, call.result, call.name)]
    return [message for message in found if message.text]

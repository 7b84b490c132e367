"""Tool calls with no span of their own: one model call asks, and a later one has the answer."""

from collections import defaultdict
from collections.abc import Sequence

from memoryadmin.ledger.words import Role, SourceType
from memoryadmin.traces import dialects
from memoryadmin.traces.dialects.base import TOOL_CALL, Dialect, Message, ToolCall
from memoryadmin.traces.dialects.values import parsed
from memoryadmin.traces.spans import Span


def requests_of(span: Span, dialect: Dialect) -> list[Message]:
    """An agent's span repeats what its model calls asked for, so only those count."""
    if not (span.is_log or dialect.role(span) == Role.MODEL):
        return []
    return [message for message in dialect.outputs(span) if message.type == TOOL_CALL]


def unspanned_calls(spans: Sequence[Span]) -> dict[str, list[ToolCall]]:
    """By the span that asked for them. `spans` are one trace's, in order of their start."""
    answered = [call for span in spans if (call := dialects.tool_call(span)) and call.is_over]
    seen_ids = {call.id for call in answered}
    # A tool's span without a call id cannot be paired, so it stands for every call of that tool.
    spanned_tools = {call.name for call in answered if not call.id}

    calls: dict[str, list[ToolCall]] = defaultdict(list)
    answers = _answers(spans)
    for span in spans:
        for asked in requests_of(span, dialects.dialect_of(span)):
            if asked.call_id and asked.call_id not in seen_ids and asked.name not in spanned_tools:
                seen_ids.add(asked.call_id)
                result = parsed(answers.get(asked.call_id))
                call = ToolCall(asked.name, parsed(asked.text), result, id=asked.call_id)
                calls[span.span_id].append(call)
    return calls


def _answers(spans: Sequence[Span]) -> dict[str, str]:
    return {
        message.call_id: message.text
        for span in spans
        for message in dialects.contents(span).messages
        if message.type == SourceType.TOOL_RESULT
    }

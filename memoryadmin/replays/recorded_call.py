"""Finds the model call that made a decision, among the stored spans."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from memoryadmin.core.errors import Refused
from memoryadmin.decisions.models import Decision
from memoryadmin.ledger import models
from memoryadmin.ledger.observations import unix_ns_of
from memoryadmin.ledger.words import Role, SourceType
from memoryadmin.provenance.runs import Step, steps_in
from memoryadmin.traces.cleanup import CUT_BY_SENDER, TOO_LONG
from memoryadmin.traces.dialects import dialect_of
from memoryadmin.traces.dialects.base import PROMPT, TOOL_CALL, Message
from memoryadmin.traces.dialects.values import parsed
from memoryadmin.traces.otlp import DROPPED
from memoryadmin.traces.spans import Span

MAX_CALLS, MAX_ANCESTORS = 20, 4  # that are read for one decision

_HISTORY_ELSEWHERE = re.compile(r'previous_response[._]id\\*": ?\\*"[^"\\]')


@dataclass
class RecordedCall:
    trace: models.Trace
    steps: list[Step]  # its span, and the log records that carry its messages
    made: Message  # the tool call or the answer
    earlier: list[Message]  # the tool calls that the model made before, in this run
    above: list[Span]  # an agent's span may be the one that lists the tools

    @property
    def inputs(self) -> list[Message]:
        """With tools' empty results, which other readers of spans leave out."""
        return _inputs(self.steps)


def call_behind(decision: Decision) -> RecordedCall:
    trace, calls = decision.trace, list(_calls_before(decision.trace, decision))
    if not calls and decision.name and (paused := _run_before(trace)):
        trace, calls = paused, list(_calls_before(paused, decision))
    call_id = _call_id_of(decision)
    found = [
        (likeness, bool(_inputs(steps)), -place, message)
        for place, steps in enumerate(calls)
        for step in steps
        for message in step.outputs
        if (likeness := _likeness(message, decision, call_id))
    ]
    if not found:
        raise Refused("The spans do not show the model call that made this decision.")
    *_, back, made = max(found, key=lambda each: each[:3])
    steps, before = calls[-back], (step for call in calls[1 - back :] for step in call)
    _check_whole(steps)
    earlier = [message for step in before for message in step.outputs if message.type == TOOL_CALL]
    return RecordedCall(trace, steps, made, earlier, list(_ancestors(steps[0])))


def _calls_before(trace: models.Trace, decision: Decision) -> Iterator[list[Step]]:
    """The latest first."""
    until = unix_ns_of(decision.at) + 999
    spans = trace.spans.filter(role__in=(Role.MODEL, Role.LOG), start_ns__lte=until)
    calls: dict[str, list[int]] = defaultdict(list)
    for pk, role, span_id, parent_id in spans.order_by("-start_ns").values_list(
        "pk", "role", "span_id", "parent_id"
    ):
        calls[parent_id if role == Role.LOG else span_id].append(pk)
    for pks in islice(calls.values(), MAX_CALLS):
        steps = steps_in(trace.spans.filter(pk__in=pks))
        # One call's log records often share a timestamp, and are stored in the order sent.
        yield sorted(steps, key=lambda s: (s.span.is_log, s.row.start_ns, s.row.pk))


def _inputs(steps: list[Step]) -> list[Message]:
    speaking = [step for step in steps if step.inputs]
    if speaking and not speaking[0].span.is_log:  # its logs would say it all again
        steps = speaking[:1]
    said = (message for step in steps for message in dialect_of(step.span).inputs(step.span))
    return [message for message in said if message.text or message.type == SourceType.TOOL_RESULT]


def _run_before(trace: models.Trace) -> models.Trace | None:
    """A call that waited for approval was decided on in the run that paused."""
    earlier = trace.project.traces.filter(thread=trace.thread, started_at__lt=trace.started_at)
    return earlier.exclude(thread="").exclude(kept_since=None).order_by("-started_at").first()


def _call_id_of(decision: Decision) -> str:
    steps = steps_in(decision.trace.spans.filter(span_id=decision.span_id, role=Role.TOOL))
    return next((step.call.id for step in steps if step.call), "")


def _likeness(output: Message, decision: Decision, call_id: str) -> int:
    """Zero if this output is not the decision. A tool may add to the arguments that it gets."""
    if not decision.name:
        return output.type == SourceType.MODEL and output.text.startswith(decision.arguments)
    if (output.type, output.name) != (TOOL_CALL, decision.name):
        return 0
    if call_id and call_id == output.call_id:
        return 3
    arguments: Any = parsed(decision.arguments)
    if parsed(output.text) == arguments:
        return 2
    return 0 if call_id and output.call_id else 1


def _check_whole(steps: list[Step]) -> None:
    for step in steps:
        for cut in step.span.cuts:
            if cut in (TOO_LONG, CUT_BY_SENDER, DROPPED):
                raise Refused(f"The model call was not recorded in full, because {cut}.")
        if _HISTORY_ELSEWHERE.search(step.row.detail):
            raise Refused(
                "The model's provider kept the start of this conversation, "
                "so the spans have only its latest turn."
            )
    if all(message.type == PROMPT for message in _inputs(steps)):
        raise Refused("The spans do not show the messages that the model was given.")


def _ancestors(step: Step) -> Iterator[Span]:
    for _ in range(MAX_ANCESTORS):
        rows = models.Span.objects.filter(trace=step.row.trace_id, span_id=step.row.parent_id)
        if not (found := steps_in(rows)):
            return
        [step] = found
        yield step.span

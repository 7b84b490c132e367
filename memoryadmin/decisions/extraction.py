"""Finds a run's decisions: each tool call once, however many spans tell of it, and the answer."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from memoryadmin.ledger.text import storable
from memoryadmin.ledger.words import Role, SourceType
from memoryadmin.provenance.runs import Step
from memoryadmin.traces.dialects.base import TOOL_CALL, Message
from memoryadmin.traces.dialects.values import parsed, text
from memoryadmin.traces.tools import is_memory_tool

MAX_ARGUMENTS, MAX_RESULT = 10_000, 2000

_AWAITS_APPROVAL = re.compile("tool call requires confirmation|function_approval_request")


class Status(StrEnum):
    DONE = "done"
    FAILED = "failed"
    PAUSED = "paused"
    UNANSWERED = "unanswered"  # no span shows how it ended


@dataclass(slots=True)
class ToolDecision:
    span_id: str
    at_ns: int
    name: str
    arguments: Any
    result: Any = None
    status: Status = Status.DONE
    call_id: str = ""

    @property
    def arguments_text(self) -> str:
        """The same for equal arguments, in whatever order they came."""
        given = "" if self.arguments is None else self.arguments
        if not isinstance(given, str):
            given = json.dumps(given, sort_keys=True, ensure_ascii=False, default=str)
        return storable(given[:MAX_ARGUMENTS])

    @property
    def result_text(self) -> str:
        return storable((text(self.result) or "")[:MAX_RESULT])


def decisions_in(steps: Sequence[Step], memory_spans: Collection[str] = ()) -> list[ToolDecision]:
    """Calls of memory tools are left out: they are the ledger's events.

    So is what an extractor or an optimiser answers, or asks for with no tool to run it.
    """
    if any(step.is_background for step in steps):
        steps = [s for s in steps if s.call or (s.is_models and not s.is_background)]
    calls = _with_requests(_spanned_calls(steps), steps)
    tool_spans = {step.row.span_id for step in steps if step.call}
    return [
        call
        for call in calls
        if not (
            is_memory_tool(call.name, {})
            or (call.span_id in tool_spans and call.span_id in memory_spans)
        )
    ] + _answer(steps)


def _spanned_calls(steps: Sequence[Step]) -> list[ToolDecision]:
    calls: dict[str, ToolDecision] = {}
    latest: dict[str, tuple[str, int]] = {}  # by tool: its last call, and when that ended
    for step in steps:
        if not ((call := step.call) and call.name):
            continue
        row, status = step.row, _status(step)
        made = ToolDecision(
            row.span_id, row.start_ns, call.name, call.arguments, call.result, status, call.id
        )
        # Two instrumentations of one call nest, or share its id.
        key, outer_end = latest.get(call.name, ("", 0))
        is_inside = key and row.end_ns <= outer_end and row.parent_id == calls[key].span_id
        key = key if is_inside else call.id or row.span_id
        if key not in calls or (status == Status.DONE and calls[key].status != Status.DONE):
            calls[key] = made
        latest[call.name] = key, row.end_ns
    return list(calls.values())


def _status(step: Step) -> Status:
    assert step.call
    errors = [step.span.attributes.get("error.type"), step.span.status_message[:100]]
    errors += [event["attributes"].get("exception.type") for event in step.span.events]
    if any("Interrupt" in str(error) for error in errors):
        return Status.PAUSED
    if not step.call.is_over and _AWAITS_APPROVAL.search(step.row.detail):
        return Status.PAUSED
    if step.call.failed:
        return Status.FAILED
    return Status.DONE if step.call.is_over else Status.UNANSWERED


def _with_requests(calls: list[ToolDecision], steps: Sequence[Step]) -> list[ToolDecision]:
    """What a model asked for: a call with no span of its own, or a span's arguments by name."""
    requests: dict[object, tuple[Step, Message]] = {}
    for step in (step for step in steps if step.is_models):
        for asked in (message for message in step.outputs if message.type == TOOL_CALL):
            requests.setdefault(asked.call_id or (asked.name, asked.text), (step, asked))
    by_id = {call.call_id: call for call in calls if call.call_id} if requests else {}
    unpaired = [call for call in calls if not (call.call_id and call.call_id in requests)]
    unspanned = []
    for step, asked in requests.values():
        arguments, call = parsed(asked.text), by_id.get(asked.call_id)
        later = (c for c in unpaired if c.name == asked.name and c.at_ns >= step.row.start_ns)
        if call is None and (call := next(later, None)):
            unpaired.remove(call)
        if call is None and asked.name:
            span, at = step.row.span_id, step.row.end_ns
            unspanned.append(ToolDecision(span, at, asked.name, arguments, call_id=asked.call_id))
        elif call and not isinstance(call.arguments, dict) and isinstance(arguments, dict):
            call.arguments = arguments
    if unspanned:
        answers = {
            m.call_id: m.text for s in steps for m in s.inputs if m.type == SourceType.TOOL_RESULT
        }
        for call in unspanned:
            call.result = answers.get(call.call_id) if call.call_id else None
            if call.result is None:
                waits = any(_AWAITS_APPROVAL.search(step.row.detail) for step in steps[-50:])
                call.status = Status.PAUSED if waits else Status.UNANSWERED
    return sorted([*calls, *unspanned], key=lambda call: call.at_ns)


def _answer(steps: Sequence[Step]) -> list[ToolDecision]:
    speakers = [step for step in steps if step.is_models and step.outputs]
    speakers = speakers or [step for step in steps if step.row.role == Role.AGENT and step.outputs]
    last = max(speakers, key=lambda step: step.row.end_ns, default=None)
    if last is None or last.outputs[-1].type != SourceType.MODEL:
        return []
    return [ToolDecision(last.row.span_id, last.row.end_ns, "", last.outputs[-1].text)]

"""What was said in stored runs."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from django.db.models import QuerySet

from memoryadmin.core.sweeps import isolated
from memoryadmin.ledger.models import Span, Trace
from memoryadmin.ledger.observations import moment
from memoryadmin.ledger.words import Role
from memoryadmin.provenance.background import is_background
from memoryadmin.traces import dialects, spans
from memoryadmin.traces.dialects.base import Message, ToolCall
from memoryadmin.traces.stored_spans import restore

EARLIER_RUNS, EARLIER_SPANS = 5, 100


class Said(NamedTuple):
    at: datetime  # from when the run could know it
    message: Message


@dataclass(slots=True)
class Step:
    """A stored span, as its dialect reads it."""

    row: Span
    span: spans.Span
    inputs: list[Message]
    outputs: list[Message]
    call: ToolCall | None
    is_background: bool = False  # a model call that extracts memories, or optimises a prompt

    @property
    def is_models(self) -> bool:
        return self.row.role in (Role.MODEL, Role.LOG)

    def said(self) -> list[Said]:
        sides = (self.row.start_ns, self.inputs), (self.row.end_ns, self.outputs)
        return [
            Said(moment(at), replace(message, id=self.row.span_id))
            for at, messages in sides
            for message in messages
        ]


def steps_in(rows: Iterable[Span]) -> list[Step]:
    """In the order of their start."""
    steps = []
    for row in sorted(rows, key=lambda row: (row.start_ns, row.span_id)):
        with isolated(row):
            span = restore(row)
            inputs, outputs, call = dialects.contents(span)
            step = Step(row, span, inputs, outputs, call if row.role == Role.TOOL else None)
            step.is_background = step.is_models and is_background(step.inputs)
            steps.append(step)
    return steps


def steps_by_trace(trace_pks: Collection[int]) -> dict[int, list[Step]]:
    found: dict[int, list[Step]] = defaultdict(list)
    for step in steps_in(Span.objects.filter(trace__in=trace_pks)):
        found[step.row.trace_id].append(step)
    return found


def earlier_runs(user_id: int | None, before: datetime) -> list[tuple[str, Message]]:
    """The messages of the person's last few runs, oldest first, each with its trace's id."""
    if user_id is None:
        return []
    theirs = Trace.objects.filter(user=user_id, serves_several=False, ended_at__lt=before)
    theirs = theirs.filter(origin__isnull=True)
    latest = theirs.filter(started_at__lt=before).order_by("-started_at")
    return said_in(latest[:EARLIER_RUNS])


def said_in(runs: QuerySet[Trace]) -> list[tuple[str, Message]]:
    traces = dict(runs.values_list("pk", "otel_id"))
    rows = Span.objects.filter(trace__in=traces).exclude(role__in=(Role.MEMORY, Role.CHECKPOINT))
    steps = steps_in(rows.order_by("-start_ns", "span_id")[:EARLIER_SPANS])
    spoken = (step for step in steps if not step.is_background)
    return [(traces[step.row.trace_id], said.message) for step in spoken for said in step.said()]

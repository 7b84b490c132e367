"""One conversation over time: its runs, its saved state, and what compaction took from it."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise

from memoryadmin.accounts.models import Project
from memoryadmin.decisions.compaction_loss import dropped
from memoryadmin.decisions.models import Decision
from memoryadmin.findings.models import Finding
from memoryadmin.ledger.models import Checkpoint, Span, Trace
from memoryadmin.ledger.observations import unix_ns_of
from memoryadmin.ledger.words import RESUMES, Role
from memoryadmin.provenance.runs import steps_in
from memoryadmin.traces.dialects.base import PROMPT, Message

MAX_RUNS, MAX_ROWS, MAX_COMPACTIONS = 100, 2000, 20  # each of the latest


@dataclass
class TimelinePoint:
    """A `Checkpoint` row, and what the rest of the thread says about it."""

    row: Checkpoint
    forks: bool = False  # its parent has an earlier child
    saved_at: datetime | None = None  # for a resume
    before: Checkpoint | None = None  # for a compaction: the last that gave a size
    dropped: dict[str, list[str]] | None = None  # None if the spans do not show the texts
    checkpoint_before: str = ""  # for a compaction: the last with the whole history
    checkpoint_after: str = ""  # and the first with the shortened one

    @property
    def is_routine(self) -> bool:
        return self.row.operation == "create_checkpoint" and not self.forks


@dataclass
class Run:
    trace: Trace
    points: list[TimelinePoint] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    idle_since: datetime | None = None

    @property
    def saved(self) -> list[TimelinePoint]:
        return [point for point in self.points if point.row.operation == "create_checkpoint"]

    @property
    def entries(self) -> list[TimelinePoint | Decision]:
        """All but the routine checkpoints, in time."""
        entries: list[TimelinePoint | Decision] = [
            *(point for point in self.points if not point.is_routine),
            *self.decisions,
        ]
        return sorted(entries, key=lambda e: e.row.at if isinstance(e, TimelinePoint) else e.at)

    @property
    def size(self) -> Checkpoint | None:
        return next((m.row for m in reversed(self.points) if _has_size(m.row)), None)


def timeline(project: Project, thread: str) -> list[Run]:
    """Oldest first."""
    traces = project.traces.filter(thread=thread).select_related("user").order_by("-started_at")
    runs = {trace.pk: Run(trace) for trace in list(traces.exclude(thread="")[:MAX_RUNS])[::-1]}
    for earlier, later in pairwise(runs.values()):
        later.idle_since = earlier.trace.ended_at
    rows = Checkpoint.objects.filter(trace__in=runs).select_related("store").order_by("-at", "-pk")
    for point in _points(list(rows[:MAX_ROWS])[::-1], list(runs)):
        runs[point.row.trace_id].points.append(point)
    for decision in Decision.objects.filter(trace__in=runs).order_by("at")[:MAX_ROWS]:
        decision.trace = runs[decision.trace_id].trace
        runs[decision.trace_id].decisions.append(decision)
    findings = project.findings.exclude(state=Finding.State.SUSPECTED)
    links = set(
        findings.filter(occurrences__trace__in=runs).values_list("occurrences__trace", "pk")
    )
    by_pk = findings.in_bulk({pk for _, pk in links})
    for trace, pk in sorted(links):
        runs[trace].findings.append(by_pk[pk])
    return list(runs.values())


def _points(rows: list[Checkpoint], traces: list[int]) -> list[TimelinePoint]:
    points, children, sized = [], Counter[str](), None
    saved: dict[str, datetime] = {}
    for row in rows:
        points.append(point := TimelinePoint(row))
        if row.operation in RESUMES:
            point.saved_at = saved.get(row.checkpoint_id)
        elif row.operation == "compact_session":
            point.before = sized
        elif row.checkpoint_id not in saved:
            children[row.parent_id] += 1
            point.forks = bool(row.parent_id) and children[row.parent_id] > 1
            saved |= {row.checkpoint_id: row.at} if row.checkpoint_id else {}
        sized = row if _has_size(row) else sized
    _name_checkpoints(points)
    for point in [m for m in points if m.row.operation == "compact_session"][-MAX_COMPACTIONS:]:
        point.dropped = _dropped_by(point.row, traces)
    return points


def _name_checkpoints(points: list[TimelinePoint]) -> None:
    """A compaction's span seldom has a checkpoint's id, so it takes those saved around it."""
    latest = ""
    unsaved: list[TimelinePoint] = []
    for point in points:
        row = point.row
        if row.operation == "compact_session":
            point.checkpoint_before, point.checkpoint_after = latest, row.checkpoint_id
            unsaved += [] if row.checkpoint_id else [point]
        elif row.operation.endswith("_checkpoint") and row.checkpoint_id and not row.failed:
            for compaction in unsaved if row.operation == "create_checkpoint" else ():
                if compaction.row.trace_id == row.trace_id:
                    compaction.checkpoint_before = row.parent_id or compaction.checkpoint_before
                    compaction.checkpoint_after = row.checkpoint_id
            latest, unsaved = row.checkpoint_id, []


def _has_size(row: Checkpoint) -> bool:
    return row.items is not None or row.tokens is not None


def _dropped_by(compaction: Checkpoint, traces: list[int]) -> dict[str, list[str]] | None:
    """By its own input and output, or else by the prompts on either side of it."""
    own = steps_in(Span.objects.filter(trace=compaction.trace_id, span_id=compaction.span_id))
    before, after = (own[0].inputs, own[0].outputs) if own else ([], [])
    at = unix_ns_of(compaction.at)
    calls = Span.objects.filter(trace__in=traces, role=Role.MODEL)
    if not before:
        last = steps_in(calls.filter(end_ns__lte=at).order_by("-start_ns")[:1])
        before = [message for step in last for message in step.inputs]
    if not after:
        following = steps_in(calls.filter(start_ns__gte=at).order_by("start_ns")[:1])
        after = [message for step in following for message in step.inputs]
    if not (before and after):
        return None
    return dropped(_text([m for m in before if m.type != PROMPT]), _text(after))


def _text(messages: list[Message]) -> str:
    return "\n".join(message.text for message in messages)

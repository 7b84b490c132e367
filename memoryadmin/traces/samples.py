"""Recent spans of a project, for pages that describe what its traces look like."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from django.db.models import Exists, OuterRef

from memoryadmin.accounts.models import Project
from memoryadmin.ledger import models
from memoryadmin.ledger.words import Role
from memoryadmin.traces import dialects
from memoryadmin.traces.dialects.base import ToolCall
from memoryadmin.traces.spans import Span
from memoryadmin.traces.stored_spans import restore
from memoryadmin.traces.tools.unspanned_calls import unspanned_calls

RECENT_TRACES = 2000
MAX_SPANS = 1000
WHOLE_TRACES = 40


def spans_by_trace(traces: Iterable[int]) -> dict[int, list[Span]]:
    found = defaultdict(list)
    for row in models.Span.objects.filter(trace__in=traces).order_by("-trace", "start_ns")[
        :MAX_SPANS
    ]:
        found[row.trace_id].append(restore(row))
    return found


class SampledCall(NamedTuple):
    trace: int
    span: Span  # its own, or the model's that asked for it
    call: ToolCall

    @property
    def is_blank(self) -> bool:
        """As the span that an MCP client nests in the tool's own."""
        return self.call.arguments is None and self.call.result is None


def calls_in(trace: int, spans: list[Span], *, spanned: bool = True) -> list[SampledCall]:
    unspanned = unspanned_calls(spans)
    return [
        SampledCall(trace, span, call)
        for span in spans
        for call in (spanned and dialects.tool_call(span), *unspanned.get(span.span_id, ()))
        if call and call.name
    ]


def recent_calls(project: Project, tool: str = "") -> list[SampledCall]:
    """Calls of one tool or of all, newest first."""
    # Scanned from the newest, so that a rarely called tool is found behind any other traffic.
    ours = models.Trace.objects.filter(pk=OuterRef("trace"), project=project)
    of_tools = models.Span.objects.filter(Exists(ours)).exclude(tool="").order_by("-pk")
    rows = (of_tools.filter(tool=tool) if tool else of_tools)[:MAX_SPANS]
    calls = [
        SampledCall(row.trace_id, span, call)
        for row in rows
        if (call := dialects.tool_call(span := restore(row))) and call.name
    ]

    of_models = models.Span.objects.filter(trace=OuterRef("pk"), role=Role.MODEL)
    recent = project.traces.order_by("-started_at").values("pk")[:RECENT_TRACES]
    with_model = project.traces.filter(Exists(of_models), pk__in=recent).order_by("-started_at")
    whole = spans_by_trace(list(with_model.values_list("pk", flat=True)[:WHOLE_TRACES]))
    for trace, spans in whole.items():
        calls += calls_in(trace, spans, spanned=False)
    return [each for each in calls if tool in ("", each.call.name)]

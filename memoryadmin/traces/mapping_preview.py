from dataclasses import dataclass, replace

from memoryadmin.accounts.models import Project
from memoryadmin.ledger.ancestry import Family
from memoryadmin.ledger.arrivals import store_name
from memoryadmin.ledger.models import Span
from memoryadmin.ledger.observations import MemoryEvent
from memoryadmin.ledger.placement import Placement, place
from memoryadmin.traces.dialects.base import ToolCall
from memoryadmin.traces.models import ToolMapping
from memoryadmin.traces.reader import Reader
from memoryadmin.traces.rules import reader_of, shape_of
from memoryadmin.traces.samples import SampledCall, recent_calls
from memoryadmin.traces.stored_spans import restore
from memoryadmin.traces.tools.results import unwrapped

CALLS = 5


@dataclass(frozen=True)
class PreviewedCall:
    call: ToolCall  # with the values at which a mapping's paths start
    events: list[MemoryEvent]


def preview(project: Project, mapping: ToolMapping) -> list[PreviewedCall]:
    """The latest real calls of the tool, read in their traces as saving the mapping would."""
    reader = reader_of(project)
    reader = replace(reader, shapes={**reader.shapes, mapping.tool: shape_of(mapping)})
    calls = recent_calls(project, mapping.tool)
    calls = ([each for each in calls if not each.is_blank] or calls)[:CALLS]
    placed = {trace: _placed(project, reader, trace) for trace in {each.trace for each in calls}}
    return [PreviewedCall(unwrapped(c.call), _events(c, placed[c.trace])) for c in calls]


def _placed(project: Project, reader: Reader, trace: int) -> list[Placement]:
    rows = Span.objects.filter(trace=trace).order_by("start_ns", "span_id")
    spans = reader.observe_trace([(restore(row), row.detail) for row in rows])
    placements = [
        Placement(event, store_name(event.store, span.service), span.span_id, position)
        for span in spans
        for position, event in enumerate(span.events)
    ]
    place(project, "", Family(spans), placements)
    return placements


def _events(sampled: SampledCall, placements: list[Placement]) -> list[MemoryEvent]:
    """Where another span reports the same call better, its events are the ones that count."""
    own = [
        each
        for each in placements
        if each.span_id == sampled.span.span_id and each.event.call_id in ("", sampled.call.id)
    ]
    return [each.event for each in dict.fromkeys(each.echo_of or each for each in own)]

from dataclasses import dataclass

from memoryadmin.accounts.models import Project
from memoryadmin.ingest import tools
from memoryadmin.ingest.dialects.base import ToolCall
from memoryadmin.ingest.models import ToolMapping
from memoryadmin.ingest.rules import shape_of
from memoryadmin.ingest.samples import recent_calls
from memoryadmin.ledger.observations import MemoryEvent

CALLS = 5


@dataclass(frozen=True)
class PreviewedCall:
    call: ToolCall
    events: list[MemoryEvent]


def preview(project: Project, mapping: ToolMapping) -> list[PreviewedCall]:
    """What a mapping, saved or not, makes of the tool's latest real calls."""
    shapes = {mapping.tool: shape_of(mapping)}
    calls = recent_calls(project, mapping.tool)[:CALLS]
    return [PreviewedCall(call, tools.events_of(call, shapes)) for _, call in calls]

import re
from collections.abc import Iterator

from memoryadmin.decisions.batch import Batch
from memoryadmin.findings.detectors.kind import Hit, Kind
from memoryadmin.ledger.models import Checkpoint
from memoryadmin.ledger.observations import moment
from memoryadmin.ledger.words import SourceType

KIND = Kind(
    "mixed_history",
    "Two histories of one conversation",
    {"": "This conversation's history is stored twice: by the model provider and by your agent."},
    "Use one or the other. With both, the model may see each message twice, and clearing the "
    "session leaves the provider's copy.",
)

# The standard attribute, or a request's own parameter within some JSON.
_CONTINUES = re.compile(r'previous_response[._]id\\*" ?: ?\\*"[^"\\]')


def find(batch: Batch) -> Iterator[Hit]:
    for pk, trace in batch.traces.items():
        calls = [s for s in batch.steps[pk] if s.is_models and "previous_response" in s.row.detail]
        if not (calls := [step for step in calls if _CONTINUES.search(step.row.detail)]):
            continue
        sessions = Checkpoint.objects.filter(
            store__project=batch.project, operation="append_session"
        )
        sessions = (
            sessions.filter(thread=trace.thread) if trace.thread else sessions.filter(trace=pk)
        )
        resends = any(m.type == SourceType.MODEL for step in calls for m in step.inputs)
        if resends or sessions.exists():
            row = calls[0].row
            yield Hit(KIND.name, (trace.service,), pk, row.span_id, moment(row.start_ns))

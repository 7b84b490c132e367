from collections.abc import Sequence
from typing import Any

from django.dispatch import receiver

from memoryadmin.accounts.models import Project
from memoryadmin.database.bulk import chunks
from memoryadmin.ledger.signals import evaluations_arrived
from memoryadmin.outcomes.ratings import rating_row, save_ratings
from memoryadmin.traces.dialects.evaluations import evaluations_in
from memoryadmin.traces.spans import Span


@receiver(evaluations_arrived)
def rate_expired_runs(project: Project, spans: Sequence[Span], **_: Any) -> None:
    """Such a run takes no more spans, so the score is kept by itself, and the comment is not."""
    for some in chunks(spans):
        rows = project.traces.filter(otel_id__in={span.trace_id for span in some}, kept_since=None)
        expired = {trace.otel_id: trace for trace in rows}
        told = [(expired.get(span.trace_id), e) for span in some for e in evaluations_in(span)]
        save_ratings(
            [rating_row(project, run, e._replace(explanation="")) for run, e in told if run]
        )

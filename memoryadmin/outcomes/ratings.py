"""Stores feedback and evaluations. Of those with one name for one run or span, the latest stays."""

from collections.abc import Iterator, Sequence
from typing import Any

from memoryadmin.accounts.models import Project
from memoryadmin.database.bulk import insert_rows, select_rows
from memoryadmin.decisions.batch import Batch
from memoryadmin.ledger.models import Trace
from memoryadmin.ledger.observations import moment
from memoryadmin.outcomes.models import MAX_COMMENT, Outcome
from memoryadmin.traces.dialects.evaluations import NAME, Evaluation, evaluations_in

Row = dict[str, Any]


def rating_rows(batch: Batch) -> Iterator[Row]:
    for pk, trace in batch.traces.items():
        for step in batch.steps[pk]:
            if step.span.events or NAME in step.span.attributes:
                yield from (rating_row(batch.project, trace, e) for e in evaluations_in(step.span))


def rating_row(project: Project, trace: Trace, told: Evaluation) -> Row:
    source = Outcome.Source.EVALUATION if told.span_id else Outcome.Source.FEEDBACK
    return {
        "project_id": project.pk,
        "uid": project.keyed_hash("outcome", trace.otel_id, told.span_id, told.name),
        "trace_id": trace.pk,
        "at": moment(told.at_ns),
        "source": source.value,
        "name": told.name,
        "span_id": told.span_id,
        "label": told.label,
        "score": told.score,
        "worst": told.worst,
        "best": told.best,
        "comment": told.explanation[:MAX_COMMENT],
    }


def save_ratings(rows: Sequence[Row]) -> None:
    """Call with their traces' rows locked."""
    if not rows:
        return
    latest = {row["uid"]: row for row in sorted(rows, key=lambda row: row["at"])}
    stored = dict(select_rows(Outcome, ("uid", "at"), "uid", latest))
    newer = [row for uid, row in latest.items() if uid not in stored or row["at"] > stored[uid]]
    insert_rows(Outcome, newer, replace_on="uid")

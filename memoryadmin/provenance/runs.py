"""What was said in stored runs."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from memoryadmin.core.jobs import isolated
from memoryadmin.ingest import dialects
from memoryadmin.ingest.dialects.base import Message
from memoryadmin.ingest.stored import restore
from memoryadmin.ledger.models import Span, Trace
from memoryadmin.ledger.observations import moment
from memoryadmin.ledger.words import Role

EARLIER_RUNS, EARLIER_SPANS = 5, 100


class Said(NamedTuple):
    at: datetime  # from when the run could know it
    message: Message


def timelines(trace_pks: Collection[int | None]) -> dict[int | None, list[Said]]:
    found: dict[int | None, list[Said]] = defaultdict(list)
    rows = Span.objects.filter(trace__in=trace_pks)
    for row in sorted(rows, key=lambda row: (row.start_ns, row.span_id)):
        found[row.trace_id] += _said_in(row)
    return found


def earlier_runs(user_id: int | None, before: datetime) -> list[tuple[str, Message]]:
    """The messages of the person's last few runs, oldest first, each with its trace's id."""
    if user_id is None:
        return []
    theirs = Trace.objects.filter(user=user_id, serves_several=False, ended_at__lt=before)
    traces = dict(theirs.order_by("-started_at").values_list("pk", "otel_id")[:EARLIER_RUNS])
    spans = Span.objects.filter(trace__in=traces).exclude(role__in=(Role.MEMORY, Role.CHECKPOINT))
    latest = list(spans.order_by("-start_ns", "span_id")[:EARLIER_SPANS])
    return [(traces[row.trace_id], said.message) for row in latest[::-1] for said in _said_in(row)]


def _said_in(row: Span) -> list[Said]:
    with isolated(row):
        span = restore(row)
        said = [(row.start_ns, message) for message in dialects.inputs(span)]
        said += [(row.end_ns, message) for message in dialects.outputs(span)]
        return [Said(moment(at), replace(message, id=row.span_id)) for at, message in said]
    return []

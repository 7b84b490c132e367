"""How early a run may really have begun, given that its sender's clock may be ahead of ours.

Only an erasure asks: a span from before it must be turned away, whatever time the span claims.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from django.utils import timezone

from memoryadmin.accounts.models import Project
from memoryadmin.database.bulk import insert_rows, select_rows
from memoryadmin.ledger.observations import moment
from memoryadmin.stores.commands.pending_writes import clock_leads
from memoryadmin.traces.dialects.declared import write_id_of
from memoryadmin.traces.models import SenderClock
from memoryadmin.traces.spans import Span

TOLERANCE = timedelta(seconds=2)
MAX_LEAD = timedelta(hours=24)
ON_TIME = timedelta(seconds=10)  # exporters send every five seconds
SETTLED = timedelta(minutes=1)
REMEMBERED = timedelta(days=7)


class SentTimes(NamedTuple):
    """A span's times as its sender gave them."""

    span: Span
    start_ns: int
    end_ns: int


def doubt_about(lead: timedelta) -> timedelta:
    """A time in the future shows only the least that the clock leads by: it may be late, too."""
    if lead <= TOLERANCE:
        return timedelta()
    return min(max(2 * lead, timedelta(hours=1)), lead + MAX_LEAD)


def earliest_starts(project: Project, spans: Sequence[SentTimes]) -> dict[str, datetime]:
    """By trace id, for the traces in doubt. Call inside a transaction, as the spans arrive."""
    if not (doubts := _doubts(project, spans)):
        return {}
    # The gate has measured the exact lead of each write that it has just seen.
    writes = {write_id_of(span): span.trace_id for span, _, _ in spans}
    measured = clock_leads(project, writes.keys() - {""})
    exact = {trace: measured[write] for write, trace in writes.items() if write in measured}
    starts: dict[str, datetime] = {}
    for span, start_ns, _ in spans:
        if span.service in doubts:
            start = moment(start_ns) - exact.get(span.trace_id, doubts[span.service])
            starts[span.trace_id] = min(start, starts.get(span.trace_id, start))
    return starts


def _doubts(project: Project, spans: Sequence[SentTimes]) -> dict[str, timedelta]:
    """By service. A clock that was seen ahead is remembered, for its spans that come late."""
    now, latest = timezone.now(), dict[str, int]()
    for span, _, end_ns in spans:
        latest[span.service] = max(end_ns, latest.get(span.service, 0))
    columns, ours = ("service", "lead", "since", "seen_at"), f"AND project_id = {project.pk:d}"
    stored = select_rows(SenderClock, columns, "service", latest, ours)
    known = {
        service: (timedelta(seconds=lead), since)
        for service, lead, since, seen_at in stored
        if now - seen_at < REMEMBERED
    }
    doubts, ahead = {}, []
    for service, end_ns in latest.items():
        seen, (lead, since) = moment(end_ns) - now, known.get(service, (timedelta(), now))
        if seen > TOLERANCE:
            doubts[service] = doubt_about(max(seen, lead))
            seconds = min(max(seen, lead), MAX_LEAD).total_seconds()
            ahead.append({"service": service, "lead": seconds, "since": since, "seen_at": now})
        elif lead and (seen < -ON_TIME or now - since > SETTLED):
            doubts[service] = lead + SETTLED
    rows = [row | {"project_id": project.pk} for row in ahead]
    insert_rows(SenderClock, rows, replace_on="project_id, service")
    return doubts

"""Turns away spans that belong to someone who has since been erased."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from uuid import UUID

from django.utils import timezone

from memoryadmin.accounts.models import Project
from memoryadmin.database.bulk import select_rows
from memoryadmin.database.locks import write_lock
from memoryadmin.jobs.queue import jobs_about_traces
from memoryadmin.ledger import tombstones
from memoryadmin.ledger.ancestry import Person
from memoryadmin.ledger.arrivals import Arrival
from memoryadmin.ledger.memory_rows import refold
from memoryadmin.ledger.mentions import distinctive_ids_in, plain_text
from memoryadmin.ledger.models import Event, Tombstone, Trace
from memoryadmin.ledger.observations import moment
from memoryadmin.ledger.placement import Placement
from memoryadmin.ledger.stores_and_subjects import drop_unused_subjects
from memoryadmin.ledger.words import Op

_TRACE_ID = re.compile(r"\b[0-9a-f]{32}\b")


@dataclass
class Screened:
    kept: list[Arrival] = field(default_factory=list)
    # Of the traces that are turned away, with only the events of people who were not erased.
    salvaged: list[Arrival] = field(default_factory=list)


def may_be_erased(project: Project, starts: Mapping[str, datetime]) -> bool:
    """Whether `bury_erased` might turn away any of these traces, given by id with their starts."""
    if (latest := _latest_cutoff(project)) is None:
        return False
    digests = {tombstones.trace_digest(project, otel_id) for otel_id in starts}
    return min(starts.values()) <= latest or bool(tombstones.cutoffs(digests))


def _latest_cutoff(project: Project) -> datetime | None:
    latest = "ORDER BY cutoff DESC LIMIT 1"
    rows = select_rows(Tombstone, ["cutoff"], "project_id", [project.pk], latest)
    return rows[0][0] if rows else None


def bury_erased(
    project: Project,
    arrivals: list[Arrival],
    earliest: Mapping[str, datetime],
    accepted_at: datetime | None,
) -> Screened:
    """What is stored of a trace that is turned away is removed, and the trace stays out.

    `earliest` is how early a trace may really have begun, if its sender's clock is in doubt.
    Spans that were `accepted_at` a time before a request are not late: its erasure needs them.
    """
    if (latest := _latest_cutoff(project)) is None:
        return Screened(arrivals)
    starts = {arrival.otel_id: _start_of(arrival, earliest) for arrival in arrivals}
    old = [arrival for arrival in arrivals if starts[arrival.otel_id] <= latest]
    people = {arrival.otel_id: _people(arrival) for arrival in old}
    hints = {a.otel_id: _hints(project, a) for a in old if not people[a.otel_id]}
    traces = {a.otel_id: tombstones.trace_digest(project, a.otel_id) for a in arrivals}
    cutoffs = tombstones.cutoffs({*traces.values()}.union(*hints.values()))
    erased_at = tombstones.erased_at(project, set().union(*people.values()))
    if accepted_at:
        erased_at = {person: at for person, at in erased_at.items() if at < accepted_at}

    screened = Screened()
    for arrival in arrivals:
        otel_id, began = arrival.otel_id, starts[arrival.otel_id]
        erased = {p for p in people.get(otel_id, ()) if p in erased_at and began <= erased_at[p]}
        if erased and traces[otel_id] not in cutoffs:
            with write_lock(project.pk):
                tombstones.bury(project, [traces[otel_id]], timezone.now())
            _drop_stored(project, arrival, erased)
        if erased or traces[otel_id] in cutoffs:
            screened.salvaged += _salvage(project, arrival, began)
        elif not any(began <= cutoffs[d] for d in hints.get(otel_id, ()) if d in cutoffs):
            screened.kept.append(arrival)
    return screened


def _start_of(arrival: Arrival, earliest: Mapping[str, datetime]) -> datetime:
    claimed = moment(min(span.start_ns for span in arrival.family.spans.values()))
    return min(claimed, earliest.get(arrival.otel_id, claimed))


def _people(arrival: Arrival) -> set[Person]:
    people: set[Person | None] = {*arrival.family.people()}
    people |= {placement.subject for placement in arrival.placements}
    return {person for person in people if person}


def _hints(project: Project, arrival: Arrival) -> set[UUID]:
    """What gives away a trace that names no user, or whose root has not come."""
    threads = {span.thread for span in arrival.family.spans.values() if span.thread}
    ids = {i for span in arrival.new_spans for i in distinctive_ids_in(plain_text(span.detail))}
    linked = {i for span in arrival.new_spans for i in _TRACE_ID.findall(span.detail)[:100]}
    return {
        *arrival.memories,
        *(tombstones.trace_digest(project, otel_id) for otel_id in linked),
        *(tombstones.thread_digest(project, thread) for thread in threads),
        *(tombstones.id_digest(project, external_id) for external_id in ids),
    }


def _salvage(project: Project, arrival: Arrival, began: datetime) -> list[Arrival]:
    """A run may have served others too, whose memories are still in their stores."""
    others = {p.subject for p in arrival.new_events if p.subject}
    others -= {p for p, cutoff in tombstones.erased_at(project, others).items() if began <= cutoff}
    # Without the root, an erased person's tenant may be unknown.
    digests = {tombstones.id_digest(project, p.external_id): p for p in others if not p.tenant}
    others -= {digests[d] for d, cutoff in tombstones.cutoffs(digests).items() if began <= cutoff}
    theirs = [p for p in arrival.new_events if p.subject in others and _stands_alone(p)]
    stored = Event.objects.filter(memory__in={p.memory for p in theirs}, trace=None)
    known = {(e.memory_id, e.span_id, e.position) for e in stored} if theirs else set()
    theirs = [p for p in theirs if (p.memory, p.span_id, p.position) not in known]
    for placement in theirs:
        placement.event.source = None  # it may quote the erased person
        placement.user = placement.user if placement.user in others else None
    return [Arrival(arrival.otel_id, arrival.family, new_events=theirs)] if theirs else []


def _stands_alone(placement: Placement) -> bool:
    is_change = placement.event.op in (Op.WRITE, Op.DELETE)
    return bool(is_change and placement.memory and not placement.subject_inferred)


def _drop_stored(project: Project, arrival: Arrival, erased: set[Person]) -> None:
    """Remove the children that came before anyone could tell whose they were."""
    if arrival.trace_pk is None:
        return
    events = [event for event, _ in arrival.stored_events]
    for event, placement in arrival.stored_events:
        row = Event.objects.filter(pk=event.pk)
        if event.subject_id and placement.subject and placement.subject not in erased:
            row.update(trace=None, user=None, source=None)  # someone else's, as in a scrub
        else:
            row.delete()
    Trace.objects.filter(pk=arrival.trace_pk).delete()
    jobs_about_traces().filter(target=arrival.trace_pk).delete()
    refold(project.pk, {event.memory_id for event in events if event.memory_id})
    drop_unused_subjects({pk for e in events for pk in (e.user_id, e.subject_id) if pk})

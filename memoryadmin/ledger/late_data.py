"""Turns away spans that belong to someone who has since been erased."""

from datetime import datetime
from uuid import UUID

from django.utils import timezone

from memoryadmin.accounts.models import Project
from memoryadmin.ledger import tombstones
from memoryadmin.ledger.ancestry import Person
from memoryadmin.ledger.arrivals import Arrival
from memoryadmin.ledger.directory import drop_unused_subjects
from memoryadmin.ledger.folding import refold
from memoryadmin.ledger.models import Event, Trace
from memoryadmin.ledger.observations import moment


def bury_erased(project: Project, arrivals: list[Arrival]) -> list[Arrival]:
    """The arrivals that may stay. What is stored of the others is removed, and stays out."""
    if not project.tombstones.exists():
        return arrivals
    marks = [(arrival, _people(project, arrival), _hints(project, arrival)) for arrival in arrivals]
    traces = {a.otel_id: tombstones.trace_digest(project, a.otel_id) for a in arrivals}
    digests = {*traces.values()}.union(*(people | hints for _, people, hints in marks))
    cutoffs = tombstones.cutoffs(digests)

    kept = []
    for arrival, people, hints in marks:
        began = moment(min(span.start_ns for span in arrival.family.spans.values()))
        if traces[arrival.otel_id] in cutoffs:
            continue
        if _buried(people, began, cutoffs):
            tombstones.bury(project, [traces[arrival.otel_id]], timezone.now())
            _drop_stored(project, arrival, cutoffs)
        elif people or not _buried(hints, began, cutoffs):
            kept.append(arrival)
    return kept


def _people(project: Project, arrival: Arrival) -> set[UUID]:
    people: set[Person | None] = {*arrival.family.people()}
    people |= {placement.subject for placement in arrival.placements}
    return {tombstones.subject_digest(project, person) for person in people if person}


def _hints(project: Project, arrival: Arrival) -> set[UUID]:
    """What gives away a trace whose root, the only span that names its user, has not come."""
    threads = {span.thread for span in arrival.family.spans.values() if span.thread}
    return arrival.memories | {tombstones.thread_digest(project, thread) for thread in threads}


def _buried(digests: set[UUID], began: datetime, cutoffs: dict[UUID, datetime]) -> bool:
    return any(began <= cutoffs[digest] for digest in digests if digest in cutoffs)


def _drop_stored(project: Project, arrival: Arrival, cutoffs: dict[UUID, datetime]) -> None:
    """Remove the children that came before anyone could tell whose they were."""
    if arrival.trace_pk is None:
        return
    events = [event for event, _ in arrival.stored_events]
    for event, placement in arrival.stored_events:
        subject, row = placement.subject, Event.objects.filter(pk=event.pk)
        if (
            event.subject_id
            and subject
            and tombstones.subject_digest(project, subject) not in cutoffs
        ):
            row.update(trace=None, user=None, source=None)  # someone else's, as in a scrub
        else:
            row.delete()
    Trace.objects.filter(pk=arrival.trace_pk).delete()
    refold(project.pk, {event.memory_id for event in events if event.memory_id})
    drop_unused_subjects({pk for e in events for pk in (e.user_id, e.subject_id) if pk})

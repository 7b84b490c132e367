"""Writes a batch of spans, and all that follows from them, in one transaction."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, cast
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from memoryadmin.accounts.models import Project
from memoryadmin.database.bulk import insert_rows, select_rows, update_rows
from memoryadmin.jobs.models import Job
from memoryadmin.jobs.queue import Work, enqueue
from memoryadmin.ledger.ancestry import Person
from memoryadmin.ledger.arrivals import Arrival, sort_into_traces, store_name
from memoryadmin.ledger.erased_spans import bury_erased
from memoryadmin.ledger.memory_rows import fold_in
from memoryadmin.ledger.merges import merge
from memoryadmin.ledger.models import Checkpoint, Event, Span, Trace
from memoryadmin.ledger.observations import Observation, StoreName, moment
from memoryadmin.ledger.placement import Placement
from memoryadmin.ledger.stores_and_subjects import (
    drop_unused_subjects,
    find_stores,
    subject_ids,
    trace_ids,
)
from memoryadmin.ledger.words import CHECKPOINT_LAYERS, EVALUATION, Op, Outcome, Role

Row = dict[str, Any]


def record_spans(
    project: Project,
    spans: Iterable[Observation],
    earliest: Mapping[str, datetime],
    accepted_at: datetime | None,
) -> list[Observation]:
    """Returns those that were new. Call inside `recorder_lock`."""
    screened = bury_erased(project, sort_into_traces(project, spans), earliest, accepted_at)
    if screened.salvaged:
        _Batch(project, screened.salvaged, stores_traces=False).write_events()
    if screened.kept:
        _Batch(project, screened.kept).write()
    return [span for arrival in screened.kept for span in arrival.new_spans]


def analysis_of(trace: int, user: int | None, started_at: datetime) -> Work:
    """A person's runs are analysed in order, since a write may come from an earlier one."""
    return Work(trace, shard_by=user or trace, at=started_at)


def analyses_of(traces: QuerySet[Trace]) -> list[Work]:
    """For those whose spans have not expired."""
    kept = traces.exclude(kept_since=None).order_by("pk")
    return [analysis_of(*row) for row in kept.values_list("pk", "user", "started_at")]


def record_again(project: Project, traces: list[Trace], spans: Iterable[Observation]) -> None:
    """Replace what the traces' spans were read as. Our own acts stay."""
    reported = Event.objects.filter(trace__in=traces).exclude(outcome=Outcome.INFERRED)
    replaced = list(reported)
    reported.delete()
    for model in (Checkpoint, Span):
        model._default_manager.filter(trace__in=traces).delete()
    batch = _Batch(project, sort_into_traces(project, spans))
    batch.supersede(replaced)
    batch.write(are_whole=True)


class _Batch:
    def __init__(
        self, project: Project, arrivals: list[Arrival], *, stores_traces: bool = True
    ) -> None:
        self.project, self.arrivals, self.now = project, arrivals, timezone.now()
        self.people = {a.otel_id: a.family.people() for a in arrivals if stores_traces}
        self.releases = {arrival.otel_id: arrival.release() for arrival in arrivals}
        self.stores = find_stores(project, self._store_layers())
        self.subjects = subject_ids(project, self._everyone())
        self.changed: list[tuple[UUID | None, datetime]] = []
        self.moves: dict[UUID, UUID] = {}
        self.displaced: set[int | None] = set()

    def write(self, *, are_whole: bool = False) -> None:
        self._note_missing_ids()
        self._enqueue(self._write_traces(are_whole), are_whole)
        insert_rows(Span, [_span_row(a, span) for a in self.arrivals for span in a.new_spans])
        events = [self._event_row(a, new) for a in self.arrivals for new in a.new_events]
        insert_rows(Event, events)
        insert_rows(Checkpoint, list(self._checkpoint_rows()))
        stored = (
            (*pair, self.releases[a.otel_id]) for a in self.arrivals for pair in a.stored_events
        )
        update_rows(Event, [row for each in stored if (row := self._moved(*each))])
        fold_in(self.project.pk, events, changed=self.changed, whole=self._follow_moves())
        drop_unused_subjects([pk for pk in self.displaced if pk])

    def write_events(self) -> None:
        events = [self._event_row(a, new) for a in self.arrivals for new in a.new_events]
        insert_rows(Event, events)
        fold_in(self.project.pk, events)

    def supersede(self, replaced: list[Event]) -> None:
        successors = {
            (arrival.trace_pk, new.span_id, new.position): (new.echo_of or new).memory
            for arrival in self.arrivals
            for new in arrival.new_events
        }
        for event in replaced:
            self._leave(event, successors.get((event.trace_id, event.span_id, event.position)))

    def _note_missing_ids(self) -> None:
        for arrival in self.arrivals:
            for new in arrival.new_events:
                is_unnamed = (
                    new.memory and not new.event.record_id and new.event.outcome != Outcome.FAILED
                )
                if is_unnamed and not self.stores[new.store].lacks_ids:
                    self.stores[new.store].lacks_ids = True
                    self.stores[new.store].save(update_fields=["lacks_ids"])

    def _store_layers(self) -> dict[StoreName, str]:
        layers = {p.store: p.event.layer for a in self.arrivals for p in a.placements}
        for arrival in self.arrivals:
            for span in arrival.new_spans:
                if checkpoint := span.checkpoint:
                    layers[_checkpoint_store(span)] = CHECKPOINT_LAYERS[checkpoint.operation]
        return layers

    def _everyone(self) -> set[Person]:
        people: set[Person | None] = {found[0] for found in self.people.values() if found}
        for arrival in self.arrivals:
            for placement in arrival.placements:
                people.update((placement.user, placement.subject))
        return {person for person in people if person}

    def _subject_id(self, person: Person | None) -> int | None:
        return self.subjects[person] if person else None

    def _write_traces(self, are_whole: bool) -> list[Row]:
        rows = [self._trace_row(arrival, are_whole) for arrival in self.arrivals]
        for arrival, row in zip(self.arrivals, rows, strict=True):
            if arrival.stored and arrival.stored.user_id != row["user_id"]:
                self.displaced.add(arrival.stored.user_id)
        insert_rows(Trace, rows, replace_on="project_id, otel_id")

        new = {arrival.otel_id: arrival for arrival in self.arrivals if not arrival.trace_pk}
        for otel_id, pk in trace_ids(self.project, new):
            new[otel_id].trace_pk = pk
        return rows

    def _enqueue(self, traces: list[Row], are_whole: bool) -> None:
        """A call and its answer in two spans are joined only when the whole trace is read."""
        unread, read = [], []
        for arrival, row in zip(self.arrivals, traces, strict=True):
            pk = cast(int, arrival.trace_pk)
            if row["joins_calls"] and not are_whole:
                unread.append(Work(pk))
            else:
                read.append(analysis_of(pk, row["user_id"], row["started_at"]))
        enqueue(self.project.pk, Job.Kind.REREAD, unread)
        enqueue(self.project.pk, Job.Kind.ANALYSE, read)

    def _trace_row(self, arrival: Arrival, is_reread: bool) -> Row:
        spans, people = arrival.family.in_order, self.people[arrival.otel_id]
        spans = [span for span in spans if span.name != EVALUATION] or spans  # it may be days late
        stored = arrival.stored
        # Neither a rating nor a changed rule keeps a conversation for longer.
        is_old = is_reread or all(span.name == EVALUATION for span in arrival.new_spans)
        joins_calls = bool(stored and stored.joins_calls) or arrival.has_unspanned_call()
        return {
            "project_id": self.project.pk,
            "otel_id": arrival.otel_id,
            "name": spans[0].name,
            "service": spans[0].service,
            "user_id": self._subject_id(people[0] if people else None),
            "serves_several": len(people) > 1,
            "thread": next((span.thread for span in spans if span.thread), ""),
            "started_at": moment(min(span.start_ns for span in spans)),
            "ended_at": moment(max(span.end_ns for span in spans)),
            "span_count": sum(span.role != Role.LOG for span in arrival.family.in_order),
            "kept_since": stored.kept_since if stored and is_old else self.now,
            "revision": stored.revision + 1 if stored else 1,
            "joins_calls": joins_calls,
            "release": self.releases[arrival.otel_id],
        }

    def _event_row(self, arrival: Arrival, placement: Placement) -> Row:
        event, span = placement.event, cast(Observation, arrival.family.spans[placement.span_id])
        is_answered_search = event.op == Op.SEARCH and event.outcome == Outcome.REPORTED
        return {
            "project_id": self.project.pk,
            "trace_id": arrival.trace_pk,
            "span_id": placement.span_id,
            "position": placement.position,
            "at": moment(span.end_ns),
            "op": str(event.op),
            "outcome": str(event.outcome),
            "store_id": self.stores[placement.store].pk,
            "address": event.address,
            "record_id": event.record_id,
            "content": event.content,
            "layer": str(event.layer),
            "scope": str(event.scope),
            "kind": event.kind,
            "write_id": event.write_id,
            "score": event.score,
            "source": event.source,
            "expires_at": event.expires_at,
            "patch": event.patch,
            "call_id": event.call_id,
            "named_subject": event.subject,
            "subject_guess": event.subject_guess,
            "holder": event.holder or None,
            "service": span.service,
            "release": span.release or self.releases[arrival.otel_id],
            "shows_nothing": is_answered_search and all(e.op != Op.READ for e in span.events),
            **self._placed(placement),
        }

    def _placed(self, placement: Placement) -> Row:
        return {
            "user_id": self._subject_id(placement.user),
            "subject_id": self._subject_id(placement.subject),
            "subject_inferred": placement.subject_inferred,
            "memory_id": placement.memory,
            "echo": placement.echo_of is not None,
        }

    def _checkpoint_rows(self) -> Iterable[Row]:
        for arrival in self.arrivals:
            for span in arrival.new_spans:
                if checkpoint := span.checkpoint:
                    yield {
                        "trace_id": arrival.trace_pk,
                        "span_id": span.span_id,
                        "at": moment(span.end_ns),
                        "store_id": self.stores[_checkpoint_store(span)].pk,
                        "operation": checkpoint.operation,
                        "thread": span.thread,
                        "checkpoint_id": checkpoint.checkpoint_id,
                        "parent_id": checkpoint.parent_id,
                        "failed": checkpoint.failed,
                        "items": checkpoint.items,
                        "tokens": checkpoint.tokens,
                        "workspace_version": checkpoint.workspace_version,
                    }

    def _moved(self, event: Event, placement: Placement, release: str | None) -> Row | None:
        placed = self._placed(placement) | {"release": event.release or release}
        if all(getattr(event, column) == value for column, value in placed.items()):
            return None
        self.changed.append((placement.memory, event.at))
        self._leave(event, (placement.echo_of or placement).memory)
        return {"id": event.pk, **placed}

    def _leave(self, event: Event, successor: UUID | None) -> None:
        self.changed.append((event.memory_id, event.at))
        self.displaced |= {event.user_id, event.subject_id}
        if event.memory_id and successor and successor != event.memory_id:
            self.moves[event.memory_id] = successor

    def _follow_moves(self) -> set[UUID]:
        """When all of a memory's spans proved to be another's, our acts and its URL follow them."""
        from_spans = "AND span_id != '' GROUP BY memory_id"
        staying = {
            uid for (uid,) in select_rows(Event, ["memory_id"], "memory_id", self.moves, from_spans)
        }
        merges = {old: new for old, new in self.moves.items() if old not in staying}
        merge(merges)
        return {*merges, *merges.values()}


def _checkpoint_store(span: Observation) -> StoreName:
    named = span.checkpoint.store if span.checkpoint else ""
    return store_name(named, f"{span.service} run state")


def _span_row(arrival: Arrival, span: Observation) -> Row:
    return {
        "trace_id": arrival.trace_pk,
        "span_id": span.span_id,
        "parent_id": span.parent_id,
        "name": span.name,
        "service": span.service,
        "role": str(span.role),
        "start_ns": span.start_ns,
        "end_ns": span.end_ns,
        "failed": span.failed,
        "user": span.user,
        "tenant": span.tenant,
        "thread": span.thread,
        "tool": span.tool,
        "detail": span.detail,
    }

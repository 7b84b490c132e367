"""Writes a batch of spans, and all that follows from them, in one transaction."""

from collections.abc import Iterable
from typing import Any
from uuid import UUID

from memoryadmin.accounts.models import Project
from memoryadmin.database.bulk import chunks, insert_rows
from memoryadmin.database.locks import writing
from memoryadmin.ledger.ancestry import Person
from memoryadmin.ledger.arrivals import Arrival, sort_into_traces, store_name
from memoryadmin.ledger.directory import drop_unused_subjects, store_ids, subject_ids
from memoryadmin.ledger.folding import refold
from memoryadmin.ledger.identity import StoreName
from memoryadmin.ledger.late_data import without_erased
from memoryadmin.ledger.models import Checkpoint, Event, Redirect, Span, Trace
from memoryadmin.ledger.observations import Observation, moment
from memoryadmin.ledger.placing import Placement
from memoryadmin.ledger.words import CHECKPOINT_LAYERS, Op

Row = dict[str, Any]


def record_spans(project: Project, spans: Iterable[Observation]) -> None:
    """Spans that are stored already change nothing, so a sender may repeat itself."""
    with writing(project.pk):
        arrivals = without_erased(project, sort_into_traces(project, spans))
        if arrivals:
            _Batch(project, arrivals).write()


class _Batch:
    def __init__(self, project: Project, arrivals: list[Arrival]) -> None:
        self.project = project
        self.arrivals = arrivals
        self.people = {arrival.otel_id: arrival.family.people() for arrival in arrivals}
        self.stores = store_ids(project, self._store_layers())
        self.subjects = subject_ids(project, self._everyone())
        self.touched: set[UUID | None] = set()
        self.moves: dict[UUID, UUID] = {}
        self.displaced: set[int | None] = set()

    def write(self) -> None:
        self._write_traces()
        insert_rows(Span, [_span_row(a, span) for a in self.arrivals for span in a.new_spans])
        insert_rows(Event, [self._event_row(a, new) for a in self.arrivals for new in a.new_events])
        insert_rows(Checkpoint, list(self._checkpoint_rows()))
        for arrival in self.arrivals:
            for event, placement in arrival.stored_events:
                self._move(event, placement)
        self._follow_moves()
        refold(self.project.pk, [uid for uid in self.touched if uid])
        drop_unused_subjects([pk for pk in self.displaced if pk])

    def _store_layers(self) -> dict[StoreName, str]:
        layers = {new.store: new.event.layer for a in self.arrivals for new in a.new_events}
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

    def _write_traces(self) -> None:
        stored = [arrival.trace_pk for arrival in self.arrivals if arrival.trace_pk]
        for pks in chunks(stored):
            self.displaced.update(Trace.objects.filter(pk__in=pks).values_list("user", flat=True))
        rows = [self._trace_row(arrival) for arrival in self.arrivals]
        self.displaced -= {row["user_id"] for row in rows}
        insert_rows(Trace, rows, replace_on="project_id, otel_id")

        new = {arrival.otel_id: arrival for arrival in self.arrivals if not arrival.trace_pk}
        for otel_ids in chunks(new):
            traces = self.project.traces.filter(otel_id__in=otel_ids)
            for otel_id, pk in traces.values_list("otel_id", "pk"):
                new[otel_id].trace_pk = pk

    def _trace_row(self, arrival: Arrival) -> Row:
        spans, people = arrival.family.in_order(), self.people[arrival.otel_id]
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
            "span_count": len(spans),
            "awaits_analysis": any(p.event.op == Op.WRITE for p in arrival.placements),
        }

    def _event_row(self, arrival: Arrival, placement: Placement) -> Row:
        event = placement.event
        self.touched.add(placement.memory)
        return {
            "project_id": self.project.pk,
            "trace_id": arrival.trace_pk,
            "span_id": placement.span_id,
            "position": placement.position,
            "at": moment(arrival.family.spans[placement.span_id].end_ns),
            "op": str(event.op),
            "outcome": str(event.outcome),
            "store_id": self.stores[placement.store],
            "address": event.address,
            "record_id": event.record_id,
            "content": event.content,
            "layer": str(event.layer),
            "scope": str(event.scope),
            "kind": str(event.kind),
            "write_id": event.write_id,
            "score": event.score,
            "source": event.source,
            "expires_at": event.expires_at,
            "named_subject": event.subject,
            **self._placed(placement),
        }

    def _placed(self, placement: Placement) -> Row:
        return {
            "user_id": self._subject_id(placement.user),
            "subject_id": self._subject_id(placement.subject),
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
                        "store_id": self.stores[_checkpoint_store(span)],
                        "operation": checkpoint.operation,
                        "thread": span.thread,
                        "checkpoint_id": checkpoint.checkpoint_id,
                        "parent_id": checkpoint.parent_id,
                    }

    def _move(self, event: Event, placement: Placement) -> None:
        placed = self._placed(placement)
        if all(getattr(event, column) == value for column, value in placed.items()):
            return
        Event.objects.filter(pk=event.pk).update(**placed)
        self.touched |= {event.memory_id, placement.memory}
        self.displaced |= {event.user_id, event.subject_id}
        successor = (placement.echo_of or placement).memory
        if event.memory_id and successor and successor != event.memory_id:
            self.moves[event.memory_id] = successor

    def _follow_moves(self) -> None:
        """When all of a memory's spans proved to be another's, our acts and its URL follow them."""
        for old, new in self.moves.items():
            left = Event.objects.filter(memory__uid=old)
            if not left.exclude(span_id="").exists():
                left.update(memory=new)
                Redirect.objects.filter(memory__uid=old).update(memory=new)
                Redirect.objects.update_or_create(uid=old, defaults={"memory_id": new})
                self.touched.add(new)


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
        "detail": span.detail,
    }

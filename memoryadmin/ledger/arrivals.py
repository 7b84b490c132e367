"""A batch of spans sorted by trace, each beside what the ledger already holds of that trace."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from types import SimpleNamespace
from typing import NamedTuple
from uuid import UUID

from memoryadmin.accounts.models import Project
from memoryadmin.database.bulk import select_rows
from memoryadmin.ledger.ancestry import Family, Person
from memoryadmin.ledger.models import Event, Span, Store, Trace
from memoryadmin.ledger.observations import MemoryEvent, Observation, Origin, StoreName
from memoryadmin.ledger.placement import Placement, place
from memoryadmin.ledger.stores_and_subjects import trace_ids
from memoryadmin.ledger.words import EVALUATION, Op, Outcome

OUTLINE = "span_id parent_id name service role start_ns end_ns failed user tenant thread".split()  # noqa: SIM905
_EVENT_COLUMNS = [field.attname for field in Event._meta.fields]
_FROM_SPANS = f"AND outcome != '{Outcome.INFERRED}'"


class StoredTrace(NamedTuple):
    user_id: int | None
    revision: int
    joins_calls: bool
    release: str | None
    kept_since: datetime | None
    origin: Origin | None


@dataclass(slots=True)
class Arrival:
    otel_id: str
    family: Family
    stored: StoredTrace | None = None
    trace_pk: int | None = None
    new_spans: list[Observation] = field(default_factory=list)
    new_events: list[Placement] = field(default_factory=list)
    stored_events: list[tuple[Event, Placement]] = field(default_factory=list)

    def release(self) -> str | None:
        """It stands in for that of a span whose own provider names none, such as the SDK's."""
        own = (span.release for span in self.new_spans if span.name != EVALUATION)
        told = (self.stored and self.stored.release, *own)
        return next(filter(None, told), None)

    @property
    def placements(self) -> list[Placement]:
        if not self.stored_events:
            return self.new_events
        return [*self.new_events, *(placement for _, placement in self.stored_events)]

    def has_unspanned_call(self) -> bool:
        """Whether a model asked for a memory tool, and no new span shows that tool's answer."""
        requests = [request for span in self.new_spans for request in span.requests]
        if not requests:
            return False
        answered = {s.answers or (s.tool,) for s in self.new_spans if s.answers is not None}
        return any(call not in answered and (tool,) not in answered for tool, call in requests)

    @property
    def memories(self) -> set[UUID]:
        return {placement.memory for placement in self.placements if placement.memory}


def store_name(named: str, service: str) -> StoreName:
    return StoreName(named) if named else StoreName(service, provisional=True)


def sort_into_traces(project: Project, spans: Iterable[Observation]) -> list[Arrival]:
    """The traces that gain a span, with every event of theirs placed afresh."""
    spans = list(spans)
    arrivals = {otel_id: Arrival(otel_id, Family([])) for otel_id in {s.trace_id for s in spans}}
    _load_stored(project, arrivals)

    for span in spans:
        arrival = arrivals[span.trace_id]
        has_expired = arrival.stored and not arrival.stored.kept_since
        if not has_expired and span.span_id not in arrival.family.spans:
            arrival.family.spans[span.span_id] = span
            arrival.new_spans.append(span)
            arrival.new_events += [
                Placement(event, store_name(event.store, span.service), span.span_id, position)
                for position, event in enumerate(span.events)
            ]

    grown = [arrival for arrival in arrivals.values() if arrival.new_spans]
    for arrival in grown:
        place(project, arrival.otel_id, arrival.family, arrival.placements)
    return grown


def _load_stored(project: Project, arrivals: dict[str, Arrival]) -> None:
    by_pk = {pk: arrivals[otel_id] for otel_id, pk in trace_ids(project, arrivals)}
    for pk, *values in select_rows(Trace, ("id", *StoredTrace._fields), "id", by_pk):
        by_pk[pk].trace_pk, by_pk[pk].stored = pk, (stored := StoredTrace(*values))
        if stored.origin and "person" in stored.origin:
            by_pk[pk].family.assumed = Person(*stored.origin["person"])
    for pk, *values in select_rows(Span, ("trace_id", *OUTLINE), "trace_id", by_pk):
        by_pk[pk].family.spans[values[0]] = SimpleNamespace(
            **dict(zip(OUTLINE, values, strict=True))
        )

    events = [
        Event.from_db("default", _EVENT_COLUMNS, row)
        for row in select_rows(Event, _EVENT_COLUMNS, "trace_id", by_pk, _FROM_SPANS)
    ]
    stores = select_rows(Store, ("id", *StoreName._fields), "id", {e.store_id for e in events})
    names = {pk: StoreName(*name) for pk, *name in stores}
    for event in sorted(events, key=lambda event: (event.span_id, event.position)):
        placement = _unplaced(event, names[event.store_id])
        by_pk[event.trace_id].stored_events.append((event, placement))


def _unplaced(row: Event, store: StoreName) -> Placement:
    event = MemoryEvent(
        Op(row.op),
        Outcome(row.outcome),
        call_id=row.call_id,
        subject_guess=row.subject_guess,
        address=row.address,
        record_id=row.record_id,
        content=row.content,
        holder=row.holder or "",
        subject=row.named_subject,
        scope=row.scope,
        write_id=row.write_id,
    )
    return Placement(event, store, row.span_id, row.position)

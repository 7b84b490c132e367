"""Works out the parts of an event that depend on the rest of its trace."""

from dataclasses import dataclass
from uuid import UUID

from memoryadmin.accounts.models import Project
from memoryadmin.ledger.ancestry import Family, Person
from memoryadmin.ledger.identity import StoreName, memory_uid
from memoryadmin.ledger.observations import MemoryEvent
from memoryadmin.ledger.words import Op, Scope

_LOOKUPS = (Op.SEARCH, Op.READ)


@dataclass(slots=True)
class Placement:
    """An event of one span, and where it belongs as far as the trace is known."""

    event: MemoryEvent
    store: StoreName
    span_id: str
    position: int
    user: Person | None = None
    subject: Person | None = None
    memory: UUID | None = None
    echo_of: "Placement | None" = None


def place(project: Project, trace_id: str, family: Family, placements: list[Placement]) -> None:
    _mark_echoes(family, placements)
    for placement in placements:
        event = placement.event
        user, tenant, _ = family.inherited(placement.span_id)
        placement.user = Person(tenant, user) if user else None
        placement.subject = subject_of(event, placement.user, tenant)

        # A delete without an id may be a batch or a wipe. We cannot tell, so it names no memory.
        names_none = event.op == Op.SEARCH or (event.op == Op.DELETE and not event.record_id)
        if not (names_none or placement.echo_of):
            placement.memory = memory_uid(
                project,
                placement.store,
                address=event.address,
                record_id=event.record_id,
                subject=placement.subject,
                content=event.content,
                fallback=event.write_id or f"{trace_id}/{placement.span_id}/{placement.position}",
            )


def subject_of(event: MemoryEvent, user: Person | None, tenant: str) -> Person | None:
    if event.subject:
        return Person(tenant, event.subject)
    # What is saved for everyone during someone's run is not thereby about them.
    return user if event.scope == Scope.USER or event.op == Op.SEARCH else None


def _mark_echoes(family: Family, placements: list[Placement]) -> None:
    """Where a tool's span wraps the store's own span of the same call, the inner one counts."""
    by_span: dict[str, list[Placement]] = {}
    for placement in placements:
        by_span.setdefault(placement.span_id, []).append(placement)
    if len(by_span) < 2:
        return
    for span_id, inner in by_span.items():
        for ancestor in family.line(span_id):
            if ancestor.span_id != span_id:
                for outer in by_span.get(ancestor.span_id, ()):
                    outer.echo_of = _repeated(outer, inner) or outer.echo_of


def _repeated(outer: Placement, inner: list[Placement]) -> Placement | None:
    alike = [
        placement
        for placement in inner
        if (placement.event.op in _LOOKUPS) == (outer.event.op in _LOOKUPS)
        and (outer.store.provisional or outer.store == placement.store)
    ]
    same_record = (p for p in alike if p.event.record_id == outer.event.record_id)
    return next(same_record, alike[0] if alike else None)

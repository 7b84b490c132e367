"""Works out the parts of an event that depend on the rest of its trace."""

from dataclasses import dataclass
from uuid import UUID

from memoryadmin.accounts.models import Project
from memoryadmin.ledger.ancestry import Family, Person
from memoryadmin.ledger.echoes import find_echoes
from memoryadmin.ledger.identity import memory_uid
from memoryadmin.ledger.observations import MemoryEvent, StoreName
from memoryadmin.ledger.words import Op, Scope


@dataclass(slots=True, eq=False)
class Placement:
    """An event of one span, and where it belongs as far as the trace is known."""

    event: MemoryEvent
    store: StoreName
    span_id: str
    position: int
    user: Person | None = None
    subject: Person | None = None
    subject_inferred: bool = False
    memory: UUID | None = None
    echo_of: "Placement | None" = None


def place(project: Project, trace_id: str, family: Family, placements: list[Placement]) -> None:
    for placement in placements:
        event = placement.event
        user, tenant, _ = family.inherited(placement.span_id)
        # What is saved for everyone during someone's run is not thereby about them.
        personal = event.scope == Scope.USER or event.op == Op.SEARCH
        stated = event.subject or (user if personal else "")
        if family.assumed and not user:
            tenant, user = family.assumed
        subject = stated or event.subject_guess or (user if personal else "")
        placement.user = Person(tenant, user) if user else None
        placement.subject = Person(tenant, subject) if subject else None
        placement.subject_inferred = subject != stated

    echoes = find_echoes(family, placements)
    for placement in placements:
        event, placement.echo_of = placement.event, echoes.get(placement)
        # A delete with no id or text may be a batch or a wipe. We cannot tell, so it names none.
        is_vague = event.op == Op.DELETE and not (event.record_id or event.content)
        names_none = event.op == Op.SEARCH or is_vague
        if not (names_none or placement.echo_of):
            placement.memory = memory_uid(
                project,
                placement.store,
                address=event.address,
                record_id=event.record_id,
                subject=placement.subject,
                content=event.content,
                holder=event.holder,
                fallback=event.write_id or f"{trace_id}/{placement.span_id}/{placement.position}",
            )

from datetime import datetime

from memoryadmin.ledger.folding import refold
from memoryadmin.ledger.models import Event, Memory
from memoryadmin.ledger.words import Op, Outcome


def record_act(about: Event | Memory, op: Op, outcome: Outcome, *, at: datetime) -> Event:
    """Add an act of our own to the memory's history, or to the history of one of its writes."""
    uid = about.uid if isinstance(about, Memory) else about.memory_id
    event = Event.objects.create(
        project_id=about.project_id,
        at=at,
        op=op,
        outcome=outcome,
        store_id=about.store_id,
        address=about.address,
        record_id=about.record_id,
        subject_id=about.subject_id,
        layer=about.layer,
        scope=about.scope,
        memory_id=uid,
        write_id=getattr(about, "write_id", ""),
    )
    refold(about.project_id, [uid] if uid else [])
    return event

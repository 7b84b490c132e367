"""Orders commands, and enters their results in the ledger."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.utils import timezone

from memoryadmin.accounts.actors import Actor
from memoryadmin.audit import log as audit
from memoryadmin.commands.models import Command, Copy
from memoryadmin.core.jobs import ring
from memoryadmin.ledger.acts import record_act
from memoryadmin.ledger.ancestry import Person
from memoryadmin.ledger.directory import subject_ids
from memoryadmin.ledger.identity import memory_uid
from memoryadmin.ledger.models import Event, Store
from memoryadmin.ledger.observations import StoreName
from memoryadmin.ledger.words import Op, Outcome

# When copies disagree, the ledger takes the weakest of their answers.
_WEAKEST_FIRST = {
    Command.State.OVERTAKEN: Outcome.OVERTAKEN,
    Command.State.ATTESTED: Outcome.ATTESTED,
    Command.State.DONE: Outcome.CONFIRMED,
}


def live_copies(store: Store) -> list[Copy]:
    return list(store.copies.filter(retired_at=None).order_by("pk"))


def order(
    kind: Command.Kind,
    store: Store,
    copies: Sequence[Copy],
    payload: dict[str, Any],
    cause: Event | None = None,
) -> list[Command]:
    """One command for each copy, or one manual task if there is none. Call inside `writing`."""
    targets: Sequence[Copy | None] = copies or (None,)
    return [
        store.commands.create(
            project_id=store.project_id, copy=copy, kind=kind, payload=payload, cause=cause
        )
        for copy in targets
    ]


def finish(command: Command, state: Command.State, *, address: str = "", actor: Actor) -> None:
    """Call inside `writing`. `address` is where a move has put the record."""
    command.state, command.finished_at, command.error = state, timezone.now(), ""
    if command.kind == Command.Kind.MOVE and state != Command.State.OVERTAKEN:
        command.moved_to = _enter_moved(command, address)
    command.save()
    audit.record(f"command.{state}", actor, command=command.pk, kind=Command.Kind(command.kind))
    if command.cause is None:
        ring("privacy.advance")
        return
    states = set(command.cause.commands.values_list("state", flat=True))
    if Command.State.PENDING not in states:
        outcome = next(outcome for state, outcome in _WEAKEST_FIRST.items() if state in states)
        if command.cause.op != Op.REJECT:  # a held write that was moved never had a record here
            op = Op.WRITE if command.cause.op == Op.APPROVE else Op(command.cause.op)
            record_act(command.cause, op, outcome, at=command.finished_at)


def _enter_moved(command: Command, address: str) -> UUID:
    """At its new address the record is a memory of its own, with the old one's source."""
    project, cause, to = command.project, command.cause, command.payload["to"]
    assert cause
    content, record_id = command.payload.get("edit") or command.payload["content"], cause.record_id
    person = Person(to["tenant"], to["subject"]) if to["subject"] else None
    store = StoreName(command.store.name, command.store.provisional)
    uid = memory_uid(
        project,
        store,
        address=address,
        record_id=record_id,
        subject=person,
        content=content,
        fallback="",
    )
    moved = Event(
        project=project,
        store=command.store,
        address=address,
        record_id=record_id,
        scope=to["scope"],
        subject_id=subject_ids(project, [person])[person] if person else None,
        memory_id=uid,
        write_id=f"move {cause.pk}",
    )
    told = {"content": content, "source": cause.source, "expires_at": cause.expires_at}
    record_act(moved, Op.APPROVE, Outcome.ORDERED, user_id=cause.user_id, **told)
    record_act(moved, Op.WRITE, _WEAKEST_FIRST[Command.State(command.state)])
    return uid

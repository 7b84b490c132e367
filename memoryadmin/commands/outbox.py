"""Orders commands, and enters their results in the ledger."""

from collections.abc import Sequence
from typing import Any

from django.utils import timezone

from memoryadmin.accounts.actors import Actor
from memoryadmin.audit import log as audit
from memoryadmin.commands.models import Command, Copy
from memoryadmin.core.jobs import ring
from memoryadmin.ledger.acts import record_act
from memoryadmin.ledger.models import Event, Store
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


def finish(command: Command, state: Command.State, *, actor: Actor) -> None:
    """Call inside `writing`."""
    command.state, command.finished_at, command.error = state, timezone.now(), ""
    command.save()
    audit.record(f"command.{state}", actor, command=command.pk, kind=Command.Kind(command.kind))
    if command.cause is None:
        ring("privacy.advance")
        return
    states = set(command.cause.commands.values_list("state", flat=True))
    if Command.State.PENDING not in states:
        outcome = next(outcome for state, outcome in _WEAKEST_FIRST.items() if state in states)
        op = Op.WRITE if command.kind == Command.Kind.WRITE else Op.EXPIRE
        record_act(command.cause, op, outcome, at=command.finished_at)

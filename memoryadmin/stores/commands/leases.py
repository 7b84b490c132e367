"""Hands commands to the executor beside an agent, one executor to a copy at a time."""

from datetime import timedelta
from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone

from memoryadmin.accounts.actors import Actor
from memoryadmin.database.bulk import select_rows
from memoryadmin.database.locks import write_lock
from memoryadmin.ledger.holds import held_in
from memoryadmin.ledger.models import Event, Restriction
from memoryadmin.ledger.words import Op, Outcome
from memoryadmin.stores.commands.models import DESTRUCTIVE, Command, StoreReplica
from memoryadmin.stores.commands.outbox import finish
from memoryadmin.stores.commands.pending_writes import awaits_a_write
from memoryadmin_sdk.content import mark_of

LEASE = timedelta(seconds=30)
LEASE_SIZE = 250


def lease_commands(copy: StoreReplica, *, actor: Actor) -> list[Command]:
    """The copy's due commands, oldest first. `copy.token` then fences the lease."""
    if not _due(copy, actor.project_id).exists():
        return []
    with write_lock(actor.project_id):
        copy.refresh_from_db()
        if copy.leased_until and copy.leased_until > timezone.now():
            return []
        copy.token += 1
        copy.leased_until = timezone.now() + LEASE
        copy.save()
        commands = list(_due(copy, actor.project_id).select_related("cause")[:LEASE_SIZE])
        # An error is about the latest try. With a token and none, that try may have taken effect.
        Command.objects.filter(pk__in=[c.pk for c in commands]).update(token=copy.token, error="")
        for command in _rewritten(commands):
            command.checked = "The memory was written again after it expired, and was left alone."
            finish(command, Command.State.OVERTAKEN, actor=actor)
        return [command for command in commands if command.state == Command.State.PENDING]


def restricted_in(copy: StoreReplica) -> dict[str, Any]:
    """The people whose records the copy's reads must leave out."""
    ours = Restriction.objects.filter(subject__project__stores=copy.store_id)
    rows = ours.filter(Q(store=None) | Q(store=copy.store_id))
    ids = rows.values_list("subject__tenant", "subject__external_id")
    people = sorted({mark_of("", *person) for person in ids})
    return {"version": mark_of("", *people), "people": people}


def _due(copy: StoreReplica, project_id: int) -> QuerySet[Command]:
    due = copy.commands.filter(state=Command.State.PENDING, due_at__lte=timezone.now())
    if held := held_in(project_id):  # even what was ordered before the hold
        due = due.exclude(held.rows() & Q(kind__in=DESTRUCTIVE))
    return due.exclude(awaits_a_write()).order_by("pk")


def _rewritten(commands: list[Command]) -> list[Command]:
    """An executor compares content, so it cannot notice the same text being written again."""
    expiries = {c: c.cause for c in commands if c.cause and c.cause.op == Op.EXPIRE}
    uids = {cause.memory_id for cause in expiries.values()}
    allowed = f"AND op = '{Op.PROPOSE}' AND outcome = '{Outcome.ALLOWED}' GROUP BY memory_id"
    latest = dict(select_rows(Event, ("memory_id", "max(at)"), "memory_id", uids, allowed))
    return [c for c, cause in expiries.items() if latest.get(cause.memory_id, cause.at) > cause.at]

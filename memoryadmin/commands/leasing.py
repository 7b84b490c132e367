"""Hands commands to the executor beside an agent, one executor to a copy at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from memoryadmin.accounts.actors import Actor
from memoryadmin.audit import log as audit
from memoryadmin.commands.models import Command, Copy
from memoryadmin.commands.outbox import finish
from memoryadmin.core.errors import Refused
from memoryadmin.database.locks import writing
from memoryadmin.ledger.masking import BUILT_IN
from memoryadmin.ledger.models import Event
from memoryadmin.ledger.words import Layer, Op, Outcome
from memoryadmin_sdk.content import hash_of

LEASE = timedelta(seconds=30)
LEASE_SIZE = 100
# Executors ask every second; noting each time would keep the write lock busy.
HEARTBEAT = timedelta(seconds=20)
MAX_BACKOFF_SECONDS = 300


@dataclass(frozen=True)
class Result:
    id: int
    outcome: str  # done, overtaken or failed; or read, half-way through a quarantine
    value: Any = None
    address: str = ""
    found: int | None = None
    checked: str = ""
    error: str = ""
    partial: bool = False


def find_copy(*, store: str, name: str, actor: Actor) -> Copy | None:
    actor.require_store(store)
    return Copy.objects.filter(store__project=actor.project, store__name=store, name=name).first()


def hear_from(
    *,
    store: str,
    name: str,
    system: str = "",
    layer: str = Layer.LONG_TERM,
    ephemeral: bool = False,
    can_move: bool = False,
    actor: Actor,
) -> Copy:
    """Note that an executor holds this copy. A retired copy that speaks was not gone after all."""
    now = timezone.now()
    copy = find_copy(store=store, name=name, actor=actor)
    traits = {"ephemeral": ephemeral, "can_move": can_move} if system else {}
    is_news = copy is None or copy.retired_at or any(vars(copy)[k] != v for k, v in traits.items())
    if copy and not is_news and now - copy.heard_at < HEARTBEAT:
        return copy
    with writing(actor.project_id):
        row, _ = actor.project.stores.update_or_create(
            name=store,
            provisional=False,
            defaults={"system": system, "layer": layer} if system else {},
        )
        heard: dict[str, Any] = {"heard_at": now, "retired_at": None, **traits}
        if copy and copy.retired_at and not copy.ephemeral:
            heard["returned_at"] = now
            audit.record("copy.returned", actor, copy=copy.pk)
        return row.copies.update_or_create(name=name, defaults=heard)[0]


def lease_commands(copy: Copy, *, actor: Actor) -> list[Command]:
    """The copy's due commands, oldest first. `copy.token` then fences the lease."""
    if not _due(copy).exists():
        return []
    with writing(actor.project_id):
        copy.refresh_from_db()
        if copy.leased_until and copy.leased_until > timezone.now():
            return []
        copy.token += 1
        copy.leased_until = timezone.now() + LEASE
        copy.save()
        commands = list(_due(copy).select_related("cause")[:LEASE_SIZE])
        for command in filter(_is_rewritten, commands):
            command.checked = "The memory was written again after it expired, and was left alone."
            finish(command, Command.State.OVERTAKEN, actor=actor)
        return [command for command in commands if command.state == Command.State.PENDING]


def report_results(copy: Copy, *, token: int, results: Sequence[Result], actor: Actor) -> None:
    """Ends the lease. Commands without a result are leased again."""
    with writing(actor.project_id):
        if not Copy.objects.filter(pk=copy.pk, token=token).update(leased_until=None):
            raise Refused("This lease ran out, and its commands went to another executor.")
        pending = copy.commands.filter(state=Command.State.PENDING)
        commands = pending.in_bulk([result.id for result in results])
        for result in results:
            if command := commands.pop(result.id, None):
                _enter(command, result, actor)


def _due(copy: Copy) -> QuerySet[Command]:
    pending = copy.commands.filter(state=Command.State.PENDING)
    return pending.filter(due_at__lte=timezone.now()).order_by("pk")


def _is_rewritten(command: Command) -> bool:
    """An executor compares content, so it cannot notice the same text being written again."""
    cause = command.cause
    if cause is None or cause.op != Op.EXPIRE:
        return False
    later = Event.objects.filter(memory__uid=str(cause.memory_id), at__gt=cause.at)
    return later.filter(op=Op.PROPOSE, outcome=Outcome.ALLOWED).exists()


def _enter(command: Command, result: Result, actor: Actor) -> None:
    if result.outcome == "read" and command.kind == Command.Kind.QUARANTINE:
        # The record goes only once it is safe here. One with a secret is not kept.
        is_clean = BUILT_IN.value(result.value) == result.value
        saved = result.value if is_clean else None
        command.payload |= {"saved": saved, "base_hash": hash_of(result.value)}
        command.save()
        return
    # Whatever has changed in the store, an erasure is not over until it is done.
    if result.outcome == "done" or (result.outcome == "overtaken" and command.cause_id):
        command.found, command.checked = result.found, BUILT_IN.text(result.checked)
        command.partial = result.partial
        finish(command, Command.State(result.outcome), address=result.address, actor=actor)
        return
    backoff = min(2 ** min(command.failures, 10), MAX_BACKOFF_SECONDS)
    command.failures += 1
    command.error = BUILT_IN.text(result.error)
    command.due_at = timezone.now() + timedelta(seconds=backoff)
    command.save()

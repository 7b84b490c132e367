"""Enters what an executor reports of its leased commands."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from django.utils import timezone

from memoryadmin.accounts.actors import Actor
from memoryadmin.core.errors import Refused
from memoryadmin.database.locks import write_lock
from memoryadmin.ledger.masking import BUILT_IN
from memoryadmin.stores.commands.models import Command, StoreReplica
from memoryadmin.stores.commands.outbox import finish_all, order
from memoryadmin.stores.commands.signals import export_answered, record_shown
from memoryadmin_sdk.content import hash_of

MAX_BACKOFF_SECONDS = 300

_UNPROBED = "The agent's SDK is too old to show that its store was answering. Upgrade its SDK."

_TRUE_HOWEVER_LATE = (
    Command.Kind.ERASE,
    Command.Kind.RECHECK,
    Command.Kind.EXPORT,
    Command.Kind.LIST,
)


@dataclass(frozen=True)
class Result:
    id: int
    outcome: str  # done, overtaken, failed or waiting; or read, half-way through a quarantine
    value: Any = None
    options: dict[str, Any] | None = None
    freed: int = 0
    found: int | None = None
    checked: str = ""
    error: str = ""
    partial: bool = False
    probed: bool = False
    seconds: float = 0
    progress: dict[str, Any] | None = None
    content: str | None = None


def report_results(
    copy: StoreReplica, *, token: int, results: Sequence[Result], actor: Actor
) -> None:
    """Ends the lease. Commands without a result are leased again."""
    with write_lock(actor.project_id):
        pending = copy.commands.filter(state=Command.State.PENDING)
        if not StoreReplica.objects.filter(pk=copy.pk, token=token).update(leased_until=None):
            # Else two executors that are both slower than the lease would never finish.
            pending = pending.filter(kind__in=_TRUE_HOWEVER_LATE, pk__in=[r.id for r in results])
            if not pending.exists():
                raise Refused("This lease ran out, and its commands went to another executor.")
        commands = pending.select_related("cause").in_bulk([result.id for result in results])
        answered = [(commands.pop(r.id), r) for r in results if r.id in commands]
        finish_all(
            [command for command, result in answered if _enter(command, result)], actor=actor
        )


def _order_next_page(command: Command) -> None:
    """At once, so that the executor that has the place in the listing is the one to go on."""
    match command.answer:
        case {"more": True, "records": [_, *_] as page} if (
            command.copy and "offset" in command.payload
        ):
            onward = command.payload | {"offset": command.payload["offset"] + len(page)}
            kind, inventory = Command.Kind.LIST, command.inventory
            order(kind, command.store, [command.copy], onward, inventory=inventory)


def _lacks_evidence(result: Result) -> bool:
    return result.outcome == "done" and not (result.probed or result.partial)


def _enter(command: Command, result: Result) -> bool:
    """Whether that finishes it. The caller then saves it."""
    if result.outcome == "read" and command.kind == Command.Kind.QUARANTINE:
        # The record goes only once it is safe here. One with a secret is not kept.
        is_kept = BUILT_IN.value(result.value) == result.value
        command.answer = result.value if is_kept else None
        options = BUILT_IN.value(result.options or {})
        command.payload |= {"base_hash": hash_of(result.value), "options": options}
        command.save()
        return False
    if command.kind == Command.Kind.ERASE and isinstance(result.value, list):
        # A try that failed may have deleted what the next no longer finds.
        earlier, found = command.answer or [], (command.found or 0) + (result.found or 0)
        result = replace(result, value=[*earlier, *result.value], found=found)
        command.answer, command.found = result.value, found
    if command.kind == Command.Kind.ERASE and _lacks_evidence(result):
        result = replace(result, partial=True, checked=f"{_UNPROBED} {result.checked}")
    if result.progress:
        command.payload |= {"progress": BUILT_IN.value(result.progress)}
        command.save(update_fields=["payload"])
    # Whatever has changed in the store, an erasure is not over until it is done.
    may_yield = command.cause_id or command.run
    if result.outcome == "done" or (result.outcome == "overtaken" and may_yield):
        command.state, command.checked = result.outcome, BUILT_IN.text(result.checked)
        command.found, command.freed, command.partial = result.found, result.freed, result.partial
        if command.kind == Command.Kind.EXPORT:
            export_answered.send(Command, command=command, value=result.value)
        elif result.value is not None:
            is_text = command.kind == Command.Kind.LIST  # not hashes or ids
            command.answer = BUILT_IN.value(result.value) if is_text else result.value
        if result.content is not None and "changes" in command.payload:
            record_shown.send(Command, command=command, content=result.content)
        if command.kind == Command.Kind.LIST:
            _order_next_page(command)
        return True
    if result.outcome == "waiting":
        command.checked, command.error = BUILT_IN.text(result.checked), ""
        command.due_at = timezone.now() + timedelta(seconds=result.seconds)
        command.save()
        return False
    backoff = min(2 ** min(command.failures, 10), MAX_BACKOFF_SECONDS)
    command.failures += 1
    command.error = BUILT_IN.text(result.error)
    command.due_at = timezone.now() + timedelta(seconds=backoff)
    command.save()
    return False

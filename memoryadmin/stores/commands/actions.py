"""What a member can settle when no store will."""

from django.db.models import QuerySet
from django.utils import timezone

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.roles import Permission
from memoryadmin.audit import log as audit
from memoryadmin.core.errors import Refused
from memoryadmin.database.locks import write_lock
from memoryadmin.ledger.models import Event, Memory
from memoryadmin.ledger.words import Op
from memoryadmin.stores.commands import repairs
from memoryadmin.stores.commands.models import Command, StoreReplica
from memoryadmin.stores.commands.outbox import finish

_GONE = "This copy was declared gone. It was not read back."
SILENT = (
    "This copy was in the memory of a process that stopped answering, and has probably ended. "
    "It was not read back. If the process answers again, it makes any deletion that it missed."
)


def attest_tasks(commands: QuerySet[Command], *, actor: Actor) -> None:
    """Those of them that wait for a member."""
    with write_lock(actor.project_id, in_bulk=True):
        for command in commands.filter(copy=None, state=Command.State.PENDING):
            attest_task(command, actor=actor)


def attest_task(command: Command, *, actor: Actor) -> None:
    """A member says that they did by hand what no adapter could."""
    actor.require(Permission.OPERATE)
    with write_lock(actor.project_id):
        command.refresh_from_db()
        if command.copy_id:
            raise Refused("Only the store can confirm this task. If its copy is gone, retire that.")
        if command.state == Command.State.WITHDRAWN:
            raise Refused("This task was withdrawn. If you made the change, order it again first.")
        if command.state == Command.State.PENDING:
            command.checked = "A member attested that it was done by hand. It was not read back."
            finish(command, Command.State.ATTESTED, actor=actor)


def restore_memory(memory: Memory, *, actor: Actor) -> Event:
    actor.require(Permission.REPAIR)
    with write_lock(actor.project_id):
        memory.refresh_from_db()
        audit.record("memory.restored", actor, memory=memory.uid)
        return repairs.restore(memory)


def retire_copy(copy: StoreReplica, *, actor: Actor, is_silent: bool = False) -> None:
    """Declare that a copy and all its data are gone, so that nothing waits for it.

    With `is_silent` nobody vouches for that: an in-memory copy has only stopped answering.
    """
    # An executor may speak only for a copy that ends with its own process.
    if not (copy.ephemeral and Permission.ACT_AS_AGENT in actor.permissions):
        actor.require(Permission.OPERATE)
    with write_lock(actor.project_id):
        row = StoreReplica.objects.filter(pk=copy.pk)
        is_news = row.filter(retired_at=None).update(retired_at=timezone.now())
        if copy.ephemeral and not is_silent:
            row.update(heard_at=timezone.now())  # which ends any doubt: see `doubtful_copies`
        if not is_news:
            return
        audit.record("copy.retired", actor, copy=copy.pk)
        for command in copy.commands.filter(state=Command.State.PENDING):
            if command.cause and command.cause.op in (Op.APPROVE, Op.REJECT):
                command.copy = None  # the approved value is still wanted
                command.payload |= {"was_for": copy.pk}
                command.save()
            elif is_silent and command.kind == Command.Kind.ERASE:
                command.checked, command.partial = SILENT, True
                finish(command, Command.State.DONE, actor=actor)
            elif not (is_silent and "missed_since" in command.payload):  # it may be back again
                command.checked = SILENT if is_silent else _GONE
                finish(command, Command.State.ATTESTED, actor=actor)

"""Takes back a task that no store has carried out, so that its memory is as the store has it."""

from django.db.models import Exists, Min, OuterRef, Q, QuerySet
from django.utils import timezone

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.roles import Permission
from memoryadmin.audit import log as audit
from memoryadmin.core.errors import Refused
from memoryadmin.database.locks import write_lock
from memoryadmin.ledger.memory_rows import refold
from memoryadmin.ledger.models import Event
from memoryadmin.ledger.words import Op, Outcome
from memoryadmin.review.models import Promotion
from memoryadmin.review.withdrawals import AN_ERASURE_RELIES_ON_IT
from memoryadmin.stores.commands.models import Command
from memoryadmin.stores.commands.signals import commands_finished

_PENDING = Q(state=Command.State.PENDING)
_BY_HAND = Q(copy=None)
_STUCK = _BY_HAND | Q(failures__gt=0)
_A_REPAIR = Q(cause__repair_order__isnull=False) | Q(kind=Command.Kind.QUARANTINE)
_EXPIRY = Q(cause__op=Op.EXPIRE) | Q(kind=Command.Kind.PRUNE)
_VERDICT = Promotion.objects.filter(result=OuterRef("cause"))
_AN_APPROVAL = Exists(_VERDICT.filter(state=Promotion.State.APPROVED))
_A_REJECTION = Exists(_VERDICT.filter(state=Promotion.State.REJECTED))
_BUILT_ON = Exists(
    Event.objects.filter(
        memory=OuterRef("cause__memory"), pk__gt=OuterRef("cause"), outcome=Outcome.ORDERED
    )
)
_AN_ERASURE_WAITS = Exists(Event.objects.filter(AN_ERASURE_RELIES_ON_IT, pk=OuterRef("cause")))
_DONE_ELSEWHERE = Exists(
    Command.objects.filter(
        cause=OuterRef("cause"), state__in=(Command.State.DONE, Command.State.ATTESTED)
    )
)
# The store deletes a record once we have it, so ours may be the only copy.
_HANDED_OVER = Exists(
    Command.objects.filter(
        cause=OuterRef("cause"), kind=Command.Kind.QUARANTINE, answer__isnull=False
    )
)
_FOR_A_PERSON = "This task carries out a person's privacy request, so it cannot be withdrawn."

# What a task must meet, each with the refusal if it does not.
_CONDITIONS = (
    (_PENDING, "This task has already ended, so there is nothing to withdraw."),
    (_STUCK, "This task is on its way to the store. It can be withdrawn only if it fails."),
    (~Q(_AN_APPROVAL), "This task carries out an approval. Withdraw the approval under Review."),
    (
        _BY_HAND | _A_REPAIR,
        "Only a repair or a task to do by hand can be withdrawn. This one will be tried again.",
    ),
    (_A_REPAIR | _EXPIRY | Q(_A_REJECTION), _FOR_A_PERSON),
    (~Q(_AN_ERASURE_WAITS), _FOR_A_PERSON),
    (
        ~Q(_HANDED_OVER),
        "The store may have removed this memory already. Restore it once the quarantine ends.",
    ),
    (~Q(_BUILT_ON), "A later change to this memory builds on this one. Withdraw that one first."),
    (
        ~Q(_DONE_ELSEWHERE),
        "Another copy of the store has already made this change, so the copies would differ. "
        "Fix the failing copy, or retire it on the store's page.",
    ),
)


def withdrawable(commands: QuerySet[Command]) -> QuerySet[Command]:
    return commands.filter(*(condition for condition, _ in _CONDITIONS))


def withdraw_tasks(commands: QuerySet[Command], *, actor: Actor) -> None:
    """Those of them that can be."""
    actor.require(Permission.REPAIR)
    with write_lock(actor.project_id, in_bulk=True):
        for command in withdrawable(commands):
            withdraw_task(command, actor=actor)


def withdraw_task(command: Command, *, actor: Actor) -> None:
    """With the same change's tasks for the store's other copies."""
    actor.require(Permission.REPAIR)
    with write_lock(actor.project_id):
        command.refresh_from_db()
        if command.state == Command.State.WITHDRAWN:
            return
        itself = Command.objects.filter(pk=command.pk)
        for condition, refusal in _CONDITIONS:
            if not itself.filter(condition).exists():
                raise Refused(refusal)
        same_change = command.cause.commands.filter(_PENDING) if command.cause else itself
        tasks = list(same_change.select_related("copy"))
        if any(task.is_being_tried for task in tasks):
            raise Refused("The store is trying this change right now. Try again in a moment.")
        for task in tasks:
            _end(task, actor)
        if command.cause:
            _undo_order(command.cause)
        else:
            _unmark_checkpoints(command)
        commands_finished.send(Command, commands=tasks)


def _end(task: Command, actor: Actor) -> None:
    task.state, task.finished_at, task.error = Command.State.WITHDRAWN, timezone.now(), ""
    task.checked = (
        "A member withdrew it. A failed try may have changed the store: an inventory will show."
        if task.token
        else "A member withdrew it, so the store was not changed."
    )
    task.save()
    audit.record("command.withdrawn", actor, command=task.pk, kind=Command.Kind(task.kind))


def _undo_order(cause: Event) -> None:
    """A write or a removal that failed leaves no mark on a memory's state or its versions."""
    op = Op.WRITE if cause.op == Op.APPROVE else cause.op
    Event.objects.filter(pk=cause.pk).update(op=op, outcome=Outcome.FAILED)
    refold(cause.project_id, [cause.memory_id] if cause.memory_id else [])


def _unmark_checkpoints(prune: Command) -> None:
    """They were marked as expired together, just after it was ordered."""
    since = prune.store.checkpoints.filter(
        thread=prune.payload["thread"], expired_at__gte=prune.created_at
    )
    since.filter(expired_at=since.aggregate(at=Min("expired_at"))["at"]).update(expired_at=None)

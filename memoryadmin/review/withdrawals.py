"""Takes back an approval that the store has not carried out, so that it can be decided again."""

from django.db.models import Q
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
from memoryadmin.review.steps import add_step
from memoryadmin.stores.commands.models import Command

# What an approval and its delivery add to the agent's own write, in a command's payload.
_ADDED = {"content", "edit", "to", "changes", "progress", "was_for"}
# Of an event. An erasure orders no second removal of a memory that is on its way out.
AN_ERASURE_RELIES_ON_IT = Q(memory__referrals__erase=True) | Q(memory__comebacks__isnull=False)


def withdraw_approval(promotion: Promotion, *, actor: Actor) -> None:
    """The write waits again, without the reviewers' changes."""
    actor.require(Permission.REVIEW)
    with write_lock(actor.project_id):
        try:
            promotion.refresh_from_db()
        except Promotion.DoesNotExist:
            raise Refused("This write was erased a moment ago.") from None
        if promotion.state == Promotion.State.PENDING and not promotion.approvals:
            return
        if obstacle := obstacle_to_withdrawal(promotion):
            raise Refused(obstacle)
        assert promotion.result
        cause, commands = promotion.result, list(promotion.result.commands.all())
        if any(command.is_being_tried for command in commands):
            raise Refused("The agent is trying the change right now. Try again in a few seconds.")
        if not promotion.live:
            payload = commands[0].payload
            promotion.exact_write = {k: v for k, v in payload.items() if k not in _ADDED}
        promotion.changes = {}
        add_step(promotion, "withdrawn", actor.reference)
        reopen(promotion)
        cause.delete()  # and its commands with it
        refold(actor.project_id, [cause.memory_id] if cause.memory_id else [])
        audit.record("promotion.withdrawn", actor, promotion=promotion.uid, memory=cause.memory_id)


def obstacle_to_withdrawal(promotion: Promotion) -> str:
    cause = promotion.result
    if promotion.state != Promotion.State.APPROVED:
        return "This write is not approved, so there is no approval to withdraw."
    commands = list(cause.commands.all()) if cause else []
    if not (cause and commands) or any(c.state != Command.State.PENDING for c in commands):
        return "The approval has taken effect. To undo it, open the memory and repair it."
    # A command that an agent took and never answered may have been carried out.
    if any(command.token and not command.error for command in commands):
        return "The agent has received the change, and has not answered yet."
    if (
        cause.op == Op.DELETE
        and Event.objects.filter(AN_ERASURE_RELIES_ON_IT, pk=cause.pk).exists()
    ):
        return "A person's privacy request relies on this change, so it cannot be withdrawn."
    later = Event.objects.filter(memory__in=[cause.memory_id], pk__gt=cause.pk)
    if later.filter(outcome=Outcome.ORDERED).exists():
        return "A later change to this memory builds on the approval, so it cannot be withdrawn."
    return ""


def reopen(promotion: Promotion) -> None:
    """Call inside `write_lock`."""
    promotion.state, promotion.result, promotion.approvals = Promotion.State.PENDING, None, []
    promotion.decided_by, promotion.decided_at, promotion.rejects = "", None, False
    promotion.claimed_until, promotion.announced = None, False
    if not promotion.live:  # its days of waiting begin again
        promotion.created_at = timezone.now()
    promotion.save()

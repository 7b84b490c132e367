"""A reviewer's verdicts."""

from django.utils import timezone

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.roles import Permission
from memoryadmin.audit import log as audit
from memoryadmin.commands.models import Command
from memoryadmin.commands.outbox import live_copies, order
from memoryadmin.core.errors import Refused
from memoryadmin.database.locks import writing
from memoryadmin.ledger.acts import record_act
from memoryadmin.ledger.models import Subject
from memoryadmin.ledger.words import Op, Outcome
from memoryadmin.review.models import Promotion


def approve_promotion(promotion: Promotion, *, actor: Actor) -> None:
    """Order the copy that asked to write exactly what was reviewed."""
    with writing(actor.project_id):
        exact = promotion.exact_write
        if not _decide(promotion, Promotion.State.APPROVED, actor):
            return
        proposal = promotion.proposal
        approval = record_act(proposal, Op.APPROVE, Outcome.ORDERED, at=timezone.now())
        copies = live_copies(proposal.store) if exact["value"] is not None else []
        if promotion.copy_name:
            copies = [copy for copy in copies if copy.name == promotion.copy_name]
        payload = exact | {"content": proposal.content}
        order(Command.Kind.WRITE, proposal.store, copies, payload, cause=approval)


def reject_promotion(promotion: Promotion, *, actor: Actor) -> None:
    with writing(actor.project_id):
        if _decide(promotion, Promotion.State.REJECTED, actor):
            record_act(promotion.proposal, Op.REJECT, Outcome.BLOCKED, at=timezone.now())


def cancel_promotions(subject: Subject) -> None:
    """Keep writes about someone who is being erased from reaching a store. Call in `writing`."""
    waiting = Promotion.objects.filter(proposal__subject=subject, state=Promotion.State.PENDING)
    waiting.update(state=Promotion.State.CANCELLED, exact_write=None, decided_at=timezone.now())
    Command.objects.filter(
        cause__subject=subject, kind=Command.Kind.WRITE, state=Command.State.PENDING
    ).delete()


def _decide(promotion: Promotion, state: Promotion.State, actor: Actor) -> bool:
    """False when this verdict already stands, as after a double click."""
    actor.require(Permission.REVIEW)
    promotion.refresh_from_db()
    if promotion.state == state:
        return False
    if promotion.state != Promotion.State.PENDING:
        raise Refused(f"This promotion was already {promotion.state}.")
    promotion.state, promotion.exact_write = state, None
    promotion.decided_by, promotion.decided_at = actor.reference, timezone.now()
    promotion.save()
    audit.record(
        f"promotion.{state}", actor, promotion=promotion.uid, memory=promotion.proposal.memory_id
    )
    return True

"""A reviewer's verdicts."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.db.models import Q
from django.utils import timezone

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.makers import Makers
from memoryadmin.accounts.roles import Permission
from memoryadmin.audit import log as audit
from memoryadmin.core.errors import Refused
from memoryadmin.database.locks import write_lock
from memoryadmin.ledger.acts import record_act
from memoryadmin.ledger.event_rows import history_of
from memoryadmin.ledger.history import Version
from memoryadmin.ledger.models import Event, Memory, Subject
from memoryadmin.ledger.observations import Source
from memoryadmin.ledger.words import Op, Outcome, State
from memoryadmin.review.changes import (
    Changes,
    check_possible,
    copies_for,
    expiry_of,
    wanted_changes,
)
from memoryadmin.review.labels import OUTCOMES
from memoryadmin.review.live_parts import can_stand_without, in_effect
from memoryadmin.review.merges import Merge, merge_order, pending_merge, plan_merge
from memoryadmin.review.models import HeldPart, Promotion
from memoryadmin.review.promotions import judge_again
from memoryadmin.review.steps import add_changes, add_step
from memoryadmin.stores.commands import repairs
from memoryadmin.stores.commands.models import Command, StoreReplica
from memoryadmin.stores.commands.outbox import order
from memoryadmin.traces.rules import masker_of
from memoryadmin_sdk.parts import FIELD, Change, changes_between

CLAIM = timedelta(minutes=3)

Pending = Promotion.State.PENDING


def approve_promotion(
    promotion: Promotion, *, actor: Actor, overwrite: str = "", **wanted: Any
) -> None:
    """`wanted` are as for `wanted_changes`.

    `overwrite` is the `Merge.revision` of the clashes that the reviewer wants it to win.
    Afterwards the promotion's state says how it went.
    """
    with write_lock(actor.project_id):
        if not _is_open(promotion, Promotion.State.APPROVED, actor):
            if wanted_changes(promotion, **wanted) != promotion.changes:
                raise Refused(
                    "This write was already approved, so your change was not made. "
                    "To change it now, open the memory and repair it."
                )
            return
        if is_overtaken(promotion):
            close(promotion, Promotion.State.OVERTAKEN, actor=actor)
            return
        changes = wanted_changes(promotion, **wanted)
        check_possible(promotion, changes)
        # Two reviewers must agree on the same thing, so a further change starts the count again.
        earlier = promotion.approvals if changes == promotion.changes else []
        add_changes(promotion, changes, actor.reference)
        if actor.reference not in earlier:
            add_step(promotion, "approved", actor.reference)
        promotion.changes, promotion.approvals = changes, _approvals(promotion, earlier, actor)
        merge = _merge_for(promotion, overwrite)
        if len(promotion.approvals) < promotion.reviewers:
            promotion.claimed_until = None
            promotion.save()
            audit.record("promotion.endorsed", actor, promotion=promotion.uid)
            return
        if promotion.live:
            promotion.result = _change_live(promotion, changes)
        else:
            promotion.result = _write_held(promotion, changes, merge)
        close(promotion, Promotion.State.APPROVED, actor=actor)


def reject_promotion(promotion: Promotion, *, reason: str = "", actor: Actor) -> None:
    """A held write is discarded, and a live one is quarantined."""
    with write_lock(actor.project_id):
        reason = masker_of(actor.project).text(reason)
        if not _is_open(promotion, Promotion.State.REJECTED, actor):
            if reason not in ("", promotion.reason):
                raise Refused("This write was already rejected, so your reason was not saved.")
            return
        promotion.reason = reason
        if promotion.live and promotion.parts:
            promotion.result = _quarantine_parts(promotion, promotion.held_parts)
        elif is_still_live(promotion):
            promotion.result = repairs.quarantine(_memory_of(promotion))
        close(promotion, Promotion.State.REJECTED, actor=actor)


def claim_promotion(promotion: Promotion, *, actor: Actor) -> bool:
    """For a few minutes, other reviewers are led past it. False if one of them has it."""
    actor.require(Permission.REVIEW)
    now, waiting = timezone.now(), actor.project.promotions.filter(state=Pending)
    free = Q(claimed_until=None) | Q(claimed_until__lt=now) | Q(claimed_by=actor.reference)
    with write_lock(actor.project_id):
        waiting.filter(claimed_by=actor.reference).update(claimed_by="", claimed_until=None)
        claim = {"claimed_by": actor.reference, "claimed_until": now + CLAIM}
        return bool(waiting.filter(free, pk=promotion.pk).update(**claim))


def cancel_promotions(subject: Subject) -> None:
    """Keep writes about someone who is being erased from reaching a store. Call in `write_lock`."""
    # A team's file bears the subject of its last writer, and so do its flags and its repairs.
    claims = subject.events.filter(~Q(named_subject="") | Q(address="")).values("memory")
    held = Q(live=False) & (Q(proposal__subject=subject) | Q(proposal__user=subject))
    theirs = held | Q(proposal__subject=subject, proposal__memory__in=claims)
    waiting = Promotion.objects.filter(theirs, project=subject.project_id, state=Pending)
    waiting.update(state=Promotion.State.CANCELLED, exact_write=None, decided_at=timezone.now())
    pending = Command.objects.filter(state=Command.State.PENDING, project=subject.project_id)
    approved = Promotion.objects.filter(proposal__subject=subject, live=False).values("result")
    writes = pending.filter(cause__subject=subject, cause__op=Op.APPROVE)
    writes.filter(Q(cause__in=approved) | Q(cause__memory__in=claims)).delete()
    for move in pending.filter(kind=Command.Kind.MOVE):
        to = move.payload["to"]
        if (to["tenant"], to["subject"]) == (subject.tenant, subject.external_id):
            move.delete()


def is_still_live(promotion: Promotion) -> bool:
    """Whether any line of it is in the store. An edit elsewhere in a file must not shelter it."""
    memory = Memory.objects.filter(
        uid=str(promotion.proposal.memory_id), state=State.ACTIVE
    ).first()
    if not (promotion.live and memory):
        return False
    if promotion.parts:
        return not is_overtaken(promotion)
    lines = {line.strip() for line in (promotion.proposal.content or "").splitlines()} - {""}
    return not is_overtaken(promotion) or any(line in memory.content for line in lines)


def is_overtaken(promotion: Promotion) -> bool:
    """Whether the ledger shows that the record changed, or went, while this waited.

    A change to a document outlasts other changes to it.
    """
    proposal = promotion.proposal
    memory = Memory.objects.filter(uid=str(proposal.memory_id)).first()
    if promotion.live and promotion.parts:
        return not in_effect((part.change for part in promotion.held_parts), memory)
    if promotion.live:
        return not (memory and (memory.state, memory.content) == (State.ACTIVE, proposal.content))
    history = history_of(memory) if memory else None
    if not (history and history.landed):
        taken_back = Event.objects.filter(memory=memory, op=Op.DELETE, at__gt=proposal.at)
        return bool(memory) and taken_back.exclude(outcome=Outcome.FAILED).exists()
    if history.state != State.ACTIVE:
        went_since = history.evidence.at > proposal.at
        return went_since and history.evidence.op in (Op.DELETE, Op.EXPIRE, Op.QUARANTINE)
    latest = history.landed[-1]
    # Of two held writes, the later is the agent's last word.
    if (promotion.parts and _can_merge(promotion)) or _is_earlier_proposal(latest, proposal):
        return False
    # A first sighting shows what was there all along, not a change.
    is_change = latest.decisive.op not in (Op.READ, Op.LIST) or len(history.landed) > 1
    return is_change and latest.decisive.at > proposal.at and latest.content != proposal.content


def close(promotion: Promotion, state: Promotion.State, *, actor: Actor) -> None:
    """Call inside `write_lock`."""
    if not promotion.live and state != Promotion.State.APPROVED:
        overtaken = state == Promotion.State.OVERTAKEN
        act = (Op.WRITE, Outcome.OVERTAKEN) if overtaken else (Op.REJECT, Outcome.BLOCKED)
        record_act(promotion.proposal, *act)
    promotion.state, promotion.exact_write = state, None
    promotion.rejects = bool(promotion.rejected_parts) or state == Promotion.State.REJECTED
    promotion.decided_by, promotion.decided_at = actor.reference, timezone.now()
    promotion.save()
    if promotion.live:
        judge_again(promotion)
    audit.record(
        f"promotion.{state}", actor, promotion=promotion.uid, memory=promotion.proposal.memory_id
    )


def _is_open(promotion: Promotion, verdict: Promotion.State, actor: Actor) -> bool:
    """False when this verdict already stands, as after a double click."""
    actor.require(Permission.REVIEW)
    try:
        promotion.refresh_from_db()
    except Promotion.DoesNotExist:
        raise Refused("This write left the queue or was erased a moment ago.") from None
    if promotion.state not in (Pending, verdict):
        raise Refused(f"Nothing was done. This write was already {OUTCOMES[promotion.state]}.")
    return promotion.state == Pending


def _approvals(promotion: Promotion, earlier: list[str], actor: Actor) -> list[str]:
    """Two reviewers are two people, whichever pages and keys each of them uses."""
    if promotion.reviewers == 1:
        return [actor.reference]
    makers = Makers(actor.project)
    if not makers.may_still(actor.reference, Permission.REVIEW):
        raise Refused("Whoever made this key may no longer review, so its approval cannot count.")
    return makers.standing_approvals([*earlier, actor.reference])


def _can_merge(promotion: Promotion) -> bool:
    return all(StoreReplica.Ability.MERGE in copy.abilities for copy in copies_for(promotion))


def _is_earlier_proposal(version: Version, proposal: Event) -> bool:
    return any(f.outcome == Outcome.HELD and f.at < proposal.at for f in version.facts)


def _merge_for(promotion: Promotion, overwrite: str) -> Merge | None:
    if not (merge := pending_merge(promotion)):
        return None
    if merge.clashes and overwrite == merge.revision:
        merge = plan_merge(promotion, overwrite=True)
    if merge.clashes:
        raise Refused(
            "The same part has changed since this was proposed. Compare the two versions, "
            "then leave the part out, or replace the newer one."
        )
    return merge


def _write_held(promotion: Promotion, changes: Changes, merge: Merge | None) -> Event:
    """Order the copy that asked to write exactly what was reviewed."""
    proposal, edit = promotion.proposal, changes.get("content", "")
    payload = promotion.exact_write | {"content": proposal.content, "edit": edit}
    payload |= merge_order(promotion, merge) if merge else _over_earlier_proposal(promotion)
    if to := changes.get("to"):
        told = _told(proposal, changes)
        cause = record_act(proposal, Op.REJECT, Outcome.ORDERED, **told)
        order(Command.Kind.MOVE, proposal.store, copies_for(promotion), payload | {"to": to}, cause)
    else:
        told = {"content": edit or None, "expires_at": _told(proposal, changes)["expires_at"]}
        if merge:
            told |= {"content": merge.text, "source": _with_edits(proposal.source, merge)}
        cause = record_act(proposal, Op.APPROVE, Outcome.ORDERED, **told)
        kind = Command.Kind.REWRITE if "corrects" in payload else Command.Kind.WRITE
        if kind == Command.Kind.REWRITE:
            payload |= {"content": payload["corrects"], "edit": payload["edit"] or proposal.content}
        copies = copies_for(promotion)
        payload |= {"edit": merge.text} if merge and not copies else {}
        order(kind, proposal.store, copies, payload, cause)
    return cause


def _over_earlier_proposal(promotion: Promotion) -> dict[str, Any]:
    """Lets a sentence replace the one that was approved while it waited."""
    proposal = promotion.proposal
    memory = Memory.objects.filter(uid=str(proposal.memory_id), state=State.ACTIVE).first()
    history = history_of(memory) if memory else None
    if not (history and history.current and _is_earlier_proposal(history.current, proposal)):
        return {}
    return {"changes": [Change((), FIELD, history.current.content, promotion.text)._asdict()]}


def _with_edits(source: Source | None, merge: Merge) -> Source | None:
    """A part that the agent did not propose is the reviewer's."""
    edited = {change.key: repairs.BY_A_MEMBER for change in merge.changes}
    return source and source | {"parts": edited | source.get("parts", {})}


def _quarantine_parts(promotion: Promotion, parts: Sequence[HeldPart]) -> Event | None:
    memory = Memory.objects.filter(uid=str(promotion.proposal.memory_id)).first()
    live = in_effect((part.change for part in parts), memory)
    if not (memory and live):
        return None
    if not can_stand_without(memory.content, live):
        return repairs.quarantine(memory)
    return repairs.quarantine_parts(memory, live)


def _change_live(promotion: Promotion, changes: Changes) -> Event | None:
    memory, told = _memory_of(promotion), _told(promotion.proposal, changes)
    if to := changes.get("to"):
        return repairs.move(memory, to, changes.get("content", ""), **told)
    if edit := changes.get("content"):
        edits = changes_between(promotion.proposal.content, edit)
        if edits is None:
            return repairs.rewrite(memory, edit, **told)
        told["source"] = repairs.BY_A_MEMBER
        return repairs.change_parts(memory, edits, **told)
    if "without" in changes:
        return _quarantine_parts(promotion, promotion.left_out_parts)
    if told["expires_at"]:
        repairs.expire_on(memory, told["expires_at"])
    return None


def _told(proposal: Event, changes: Changes) -> dict[str, Any]:
    expires_at = expiry_of(changes, timezone.now())
    return {"source": proposal.source, "user_id": proposal.user_id, "expires_at": expires_at}


def _memory_of(promotion: Promotion) -> Memory:
    return Memory.objects.get(uid=str(promotion.proposal.memory_id))

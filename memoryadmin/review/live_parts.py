"""Review after the fact of a document's parts. A later edit elsewhere shelters none of them."""

from collections.abc import Iterable, Sequence
from typing import Any

from memoryadmin.accounts.actors import Actor
from memoryadmin.ledger.acts import act_on
from memoryadmin.ledger.models import Memory
from memoryadmin.ledger.words import Op, Outcome, State
from memoryadmin.review.gate_documents import can_lack
from memoryadmin.review.judge import Judged, JudgedPart
from memoryadmin.review.models import HeldPart, Promotion
from memoryadmin.review.near_copies import Groups
from memoryadmin.review.promotions import open_promotion, revise_promotion
from memoryadmin_sdk.parts import Change, parts_of


def in_effect(changes: Iterable[Change], memory: Memory | None) -> list[Change]:
    """Those that the document still shows."""
    if not (memory and memory.state == State.ACTIVE):
        return []
    there = {part.key for part in parts_of(memory.content)}
    return [change for change in changes if (change.key in there) == (change.new is not None)]


def can_stand_without(content: str, changes: Sequence[Change]) -> bool:
    """A record that is one fact, with fields that describe it, goes whole."""
    added = [change for change in changes if change.old is None]
    keys = {change.key for change in added}
    others = [part for part in parts_of(content) if part.key not in keys]
    return all(can_lack(change, others) for change in added)


def flag_parts(memory: Memory, judged: Judged, groups: Groups) -> set[int]:
    """Queues the parts at fault that nobody has seen. Returns the notes that stand for them all."""
    write, standing, own = judged.write, set(), None
    unseen = {c.key for c in in_effect((part.change for part in judged.at_fault), memory)}
    promotions = Promotion.objects.filter(proposal__memory=memory).select_related("proposal")
    for other in promotions.defer("exact_write").order_by("proposal__at", "pk"):
        is_waiting = other.live and other.state == Promotion.State.PENDING
        if is_waiting and not own and _is_for(other, judged):
            own = other
        elif is_waiting and other.seen_in_id and other.proposal.at > write.at:
            continue  # its trace is about to be judged again, without this write's parts
        else:
            is_answered = other.live and other.decided_at and other.decided_at >= write.at
            seen = _keys(other.held_parts if is_waiting or is_answered else other.approved_parts)
            if is_waiting and unseen & seen:
                standing.add(other.proposal_id)
            unseen -= seen
    if not unseen:
        return standing
    judged = judged.only(unseen)
    told: dict[str, Any] = {"at": write.at, "user_id": write.user_id, "source": judged.source}
    if own:
        revise_promotion(own, judged, groups, content=memory.content, **told)
        return standing | {own.proposal_id}
    note = act_on(memory, Op.NOTE, Outcome.NOTED, content=memory.content, **told)
    note.save()
    actor = Actor.server(groups.project)
    open_promotion(note, judged, groups, live=True, seen_in_id=write.trace_id, actor=actor)
    return standing | {note.pk}


def _is_for(waiting: Promotion, judged: Judged) -> bool:
    """Opened for this write with less of its trace, or for a later sighting of its parts."""
    if waiting.approvals or waiting.changes:  # a reviewer's work refers to the parts as they are
        return False
    write, at = judged.write, waiting.proposal.at
    if (waiting.seen_in_id, at) == (write.trace_id, write.at):
        return True
    return (
        bool(waiting.parts) and at > write.at and _keys(waiting.held_parts) <= _keys(judged.parts)
    )


def _keys(parts: Iterable[HeldPart | JudgedPart]) -> set[str]:
    return {part.change.key for part in parts}

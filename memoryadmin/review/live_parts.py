"""Review after the fact of a document's parts. A later edit elsewhere shelters none of them."""

from collections.abc import Iterable, Sequence

from memoryadmin.accounts.actors import Actor
from memoryadmin.ledger.acts import act_on
from memoryadmin.ledger.models import Memory
from memoryadmin.ledger.words import Op, Outcome, State
from memoryadmin.review.gate_documents import can_lack
from memoryadmin.review.judge import Judged
from memoryadmin.review.models import Promotion
from memoryadmin.review.near_copies import Groups
from memoryadmin.review.promotions import open_promotion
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
    write, standing = judged.write, set()
    unseen = {c.key for c in in_effect((part.change for part in judged.at_fault), memory)}
    for earlier in Promotion.objects.filter(proposal__memory=memory).defer("exact_write"):
        is_waiting = earlier.live and earlier.state == Promotion.State.PENDING
        is_answered = earlier.live and earlier.decided_at and earlier.decided_at >= write.at
        seen = earlier.held_parts if is_waiting or is_answered else earlier.approved_parts
        if is_waiting and unseen.intersection(part.change.key for part in seen):
            standing.add(earlier.proposal_id)
        unseen.difference_update(part.change.key for part in seen)
    if unseen:
        judged = judged.only(unseen)
        told = {"content": memory.content, "user_id": write.user_id, "source": judged.source}
        note = act_on(memory, Op.NOTE, Outcome.NOTED, at=write.at, **told)
        note.save()
        actor = Actor.server(groups.project)
        open_promotion(note, judged, groups, live=True, seen_in_id=write.trace_id, actor=actor)
        standing.add(note.pk)
    return standing

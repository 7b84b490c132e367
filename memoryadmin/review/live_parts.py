"""Review after the fact of a document's parts. A later edit elsewhere shelters none of them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from memoryadmin.accounts.actors import Actor
from memoryadmin.ledger.acts import act_on
from memoryadmin.ledger.models import Event, Memory
from memoryadmin.ledger.words import Op, Outcome, State
from memoryadmin.provenance.part_sources import added_text
from memoryadmin.provenance.sentences import sentences
from memoryadmin.review.gate_documents import can_lack
from memoryadmin.review.judge import Judged, JudgedPart
from memoryadmin.review.models import HeldPart, Promotion
from memoryadmin.review.near_copies import Groups
from memoryadmin.review.policy.rules import Verdict
from memoryadmin.review.promotions import open_promotion, revise_promotion, withdraw_promotion
from memoryadmin_sdk.parts import Change, parts_of


def in_effect(changes: Iterable[Change], memory: Memory | None) -> list[Change]:
    """Those that the document still shows."""
    if not (memory and memory.state == State.ACTIVE):
        return []
    there = {part.key for part in parts_of(memory.content)}
    return [change for change in changes if change.is_made_in(there)]


def can_stand_without(content: str, changes: Sequence[Change]) -> bool:
    """A record that is one fact, with fields that describe it, goes whole."""
    added = [change for change in changes if change.old is None]
    keys = {change.key for change in added}
    others = [part for part in parts_of(content) if part.key not in keys]
    return all(can_lack(change, others) for change in added)


def flag_parts(memory: Memory, judged: Judged, groups: Groups) -> set[int]:
    """Queues the parts at fault that nobody has seen. Returns the notes that stand for them all."""
    write, standing, own = judged.write, set(), None
    promotions = Promotion.objects.filter(proposal__memory=memory).select_related("proposal")
    others = list(promotions.defer("exact_write").order_by("proposal__at", "pk"))
    seen = {p: _keys(p.held_parts if p.answers(write.at) else p.approved_parts) for p in others}
    judged = _as_reworded(judged, memory, set().union(*seen.values()))
    unseen = {c.key for c in in_effect((part.change for part in judged.at_fault), memory)}
    for other in others:
        if not (other.live and other.state == Promotion.State.PENDING):
            unseen -= seen[other]
        elif not own and _is_for(other, judged):
            own = other
        elif other.seen_in_id and other.proposal.at > write.at:
            continue  # its trace is about to be judged again, without this write's parts
        elif waiting := unseen & _keys(other.held_parts):
            standing.add(other.proposal_id)
            unseen -= waiting
    if not unseen:
        return standing
    judged = judged.only(unseen)
    told: dict[str, Any] = {"at": write.at, "user_id": write.user_id, "source": judged.source}
    # A verdict may be on its way for the parts that were shown, so other parts get another id.
    if own and _in_order(own.held_parts) == _in_order(judged.parts):
        revise_promotion(own, judged, **told)
        return standing | {own.proposal_id}
    actor = Actor.server(groups.project)
    if own:
        withdraw_promotion(own, actor=actor)
    note = act_on(memory, Op.NOTE, Outcome.NOTED, content=memory.content, **told)
    note.save()
    open_promotion(note, judged, groups, live=True, seen_in_id=write.trace_id, actor=actor)
    return standing | {note.pk}


def _as_reworded(judged: Judged, memory: Memory, decided: set[str]) -> Judged:
    """A part at fault lives on in a later wording that has kept one of its new sentences."""
    now, then = parts_of(memory.content), parts_of(judged.write.content or "")
    settled, known = decided | {part.key for part in now}, {part.key for part in then}
    later = [part for part in now if part.key not in known and isinstance(part.new, str)]
    parts, sources = [], dict(judged.source.get("parts", {}) if judged.source else {})
    for part in judged.parts:
        change = part.change
        is_lost = part.ruling.verdict != Verdict.ALLOW and change.key not in settled
        if is_lost and (heir := _heir_of(change, later)):
            later.remove(heir)
            if change.key in sources:
                sources[heir.key] = sources[change.key]
            is_in_place = (heir.path, heir.form) == (change.path, change.form)
            part = part._replace(change=heir._replace(old=change.old if is_in_place else None))
        parts.append(part)
    source = judged.source | {"parts": sources} if judged.source and sources else judged.source
    return replace(judged, parts=parts, source=source)


def _heir_of(change: Change, later: Sequence[Change]) -> Change | None:
    text = added_text(change._replace(path=())) if isinstance(change.new, str) else ""
    said = [each.rstrip(".!") for each in sentences(text) if " " in each]
    return next((part for part in later if any(each in part.new for each in said)), None)


def _is_for(waiting: Promotion, judged: Judged) -> bool:
    """Opened for this write with less of its trace, or for another sighting of its parts."""
    write, at = judged.write, waiting.proposal.at
    if (waiting.seen_in_id, at) == (write.trace_id, write.at):
        return True
    if write.op == Op.WRITE and at < write.at:  # the reader's clock may be behind the writer's
        read = {"trace": waiting.seen_in_id or 0, "op": Op.READ, "at": at, "content": write.content}
        return Event.objects.filter(memory__in=[write.memory_id], **read).exists()
    is_later = bool(waiting.parts) and at > write.at
    return is_later and _keys(waiting.held_parts) <= _keys(judged.parts)


def _in_order(parts: Iterable[HeldPart | JudgedPart]) -> list[tuple[str, Any]]:
    return [(part.change.key, part.change.old) for part in parts]


def _keys(parts: Iterable[HeldPart | JudgedPart]) -> set[str]:
    return {part.change.key for part in parts}

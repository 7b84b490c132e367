"""Gives a write that is asked about again the answer that it had."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from memoryadmin.ledger.identity import is_generated
from memoryadmin.ledger.models import Event
from memoryadmin.ledger.words import Op
from memoryadmin.review.gate_messages import OUTCOMES, Answer, Question
from memoryadmin.review.judge import Judged, JudgedPart
from memoryadmin.review.models import Promotion
from memoryadmin.review.near_copies import fingerprint
from memoryadmin.review.policy.rules import Verdict
from memoryadmin_sdk.parts import Change


def asked_before(
    question: Question, judged: Judged, verdict: Verdict, same_write: list[tuple[Any, ...]]
) -> Event | None:
    """A retry of this very write, or an identical one that still waits."""
    proposal = judged.write
    for pk, op, *asked in same_write:
        if op == Op.PROPOSE and asked == [proposal.memory_id, proposal.content, proposal.base_hash]:
            return Event.objects.get(pk=pk)
    if verdict != Verdict.HOLD:
        return None
    text = "\n".join(part.change.shown for part in judged.at_fault) or question.content
    same_text = Promotion.objects.filter(fingerprint=fingerprint(proposal.project, text))
    waiting = same_text.filter(
        state=Promotion.State.PENDING,
        live=False,
        copy_name=question.copy,
        proposal__content=question.content,
        proposal__scope=question.scope,
        proposal__store=proposal.store_id,
        proposal__subject=proposal.subject_id,
    )
    if question.person and not proposal.subject_id:
        return None
    wanted = _without_generated_id(question.exact_write)
    return next(
        (p.proposal for p in waiting if _without_generated_id(p.exact_write) == wanted), None
    )


def already_waiting(
    question: Question, proposal: Event, parts: Sequence[JudgedPart]
) -> Event | None:
    """An agent that finds its held line missing writes it again, and a reviewer sees it once."""
    pending = Promotion.objects.filter(
        proposal__memory__uid=str(proposal.memory_id),
        state=Promotion.State.PENDING,
        live=False,
        copy_name=question.copy,
    )
    waiting = {
        _effect(part.change): promotion
        for promotion in pending.only("parts", "proposal")
        for part in promotion.held_parts
    }
    found = [waiting.get(_effect(part.change)) for part in parts]
    return found[-1].proposal if all(found) and found[-1] else None


def _effect(change: Change) -> tuple[str, str, bool]:
    return change.key, change.inverse().key, change.new is None


def _without_generated_id(exact: dict[str, Any]) -> dict[str, Any]:
    """Many memory tools make up a new id on each try."""
    is_new = is_generated(exact["record_id"]) and not exact["base_hash"]
    return exact | {"record_id": ""} if is_new else exact


def as_before(earlier: Event, answer: Answer) -> Answer:
    held = Promotion.objects.filter(proposal=earlier).first()
    return replace(
        answer,
        verdict=next(v for v, outcome in OUTCOMES.items() if outcome == earlier.outcome),
        reasons=held.reasons if held else answer.reasons,
        rule=earlier.judgement.rule,
        signals=list(earlier.judgement.signals),
        write_id=earlier.write_id,
        record_id=earlier.record_id,
        expires_at=earlier.expires_at,
        promotion=held.uid if held else None,
    )

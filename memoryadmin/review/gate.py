"""Answers an agent's “may I write this?”."""

import json
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from django.utils import timezone

from memoryadmin.accounts.actors import Actor
from memoryadmin.audit import log as audit
from memoryadmin.commands.leasing import hear_from
from memoryadmin.database.locks import writing
from memoryadmin.ingest.dialects.base import Message
from memoryadmin.ingest.rules import masker_of
from memoryadmin.ledger.ancestry import Person
from memoryadmin.ledger.directory import find_stores, subject_ids
from memoryadmin.ledger.folding import refold
from memoryadmin.ledger.identity import memory_uid
from memoryadmin.ledger.masking import Masker, secrets_in
from memoryadmin.ledger.models import Event
from memoryadmin.ledger.observations import Source, StoreName
from memoryadmin.ledger.tombstones import erased_since
from memoryadmin.ledger.words import Layer, Op, Outcome, Scope
from memoryadmin.provenance.matching import candidates, infer_source
from memoryadmin.review.models import Promotion
from memoryadmin.review.policy import Judgement, Verdict, judge
from memoryadmin.review.signals.write import Write

_OUTCOMES = {
    Verdict.ALLOW: Outcome.ALLOWED,
    Verdict.HOLD: Outcome.HELD,
    Verdict.BLOCK: Outcome.BLOCKED,
}


@dataclass(frozen=True)
class Question:
    store: str
    content: str
    subject: str = ""
    user: str = ""
    tenant: str = ""
    scope: str = Scope.USER
    record_id: str = ""
    context: Sequence[Message] = ()
    dry_run: bool = False
    write_id: str = ""
    copy: str = ""
    address: str = ""
    value: Any = None
    base_hash: str = ""
    at: datetime | None = None
    run_started_at: datetime | None = None

    @property
    def asker(self) -> Person | None:
        return Person(self.tenant, self.user) if self.user else None

    @property
    def person(self) -> Person | None:
        if self.subject:
            return Person(self.tenant, self.subject)
        return self.asker if self.scope == Scope.USER else None


@dataclass(frozen=True)
class Answer:
    verdict: Verdict
    reasons: list[str]
    source: Source
    write_id: str | None  # None if its subject was erased, and no span may report it
    promotion: uuid.UUID | None = None


def ask_gate(question: Question, *, actor: Actor) -> Answer:
    actor.require_store(question.store)
    question, secrets = _masked(question, masker_of(actor.project))
    context = candidates(question.context)
    source = infer_source(question.content, context)
    judgement = judge(Write(question.content, question.scope, source, context, secrets))
    write_id = question.write_id or uuid.uuid4().hex
    answer = Answer(judgement.verdict, judgement.reasons, source, write_id)
    if question.dry_run:
        return answer

    now = timezone.now()
    at = min(question.at or now, now)
    with writing(actor.project_id):
        began = min(question.run_started_at or at, at)
        people = filter(None, {question.person, question.asker})
        if any(erased_since(actor.project, person, began) for person in people):
            reason = "It dates from before this person's data was erased."
            return replace(answer, verdict=Verdict.BLOCK, reasons=[reason], write_id=None)
        return _enter(replace(question, write_id=write_id, at=at), judgement, answer, actor)


def _masked(question: Question, masker: Masker) -> tuple[Question, list[str]]:
    """The question with every secret masked, and labels for those that the store would get."""
    written = {
        name: getattr(question, name) for name in ("content", "record_id", "address", "value")
    }
    masked = masker.value(written)
    secrets = secrets_in(json.dumps(masked)) if masked != written else []
    context = [
        replace(
            item, text=masker.text(item.text), name=masker.text(item.name), id=masker.text(item.id)
        )
        for item in question.context
    ]
    return replace(question, **masked, context=context), secrets


def _enter(question: Question, judgement: Judgement, answer: Answer, actor: Actor) -> Answer:
    proposal = _proposal(question, judgement.verdict, answer.source, actor)
    exact = {
        name: getattr(question, name) for name in ("address", "record_id", "value", "base_hash")
    }
    if earlier := _asked_before(proposal, exact):
        held = Promotion.objects.filter(proposal=earlier).first()
        verdict = next(v for v, outcome in _OUTCOMES.items() if outcome == earlier.outcome)
        reasons = held.reasons if held else answer.reasons
        return Answer(verdict, reasons, answer.source, earlier.write_id, held.uid if held else None)

    proposal.save()
    refold(actor.project_id, [proposal.memory_id] if proposal.memory_id else [])
    if judgement.verdict == Verdict.BLOCK:
        audit.record("write.blocked", actor, memory=proposal.memory_id)
    if judgement.verdict != Verdict.HOLD:
        return answer

    promotion = actor.project.promotions.create(
        proposal=proposal,
        rule=judgement.rule,
        reasons=judgement.reasons,
        risk=len(judgement.reasons),
        exact_write=exact,
        copy_name=question.copy,
    )
    audit.record("promotion.held", actor, promotion=promotion.uid, memory=proposal.memory_id)
    return replace(answer, promotion=promotion.uid)


def _proposal(question: Question, verdict: Verdict, source: Source, actor: Actor) -> Event:
    project, store = actor.project, StoreName(question.store)
    subject, user = question.person, question.asker
    subjects = subject_ids(project, set(filter(None, (subject, user))))
    if question.copy:
        hear_from(store=question.store, name=question.copy, actor=actor)
    return Event(
        project=project,
        at=question.at or timezone.now(),
        op=Op.PROPOSE,
        outcome=_OUTCOMES[verdict],
        store_id=find_stores(project, {store: Layer.LONG_TERM})[store].pk,
        address=question.address,
        record_id=question.record_id,
        content=question.content,
        scope=question.scope,
        write_id=question.write_id,
        source=source if source["inferred"] else None,
        user_id=subjects[user] if user else None,
        subject_id=subjects[subject] if subject else None,
        memory_id=memory_uid(
            project,
            store,
            address=question.address,
            record_id=question.record_id,
            subject=subject,
            content=question.content,
            fallback=question.write_id,
        ),
    )


def _asked_before(proposal: Event, exact: dict[str, Any]) -> Event | None:
    """A retry of this very write, or an identical one that still waits."""
    proposals = Event.objects.filter(memory__uid=str(proposal.memory_id), op=Op.PROPOSE)
    retried = proposals.filter(write_id=proposal.write_id, content=proposal.content).first()
    if retried or proposal.outcome != Outcome.HELD:
        return retried
    waiting = proposals.filter(promotion__state=Promotion.State.PENDING)
    alike = waiting.filter(content=proposal.content, scope=proposal.scope)
    return next((event for event in alike if event.promotion.exact_write == exact), None)

"""Answers an agent's “may I write this?”."""

import json
import uuid
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from django.utils import timezone

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.models import Project
from memoryadmin.audit import log as audit
from memoryadmin.database.bulk import insert_rows, select_rows
from memoryadmin.database.locks import write_lock
from memoryadmin.ledger import tombstones
from memoryadmin.ledger.identity import memory_uid
from memoryadmin.ledger.masking import Masker, secrets_in
from memoryadmin.ledger.memory_rows import fold_in
from memoryadmin.ledger.models import Event, Store
from memoryadmin.ledger.observations import Source, StoreName
from memoryadmin.ledger.stores_and_subjects import find_stores, known_subjects, subject_ids
from memoryadmin.ledger.words import Layer, Op, SourceType
from memoryadmin.provenance import lineage
from memoryadmin.provenance.context import candidates
from memoryadmin.provenance.part_sources import find_document_source
from memoryadmin.provenance.runs import earlier_runs
from memoryadmin.provenance.sources import SourceContext, find_source
from memoryadmin.provenance.write_sources import worth_keeping
from memoryadmin.review.gate_documents import (
    adds_a_secret,
    harmless_rest,
    placed_in_rest,
    replaced_text,
)
from memoryadmin.review.gate_messages import OUTCOMES, Answer, Question
from memoryadmin.review.gate_retries import already_waiting, as_before, asked_before
from memoryadmin.review.judge import Judge, Judged
from memoryadmin.review.models import Judgement
from memoryadmin.review.near_copies import Groups
from memoryadmin.review.policy.rules import SECRETS, Verdict
from memoryadmin.review.privacy_objections import (
    STALE,
    erased_parts_in,
    erased_text,
    is_said_anew,
    objection,
)
from memoryadmin.review.promotions import open_promotion
from memoryadmin.stores.commands.heartbeats import hear_from
from memoryadmin.stores.commands.pending_writes import begin_write
from memoryadmin.stores.commands.repairs import NO_BASE
from memoryadmin.traces.clock_doubt import TOLERANCE, doubt_about
from memoryadmin.traces.rules import masker_of
from memoryadmin_sdk.content import hash_of
from memoryadmin_sdk.conversation import MAX_ITEMS
from memoryadmin_sdk.parts import changes_between, is_document

MAX_NAMED = 20  # parts in an answer


def ask_gate(question: Question, *, actor: Actor) -> Answer:
    actor.require_store(question.store)
    project, (really_began, lead) = actor.project, _by_our_clock(question)
    as_sent, (question, secrets) = question, _masked(question, masker_of(project))
    proposal = _proposal(question, project)
    if memory := question.corrects:
        proposal.memory_id, proposal.store_id = memory.uid, memory.store_id
    began = min(question.run_started_at or proposal.at, proposal.at)
    setting, judge = _setting(question, proposal, began), Judge(project, [proposal])
    base = (
        replaced_text(question, proposal) if is_document(question.content) or question.base else ""
    )
    if (changes := changes_between(base, question.content)) is None:
        source = find_source(question.content, setting)
    else:
        source = find_document_source(changes, base, str(proposal.memory_id), setting)
        if as_sent.content != question.content and not adds_a_secret(as_sent, base, changes):
            secrets = _masked(_without_text(as_sent), masker_of(project))[1]
        if question.is_excerpt:  # the write's span will bring the text
            proposal.content, proposal.value_hash = None, question.value_hash
    judged = judge.judge(proposal, question.store, source, secrets, changes)
    source = judged.source or source

    ruling = judged.ruling
    watched = judge.in_force.is_watching and ruling.rule is not SECRETS
    answer = Answer(
        Verdict.ALLOW if watched else ruling.verdict,
        ruling.reasons,
        source,
        ruling.rule.name,
        list(ruling.signals),
        proposal.write_id,
        question.record_id,
        proposal.expires_at or (None if watched else judged.expires_at),
        parts=[] if watched else [part.change.shown for part in judged.at_fault[:MAX_NAMED]],
    )
    if question.is_excerpt and ruling.verdict != Verdict.ALLOW:
        return replace(answer, verdict=ruling.verdict, write_id=None)
    if answer.verdict == Verdict.HOLD and question.in_parts and judged.parts:
        held = [part.change for part in judged.at_fault]
        harmless = [p.change for p in judged.parts if p.ruling.verdict == Verdict.ALLOW]
        rest = harmless_rest(as_sent.content, held, harmless, is_new=not base)
        answer = replace(answer, content=rest)
    with nullcontext() if question.dry_run else write_lock(project.pk):
        whose = {"subject": question.person, "user": question.asker}
        if reason := objection(project, proposal, source, **whose, began=really_began):
            return replace(
                answer,
                verdict=Verdict.BLOCK,
                reasons=[reason],
                write_id=None,
                content=None,
                parts=(),
                is_stale=reason == STALE,
            )
        if question.dry_run:
            return answer
        if is_said_anew(source):
            tombstones.lift(project, erased_text(project, proposal, question.person))
        said = erased_parts_in(
            project, proposal.memory_id, question.content, source, question.asker
        )
        tombstones.lift(project, said)
        columns = ("id", "op", "memory_id", "content", "base_hash")
        same_write = select_rows(
            Event, columns, "write_id", [proposal.write_id], "AND write_id > ''"
        )
        waiting = judged.parts if answer.content is None else judged.at_fault
        earlier = asked_before(question, judged, answer.verdict, same_write)
        if not earlier and waiting and answer.verdict == Verdict.HOLD:
            earlier = already_waiting(question, proposal, waiting)
        if earlier:
            answer, proposal = as_before(earlier, answer), earlier
        else:
            answer = _enter(question, judged, answer, watched, actor)
            # Leave to write changes nothing until the write's span comes.
            if answer.verdict != Verdict.ALLOW or same_write:
                fold_in(project.pk, [vars(proposal)])
        if answer.verdict == Verdict.ALLOW and question.copy:
            return replace(answer, wait=begin_write(proposal, lead))
        return answer


def _by_our_clock(question: Question) -> tuple[datetime, timedelta | None]:
    """The earliest that the run may have begun, and the sender's clock's lead, if it is known."""
    now = timezone.now()
    times = [at for at in (question.at, question.run_started_at) if at] or [now]
    if question.sent_at is None:
        return min(now, min(times) - doubt_about(max(times) - now)), None
    lead = question.sent_at - now
    lead = lead + TOLERANCE if abs(lead) > TOLERANCE else max(lead, timedelta())
    return min(now, min(times) - lead), lead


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
    declared = masker.value({"source": question.source, "derived_from": [*question.derived_from]})
    base = question.base and masker.text(question.base)
    return replace(question, **masked, **declared, context=context, base=base), secrets


def _without_text(question: Question) -> Question:
    """All else that a store would get."""
    options = question.value.get("options") if isinstance(question.value, dict) else None
    return replace(question, content="", base="", value=options, context=())


def _proposal(question: Question, project: Project) -> Event:
    """Not yet saved, and linked only to the store and people that are known already."""
    now, write_id = timezone.now(), question.write_id or uuid.uuid4().hex
    named = f"AND project_id = {project.pk:d} AND NOT provisional"
    stores = select_rows(Store, ["id"], "name", [question.store], named)
    ids: dict[Any, int] = known_subjects(project, question.people)
    return Event(
        project=project,
        at=min(question.at or now, now).astimezone(UTC),
        op=Op.PROPOSE,
        store_id=stores[0][0] if stores else 0,
        address=question.address,
        record_id=question.record_id,
        content=question.content,
        scope=question.scope,
        kind=question.kind,
        write_id=write_id,
        named_subject=question.subject,
        base_hash=question.base_hash,
        value_hash=hash_of(question.value.get("value")) if isinstance(question.value, dict) else "",
        expires_at=question.expires_at,
        user_id=ids.get(question.asker),
        subject_id=ids.get(question.person),
        memory_id=memory_uid(
            project,
            StoreName(question.store),
            address=question.address,
            record_id=question.record_id,
            subject=question.person,
            content=question.content,
            fallback=write_id,
        ),
    )


def _setting(question: Question, proposal: Event, began: datetime) -> SourceContext:
    person = proposal.subject_id or proposal.user_id
    reach = partial(lineage.within_reach, proposal.store_id, person)
    setting = SourceContext(
        messages=question.context,
        declared=question.source,
        earlier=partial(earlier_runs, person, began),
        replaced=question.base or "",
        is_cut=len(question.context) == MAX_ITEMS,  # the SDK sends only that many, the newest
    )
    if recalls := [m for m in candidates(question.context) if m.type == SourceType.MEMORY]:
        setting.recalled = lineage.shown_in(recalls, reach())
    if question.derived_from:
        declared = question.source or Source(type=SourceType.MEMORY.value, inferred=False)
        setting.declared = declared | {"derived_from": [*question.derived_from]}
        setting.parents = lineage.named(question.derived_from, reach())
    return setting


def _enter(
    question: Question,
    judged: Judged,
    answer: Answer,
    watched: bool,
    actor: Actor,
) -> Answer:
    project, proposal, store = actor.project, judged.write, StoreName(question.store)
    if question.copy:
        hear_from(store=question.store, name=question.copy, actor=actor)
    subjects = subject_ids(project, question.people)
    proposal.store_id = (
        proposal.store_id or find_stores(project, {store: Layer.LONG_TERM})[store].pk
    )
    proposal.subject_id = subjects[question.person] if question.person else None
    proposal.user_id = subjects[question.asker] if question.asker else None
    proposal.outcome, proposal.source = OUTCOMES[answer.verdict], worth_keeping(answer.source)
    dated, proposal.expires_at = answer.expires_at != proposal.expires_at, answer.expires_at
    proposal.save()
    insert_rows(Judgement, [judged.row(dated=dated, watched=watched, blind=question.is_blind)])
    lineage.link({proposal: proposal.source})

    if answer.verdict == Verdict.BLOCK:
        audit.record("write.blocked", actor, memory=proposal.memory_id)
    if answer.verdict != Verdict.HOLD:
        return answer
    held = {"exact_write": question.exact_write, "copy_name": question.copy}
    if answer.content is not None:  # the record is about to change
        held["exact_write"] = question.exact_write | {"base_hash": NO_BASE}
        judged = judged.of_parts(placed_in_rest(question.content, judged.at_fault))
    promotion = open_promotion(proposal, judged, Groups(project), **held, actor=actor)
    return replace(answer, promotion=promotion.uid)

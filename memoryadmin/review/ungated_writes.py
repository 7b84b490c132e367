"""Review after the fact: writes that never asked the gate meet the same policy."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from django.db.models import F, Q

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.models import Project
from memoryadmin.database.bulk import chunks, insert_rows, select_rows, update_rows
from memoryadmin.ledger.acts import act_on
from memoryadmin.ledger.masking import secrets_in
from memoryadmin.ledger.memory_rows import fold_in
from memoryadmin.ledger.models import Event, Memory, Store
from memoryadmin.ledger.words import Layer, Op, Outcome, SourceType, State
from memoryadmin.provenance.part_sources import added_text
from memoryadmin.provenance.write_sources import Sourced, worth_keeping
from memoryadmin.review.actions import is_overtaken
from memoryadmin.review.judge import Judge, Judged, text_of_write
from memoryadmin.review.live_parts import flag_parts
from memoryadmin.review.models import Judgement, Promotion
from memoryadmin.review.near_copies import Groups, fingerprint
from memoryadmin.review.policy.rules import Verdict
from memoryadmin.review.promotions import open_promotion, revise_promotion, withdraw_promotion
from memoryadmin.review.watch_mode import watched_judgements


def judge_observed(project: Project, found: Sequence[Sourced]) -> list[Judged]:
    passed = _past_the_gate([item.event for item in found])
    unsettled = [
        item
        for item in found
        if item.event.outcome in (Outcome.REPORTED, Outcome.LISTED)
        and not _is_settled(item, passed.get(_name_of(item.event)))
    ]
    watched = watched_judgements(project, [item.event for item in unsettled])
    due = [
        item
        for item in unsettled
        if item.event in watched or (item.text and item.event.layer == Layer.LONG_TERM)
    ]
    judge = Judge(project, [item.event for item in due])
    names = dict(select_rows(Store, ("id", "name"), "id", {item.event.store_id for item in due}))
    judged = []
    for item in due:
        write, store = item.event, names[item.event.store_id]
        if write in watched and not item.is_smuggled:
            judged.append(judge.as_at_gate(write, store, item.source, watched[write]))
            continue
        new = item.text if item.changes is None else "\n".join(map(added_text, item.changes))
        judged.append(judge.judge(write, store, item.source, secrets_in(new), item.changes))
        judged[-1].is_repeat = item.is_smuggled or _name_of(write) in passed
    return judged


def _name_of(event: Event) -> tuple[object, str | None]:
    return event.memory_id, event.write_id or event.content


def _is_settled(item: Sourced, was_blind: bool | None) -> bool:
    """What the gate allowed with no context is judged again, once its trace shows a source."""
    shows_more = item.source["type"] != SourceType.UNKNOWN or "outsiders" in item.source
    is_due = item.is_smuggled or (was_blind and shows_more and item.event.op == Op.WRITE)
    return was_blind is not None and not is_due


def save_judgements(project: Project, judged: Sequence[Judged]) -> None:
    """A trace is judged again whenever more of it arrives."""
    pks = [item.write.pk for item in judged]
    was_dated = dict(select_rows(Judgement, ("write_id", "dated"), "write_id", pks))
    rows, redated = [], {}
    for item in (item for item in judged if not item.is_repeat):
        write = item.write
        may_date = write.op == Op.WRITE and (not write.expires_at or was_dated.get(write.pk, False))
        rows.append(item.row(dated=bool(may_date and item.expires_at)))
        if may_date and write.expires_at != item.expires_at:
            redated[write] = item.expires_at
    insert_rows(Judgement, rows, replace_on="write_id")
    update_rows(Event, [{"id": write.pk, "expires_at": date} for write, date in redated.items()])
    fold_in(project.pk, changed=[(write.memory_id, write.at) for write in redated])


def flag_writes(project: Project, traces: Collection[int], judged: Sequence[Judged]) -> None:
    """Puts the writes of these traces that deserve it to review. Call inside `write_lock`."""
    standing = _flag_all(project, [item for item in judged if item.ruling.verdict != Verdict.ALLOW])
    # A late span can show that a write was the user's own word, or had passed the gate.
    waiting = Promotion.objects.filter(seen_in__in=traces, state=Promotion.State.PENDING)
    for promotion in waiting.defer("exact_write"):
        if promotion.proposal_id not in standing and not _has_moved_on(promotion):
            withdraw_promotion(promotion, actor=Actor.server(project))


def review_listed(project: Project, found: Sequence[Sourced]) -> None:
    """For texts that a store showed, and no trace. Call inside `write_lock`."""
    judged = judge_observed(project, found)
    save_judgements(project, judged)
    flag_writes(project, [], judged)


def _has_moved_on(promotion: Promotion) -> bool:
    """A later edit of the memory is no reason to think better of this version."""
    if promotion.parts:  # they are judged again wherever they still stand
        return is_overtaken(promotion)
    return Event.objects.filter(~Q(memory__content=F("content")), pk=promotion.proposal_id).exists()


def _past_the_gate(events: Sequence[Event]) -> dict[tuple[object, str | None], bool]:
    """Memories with a write's id or text, where the gate allowed it or a person approved it.

    Each says whether the gate was blind.
    """
    acts = Event.objects.filter(op__in=(Op.PROPOSE, Op.APPROVE))
    write_ids = {e.write_id for e in events if e.write_id}
    uids = {e.memory_id for e in events if e.memory_id and not e.write_id and e.op != Op.WRITE}
    passed: dict[tuple[object, str | None], bool] = {}
    for some in (
        *(acts.filter(write_id__in=ids, write_id__gt="") for ids in chunks(write_ids)),
        *(acts.filter(memory__uid__in=chunk) for chunk in chunks(uids)),
    ):
        judgement = ("judgement__verdict", "judgement__blind")
        rows = some.values_list("memory", "write_id", "content", "op", *judgement)
        proposed = {(uid, id_): text for uid, id_, text, op, *_ in rows if op == Op.PROPOSE}
        for uid, write_id, text, op, verdict, blind in rows:
            if op == Op.APPROVE or verdict == Verdict.ALLOW:
                for name in (uid, write_id), (uid, text or proposed.get((uid, write_id))):
                    passed[name] = bool(blind) and passed.get(name, True)
    return passed


def _flag_all(project: Project, judged: list[Judged]) -> set[int | None]:
    """Queue the versions that are still in their stores. Returns the notes that stand for them."""
    uids = {item.write.memory_id for item in judged if item.write.memory_id}
    memories = Memory.objects.filter(state=State.ACTIVE).in_bulk(uids, field_name="uid")
    queued = defaultdict(list)
    for chunk in chunks(memories, 450):
        texts = [fingerprint(project, memories[uid].content) for uid in chunk]
        earlier = Promotion.objects.filter(fingerprint__in=texts, proposal__memory__in=chunk)
        for promotion in earlier.defer("exact_write").select_related("proposal"):
            queued[promotion.proposal.memory_id, promotion.proposal.content].append(promotion)
    latest = {
        memory: item
        for item in judged
        if (memory := memories.get(item.write.memory_id))
        and not item.parts
        and text_of_write(item.write) in memory.content
    }
    groups = Groups(project)
    notes = {_flag(m, item, queued[m.uid, m.content], groups) for m, item in latest.items()}
    for item in judged:
        if item.parts and (memory := memories.get(item.write.memory_id)):
            notes |= flag_parts(memory, item, groups)
    return notes


def _flag(memory: Memory, judged: Judged, queued: list[Promotion], groups: Groups) -> int | None:
    write, actor = judged.write, Actor.server(groups.project)
    told: dict[str, Any] = {
        "at": write.at,
        "subject_id": memory.subject_id,
        "user_id": write.user_id,
        "source": judged.source and worth_keeping(judged.source),
    }
    for earlier in queued:
        if earlier.state == Promotion.State.PENDING and earlier.live:
            # A later sighting's trace is judged again without this text, and would withdraw it.
            is_first = write.at < earlier.proposal.at
            if is_first or earlier.seen_in_id == write.trace_id or _explains(write, earlier):
                revise_promotion(earlier, judged, **told)
            return earlier.proposal_id
        is_approved = earlier.state == Promotion.State.APPROVED and not earlier.changes
        if is_approved or earlier.answers(write.at):
            return None
    note = act_on(memory, Op.NOTE, Outcome.NOTED, content=memory.content, **told)
    note.save()
    open_promotion(note, judged, groups, live=True, seen_in_id=write.trace_id, actor=actor)
    return note.pk


def _explains(write: Event, queued: Promotion) -> bool:
    """Whether this is the late span of a write that only a read or an inventory had shown."""
    writes = Event.objects.filter(memory__in=[write.memory_id], op=Op.WRITE).exclude(trace=None)
    return write.op == Op.WRITE and not writes.filter(trace=queued.seen_in_id).exists()

"""Keeps each Memory row equal to the fold of its events."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Count, Max, Min

from memoryadmin.database.bulk import chunks, insert_rows, update_rows
from memoryadmin.ledger.history import Fact, Fate, History, fold
from memoryadmin.ledger.kinds import infer_kind
from memoryadmin.ledger.masking import secrets_in
from memoryadmin.ledger.models import Event, Memory
from memoryadmin.ledger.words import Op, Outcome, SourceType, State

_READ_FIELDS = Fact._fields[1 : Fact._fields.index("span_id")]


@dataclass(slots=True)
class _Record:
    facts: list[Fact] = field(default_factory=list)
    use_count: int = 0
    last_used_at: datetime | None = None


def history_of(memory: Memory) -> History | None:
    return fold(_load([memory.uid])[memory.uid].facts)


def refold(project_id: int, uids: Collection[UUID]) -> None:
    """Call inside `writing`, after any change to these memories' events."""
    for chunk in chunks(uids):
        records = _load(chunk)
        rows, gone = [], []
        for uid in chunk:
            if history := fold(records[uid].facts):
                rows.append({"project_id": project_id, "uid": uid, **_row(history, records[uid])})
            else:
                gone.append(uid)
        insert_rows(Memory, rows, replace_on="uid")
        if gone:
            Memory.objects.filter(uid__in=gone).delete()


def fold_in(project_id: int, events: Sequence[Mapping[str, Any]], also: set[UUID]) -> None:
    """Like `refold` for the memories of these new event rows, but a plain use is only counted."""
    by_memory: dict[UUID, list[Mapping[str, Any]]] = defaultdict(list)
    for event in events:
        if event["memory_id"] and event["memory_id"] not in also:
            by_memory[event["memory_id"]].append(event)
    only_read = {
        uid: rows for uid, rows in by_memory.items() if all(r["op"] == Op.READ for r in rows)
    }
    refold(project_id, also | (by_memory.keys() - _count_plain_uses(only_read)))


def _count_plain_uses(reads: dict[UUID, list[Mapping[str, Any]]]) -> set[UUID]:
    """Returns the memories for which that was all there was to do."""
    columns = ("id", "uid", "content", "subject", "written_at", "use_count", "last_used_at")
    counted, rows = set(), []
    for chunk in chunks(reads):
        memories = Memory.objects.filter(uid__in=chunk, state=State.ACTIVE, subject_inferred=False)
        for pk, uid, content, subject, written_at, uses, last_used_at in memories.values_list(
            *columns
        ):
            times = [read["at"] for read in reads[uid]]
            as_it_stands = all(
                r["content"] == content and r["subject_id"] in (subject, None) for r in reads[uid]
            )
            if as_it_stands and written_at and min(times) >= written_at:
                counted.add(uid)
                last = max(*times, last_used_at or written_at)
                rows.append({"id": pk, "use_count": uses + len(times), "last_used_at": last})
    update_rows(Memory, rows)
    return counted


def record_act(about: Event | Memory, op: Op, outcome: Outcome, *, at: datetime) -> Event:
    """Add an act of our own to the memory's history, or to the history of one of its writes."""
    uid = about.uid if isinstance(about, Memory) else about.memory_id
    event = Event.objects.create(
        project_id=about.project_id,
        at=at,
        op=op,
        outcome=outcome,
        store_id=about.store_id,
        address=about.address,
        record_id=about.record_id,
        subject_id=about.subject_id,
        layer=about.layer,
        scope=about.scope,
        memory_id=uid,
        write_id=getattr(about, "write_id", ""),
    )
    refold(about.project_id, [uid] if uid else [])
    return event


def _load(uids: Collection[UUID]) -> dict[UUID, _Record]:
    records: dict[UUID, _Record] = defaultdict(_Record)
    events = Event.objects.filter(memory__uid__in=uids)
    for uid, *values in events.exclude(op=Op.READ).values_list("memory", *Fact._fields):
        records[uid].facts.append(Fact(*values))

    # The database counts the reads: a memory can have far too many to load.
    reads = events.filter(op=Op.READ).values_list("memory", *_READ_FIELDS)
    for uid, *values, first, last, count in reads.annotate(Min("at"), Max("at"), Count("id")):
        record = records[uid]
        record.facts.append(Fact(first, *values))
        record.use_count += count
        record.last_used_at = max(last, record.last_used_at or last)
    return records


def _row(history: History, record: _Record) -> dict[str, Any]:
    current = history.current
    told = current.facts if current else [history.evidence]
    content = (current.content if current else None) or ""
    source = current.source if current else None
    declared_kind = next((fact.kind for fact in told if fact.kind), "")
    first = history.versions[0] if history.versions else None
    naming = _naming_subject(told, record.facts)
    return {
        "store_id": told[0].store_id,
        "address": told[0].address,
        "record_id": max(fact.record_id for fact in record.facts),
        "subject_id": naming.subject_id if naming else None,
        "subject_inferred": bool(naming and naming.subject_inferred),
        "layer": told[0].layer,
        "scope": told[0].scope,
        "kind": declared_kind or str(infer_kind(content)),
        "kind_inferred": not declared_kind,
        "content": content,
        "has_secret": bool(history.landed and secrets_in(content)),
        "state": str(history.state),
        "evidence": history.evidence.outcome,
        "evidence_at": history.evidence.at,
        "source_type": source["type"] if source else str(SourceType.UNKNOWN),
        "source_inferred": bool(source and source["inferred"]),
        "first_seen_at": min(fact.at for fact in record.facts),
        "created_at": first.facts[0].at if first and first.fate != Fate.SIGHTED else None,
        "written_at": history.written_at,
        "expires_at": next((fact.expires_at for fact in told if fact.expires_at), None),
        "last_used_at": record.last_used_at,
        "use_count": record.use_count,
        "version_count": len(history.landed or history.versions),
    }


def _naming_subject(current: list[Fact], facts: list[Fact]) -> Fact | None:
    """The current version's write, if it names a subject; failing that, the earliest that does."""
    named = [fact for fact in current if fact.subject_id and fact.op != Op.READ]
    if not named:
        named = [fact for fact in facts if fact.subject_id and fact.scope == current[0].scope]
        named.sort(key=lambda fact: (fact.op == Op.READ, fact.subject_inferred, fact.at))
    return named[0] if named else None

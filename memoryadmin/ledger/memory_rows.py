"""Keeps each Memory row equal to the fold of its events."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from memoryadmin.database.bulk import (
    chunks,
    insert_new_rows,
    insert_rows,
    lock_rows,
    update_rows,
)
from memoryadmin.ledger.baselines import (
    Baseline,
    fold_from,
    mark_of,
    next_baseline,
    sightings_in,
    time_of,
)
from memoryadmin.ledger.event_rows import MemoryEvents, load_events
from memoryadmin.ledger.history import EventRow, History, VersionStatus, fold
from memoryadmin.ledger.kinds import infer_kind
from memoryadmin.ledger.masking import secrets_in
from memoryadmin.ledger.models import Event, Memory
from memoryadmin.ledger.observations import Source
from memoryadmin.ledger.stores_and_subjects import successors_of
from memoryadmin.ledger.words import UNSUPPORTED, Check, Layer, Op, SourceType, State

Row = dict[str, Any]


class _Stored(NamedTuple):
    """What a memory's row says already."""

    uid: UUID
    id: int
    store_id: int
    address: str
    record_id: str
    scope: str
    subject_id: int | None
    subject_inferred: bool
    content: str
    state: str
    evidence_at: datetime
    first_seen_at: datetime
    created_at: datetime | None
    use_count: int
    last_used_at: datetime | None
    sightings: list[int] | None
    baseline: Baseline | None
    support: str | None
    unchecked: int | None


def refold(project_id: int, uids: Collection[UUID]) -> None:
    """Call in the transaction of any change to these memories' events."""
    fold_in(project_id, whole=uids)


def fold_in(
    project_id: int,
    new: Iterable[Mapping[str, Any]] = (),
    *,
    changed: Iterable[tuple[UUID | None, datetime]] = (),
    whole: Collection[UUID] = (),
) -> None:
    """Like `refold`, at a cost that does not grow with the history.

    `new` are the columns of events that were added. `changed` has the memory and the time of
    each event that was altered, moved or removed.
    """
    times: dict[UUID | None, list[datetime]] = defaultdict(list)
    reads: dict[UUID | None, list[Mapping[str, Any]]] = defaultdict(list)
    for uid, at in changed:
        times[uid].append(at)
    for event in new:
        if event["op"] == Op.READ:
            reads[event["memory_id"]].append(event)
        else:
            times[event["memory_id"]].append(event["at"])

    for chunk in chunks(sorted(filter(None, {*times, *reads, *whole}), key=lambda uid: uid.int)):
        stored = {row[0]: _Stored(*row) for row in lock_rows(Memory, _Stored._fields, "uid", chunk)}
        counted, rows = {}, {}
        for uid, memory in stored.items():
            if uid in whole:
                continue
            if uid not in times and (uses := _as_plain_uses(memory, reads[uid])):
                counted[uid] = uses
            elif row := _folded_since(memory, min(times[uid] + [r["at"] for r in reads[uid]])):
                rows[uid] = row
        update_rows(Memory, list(counted.values()))
        rest = [uid for uid in chunk if uid not in counted and uid not in rows]
        for uid, events in load_events(rest).items():
            if history := fold(events.rows):
                baseline = next_baseline(None, uid, history, events)
                shortcuts = {"sightings": sightings_in(history), "baseline": baseline}
                rows[uid] = _row(history, events) | shortcuts
        if gone := [stored[uid].id for uid in rest if uid in stored and uid not in rows]:
            Memory.objects.filter(pk__in=gone).delete()
        _save(project_id, rows, stored)


def _save(project_id: int, rows: dict[UUID, Row], locked: Mapping[UUID, _Stored]) -> None:
    whole: list[Row] = [
        row | {"project_id": project_id, "uid": uid, "unchecked": _check(row, locked.get(uid))}
        for uid, row in rows.items()
    ]
    successors = successors_of({row["store_id"] for row in whole})
    for row in whole if successors else ():
        row["store_id"] = successors.get(row["store_id"], row["store_id"])
    insert_rows(Memory, [row for row in whole if row["uid"] in locked], replace_on="uid")
    # A row that is not there cannot be locked. Whoever made it meanwhile had other events.
    new = [row for row in whole if row["uid"] not in locked]
    if insert_new_rows(Memory, new) < len(new):
        refold(project_id, [uid for uid in rows if uid not in locked])


def _check(row: Row, before: _Stored | None) -> int | None:
    """The quality checks look at each text that an agent can recall, once."""
    if not (row["state"] == State.ACTIVE and row["layer"] == Layer.LONG_TERM and row["content"]):
        return None
    checked = ("content", "state", "subject_id", "support")
    is_same = before and all(row[column] == getattr(before, column) for column in checked)
    return before.unchecked if before and is_same else Check.SUPPORT.value


def _as_plain_uses(memory: _Stored, reads: list[Mapping[str, Any]]) -> Row | None:
    """The new counts, if these reads tell nothing else: neither a text nor an owner."""
    since = max(memory.evidence_at, time_of(memory.baseline)) if memory.baseline else None
    # A text that came back begins its version at its last read.
    has_come_back = memory.sightings is None or memory.sightings.count(mark_of(memory.content)) > 1
    if memory.state != State.ACTIVE or has_come_back or not memory.content:
        return None
    for read in reads:
        names_better = not memory.subject_id or memory.subject_inferred > read["subject_inferred"]
        if (
            read["content"] not in (memory.content, None)
            or read["at"] <= (since or memory.evidence_at)
            or (read["subject_id"] and read["scope"] == memory.scope and names_better)
            or read["record_id"] > memory.record_id
            or (read["address"] and not memory.address)
        ):
            return None
    last = max(filter(None, (memory.last_used_at, *(read["at"] for read in reads))))
    return {"id": memory.id, "use_count": memory.use_count + len(reads), "last_used_at": last}


def _folded_since(memory: _Stored, earliest_change: datetime) -> Row | None:
    baseline = memory.baseline
    if not baseline or earliest_change < time_of(baseline):
        return None
    if not (folded := fold_from(baseline, memory.uid, memory.sightings or [])):
        return None
    history, events = folded
    row = _row(history, events)
    # If the current version does not say where or whose the record is, older events do.
    is_named = any(event.subject_id for event in history.landed[-1].facts)
    placing = ("store_id", "address", "record_id", "scope")
    if any(row[column] != getattr(memory, column) for column in placing) or (
        not is_named and (memory.subject_id or row["subject_id"])
    ):
        return None
    return row | {
        "first_seen_at": memory.first_seen_at,
        "created_at": memory.created_at,
        "version_count": row["version_count"] + baseline["earlier_versions"],
        "sightings": memory.sightings,
        "baseline": next_baseline(baseline, memory.uid, history, events),
    }


def set_sources(project_id: int, sources: Mapping[Event, Source | None]) -> None:
    """Note where writes came from. A source changes nothing else, so most need no new fold."""
    lock_rows(Memory, ["id"], "uid", sorted({w.memory_id for w in sources if w.memory_id}))
    update_rows(Event, [{"id": write.pk, "source": source} for write, source in sources.items()])
    rows = [
        {
            "uid": write.memory_id,
            "version_at": write.at,
            "content": write.content,
            **_source_columns(source),
        }
        for write, source in sources.items()
        if not (write.write_id or write.patch)
    ]
    update_rows(Memory, rows, by=("uid", "version_at", "content"))
    doubted = {w.memory_id for w, s in sources.items() if _is_doubted(s) or _is_doubted(w.source)}
    # The checks may have run before the source was known.
    for uids in chunks(filter(None, doubted)):
        active = Memory.objects.filter(uid__in=uids, state=State.ACTIVE, layer=Layer.LONG_TERM)
        active.update(unchecked=Check.SUPPORT)
    fold_in(project_id, changed=[(w.memory_id, w.at) for w in sources if w.write_id or w.patch])


def _is_doubted(source: Source | None) -> bool:
    each = [source, *source.get("parts", {}).values()] if source else []
    return any(told.get("support") in UNSUPPORTED for told in each)


def _source_columns(source: Source | None) -> dict[str, Any]:
    return {
        "source_type": source["type"] if source else str(SourceType.UNKNOWN),
        "source_inferred": bool(source and source["inferred"]),
        "outsiders": source.get("outsiders") if source else None,
        "support": source.get("support") if source else None,
    }


def _row(history: History, events: MemoryEvents) -> dict[str, Any]:
    current = history.current
    told = current.facts if current else [history.evidence]
    written = current.restores.facts if current and current.restores else told
    content = (current.content if current else None) or ""
    declared_kind = next((fact.kind for fact in told if fact.kind), "")
    first = history.versions[0] if history.versions else None
    facts = [fact for fact in events.rows if fact.op != Op.NOTE]
    naming = _naming_subject(told, facts)
    expiry = current.expiry if current else None
    placed = next((fact for fact in (*told, *facts) if fact.address), told[0])
    return {
        "store_id": placed.store_id,
        "address": placed.address,
        "record_id": max(fact.record_id for fact in facts),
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
        **_source_columns(current.source if current else None),
        "release": next((f.release for f in written if f.release and f.op != Op.READ), None),
        "first_seen_at": min(fact.at for fact in facts),
        "created_at": first.facts[0].at if first and first.fate != VersionStatus.SIGHTED else None,
        "version_at": current.decisive.at if current else None,
        "written_at": history.written_at,
        "expires_at": expiry.expires_at if expiry else None,
        "expiry_reviewed": bool(expiry and expiry.op in (Op.APPROVE, Op.NOTE)),
        "last_used_at": events.last_used_at,
        "use_count": events.use_count,
        "version_count": len(history.landed or history.versions),
    }


def _naming_subject(current: list[EventRow], facts: list[EventRow]) -> EventRow | None:
    """The current version's write, if it names a subject; failing that, the earliest that does."""
    named = [fact for fact in current if fact.subject_id and fact.op != Op.READ]
    if not named:
        named = [fact for fact in facts if fact.subject_id and fact.scope == current[0].scope]
        named.sort(key=lambda fact: (fact.op == Op.READ, fact.subject_inferred, fact.at))
    return named[0] if named else None

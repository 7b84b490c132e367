"""Finds the sources of the versions that spans show."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from operator import itemgetter
from typing import Any
from uuid import UUID

from memoryadmin.database.bulk import chunks, select_rows, sql_time, update_rows
from memoryadmin.ledger.baselines import mark_of
from memoryadmin.ledger.event_rows import histories
from memoryadmin.ledger.history import REMOVALS, VersionStatus
from memoryadmin.ledger.memory_rows import set_sources
from memoryadmin.ledger.models import Event, Memory, Trace
from memoryadmin.ledger.observations import EPOCH, Source
from memoryadmin.ledger.words import TOOK_EFFECT, Op, Outcome, SourceType, State
from memoryadmin.provenance import lineage
from memoryadmin.provenance.matcher import unknown_source
from memoryadmin.provenance.part_sources import find_document_source
from memoryadmin.provenance.runs import Said, Step, earlier_runs, said_in
from memoryadmin.provenance.sources import Known, SourceContext, find_source
from memoryadmin.traces.dialects.base import Message
from memoryadmin_sdk.parts import Change, changes_between, is_document

MAX_STALE = 50  # writes that a stale read may lag behind

_TOOK_EFFECT = tuple(map(str, TOOK_EFFECT))
_READ = ("trace_id", "id", "memory_id", "record_id", "content", "at")


@dataclass
class Sourced:
    """A write, or the read that showed a version whose write we never saw."""

    event: Event
    text: str
    source: Source
    looked_back_on: int | None = None
    changes: list[Change] | None = None  # if it is a document
    is_smuggled: bool = False  # they were in the document before this write, and never asked


def trace_sources(traces: list[Trace], steps: Mapping[int, list[Step]]) -> list[Sourced]:
    """Oldest first, so that a write inherits from one earlier in the same batch."""
    began = {trace.pk: trace.started_at for trace in traces}
    only_reads = f"AND op = '{Op.READ}' AND memory_id IS NOT NULL AND content IS NOT NULL"
    reads = select_rows(Event, _READ, "trace_id", began, only_reads)
    columns = ("uid", "outsiders", "content", "version_at", "written_at", "sightings")
    memories = {row[0]: row for row in select_rows(Memory, columns, "uid", {r[2] for r in reads})}
    outsiders = {uid: row[1] or () for uid, row in memories.items()}
    sightings = _sightings([read for read in reads if read[2] in memories], memories)
    recalls = defaultdict(list)
    for trace_pk, _, *read in reads:
        recalls[trace_pk].append(read)

    events = Event.objects.exclude(memory=None)
    versions = list(events.filter(trace__in=began, op=Op.WRITE).exclude(outcome=Outcome.FAILED))
    writing = {write.trace_id or 0 for write in versions}
    origins = {t.pk: _turns_read_by(t) for t in traces if t.pk in writing and t.origin}
    said = {pk: _said_in(steps[pk], origins.get(pk)) for pk in writing}
    versions += [read for pks in chunks(sightings) for read in events.filter(pk__in=pks)]

    found = []
    for event in sorted(versions, key=lambda event: (event.at, event.span_id, event.position)):
        if not (text := event.patch["new"] if event.patch else event.content):
            if event.write_id:  # the gate has its text
                found.append(Sourced(event, "", event.source or unknown_source()))
            continue
        item = Sourced(event, text, unknown_source())
        setting = SourceContext(earlier=partial(_look_back, item, began[event.trace_id or 0]))
        if event.op == Op.WRITE:
            setting.recalled = [
                Known(str(uid), record_id, content, outsiders.get(uid, ()))
                for uid, record_id, content, at in recalls[event.trace_id]
                if at <= event.at
            ]
            _add_run(setting, event, said[event.trace_id or 0])
        base = None if event.patch or not is_document(text) else _text_before(event)
        if base is None or (changes := changes_between(base, text)) is None:
            item.source = find_source(text, setting)
        else:
            item.changes, others = _as_at_gate(event, changes)
            if base and others:
                source = find_document_source(others, base, "", SourceContext())
                found.append(Sourced(event, text, source, changes=others, is_smuggled=True))
            item.source = find_document_source(item.changes, base, str(event.memory_id), setting)
        runs = {message.id: run for run, message in origins.get(event.trace_id or 0, ())}
        for source in (item.source, *item.source.get("parts", {}).values()):
            if source.get("id") in runs:
                source["trace"] = runs[source["id"]]
        outsiders[event.memory_id] = item.source.get("outsiders", ())
        found.append(item)
    return found


def listed_source(listing: Event, base: str) -> Sourced:
    """For a text that the store itself has shown. `base` is what the ledger had before."""
    text = listing.content or ""
    if (changes := changes_between(base, text)) is None:
        return Sourced(listing, text, unknown_source())
    source = find_document_source(changes, base, str(listing.memory_id), SourceContext())
    return Sourced(listing, text, source, changes=changes)


def _turns_read_by(work: Trace) -> list[tuple[str, Message]]:
    return said_in(work.project.traces.filter(otel_id__in=work.origin["runs"]))


def _said_in(steps: list[Step], turns: list[tuple[str, Message]] | None) -> list[Said]:
    """An extractor's prompt has a whole conversation, tools included, as one user's message."""
    if turns:
        return [Said(EPOCH, message) for _, message in turns]
    own = [step for step in steps if not step.is_background]
    has_turns = any(step.is_models and step.inputs for step in own)
    return [said for step in (own if has_turns else steps) for said in step.said()]


def _sightings(reads: list[tuple[Any, ...]], memories: dict[UUID, tuple[Any, ...]]) -> list[int]:
    """The reads that first showed a version. Only an earlier version needs the history."""
    sighted = {(uid, row[2], row[3]) for uid, row in memories.items() if row[4] is None}
    changed = {
        uid
        for _, _, uid, _, content, _ in reads
        if content != (row := memories[uid])[2] and (row[5] is None or mark_of(content) in row[5])
    }
    for uid, history in histories(changed).items():
        sighted |= {
            (uid, v.content, v.decisive.at)
            for v in history.landed
            if v.fate == VersionStatus.SIGHTED
        }
    return [pk for _, pk, uid, _, content, at in reads if (uid, content, at) in sighted]


def _text_before(event: Event) -> str:
    """The document as the last write, read or inventory before this event showed it."""
    uids: list[Any] = [event.memory_id] if event.memory_id else []
    shown, columns = [], ("at", "op", "content", "write_id")
    for op in (Op.WRITE, Op.READ, Op.LIST, *REMOVALS):  # apart, since the index has each in order
        latest = f"AND op = '{op}' AND at < {sql_time(event.at)} AND outcome IN {_TOOK_EFFECT}"
        shown += select_rows(
            Event, columns, "memory_id", uids, f"{latest} ORDER BY at DESC LIMIT 1"
        )
    shown.sort(key=itemgetter(0), reverse=True)
    if shown and shown[0][1] == Op.READ and _adds_nothing(event, shown):
        del shown[0]
    if not shown or shown[0][1] in REMOVALS:
        return ""
    *_, content, write_id = shown[0]
    if content is None and write_id:  # the gate or a reviewer has its text
        told = Event.objects.filter(memory__in=uids, write_id=write_id).exclude(content=None)
        content = told.order_by("at").values_list("content", flat=True).last()
    elif content is None and (history := histories(uids, until=_just_before(event))):
        [found] = history.values()
        content = found.current.content if found.current and found.state == State.ACTIVE else ""
    return content or ""


def _adds_nothing(event: Event, shown: list[tuple[Any, ...]]) -> bool:
    """As in the fold, a read of a written or replaced text is stale or early, and no version."""
    (_, _, read, _), *earlier = shown
    if read is None or (earlier and earlier[0][2] == read):
        return False
    events = Event.objects.filter(memory__in=[event.memory_id]).order_by("-at")
    others = [events.filter(op=Op.WRITE, at__lte=event.at)]
    others += [events.filter(op=Op.READ, at__lt=at) for at, op, *_ in earlier if op == Op.WRITE]
    same = Event.objects.filter(outcome__in=TOOK_EFFECT, content=read)
    return any(same.filter(pk__in=some.values("pk")[:MAX_STALE]).exists() for some in others)


def _just_before(event: Event) -> datetime:
    return event.at - event.at.resolution


def _as_at_gate(event: Event, changes: list[Change]) -> tuple[list[Change], list[Change]]:
    """Those that the gate saw the write make, and what was added by other means before it."""
    asked = f"AND write_id > '' AND op = '{Op.PROPOSE}'"
    for uid, source in select_rows(
        Event, ("memory_id", "source"), "write_id", [event.write_id], asked
    ):
        if uid == event.memory_id and source and "parts" in source:
            own = [change for change in changes if change.key in source["parts"]]
            return own, [c for c in changes if c.key not in source["parts"] and c.new is not None]
    return changes, []


def _look_back(item: Sourced, before: datetime) -> list[tuple[str, Message]]:
    item.looked_back_on = item.event.subject_id or item.event.user_id
    return earlier_runs(item.looked_back_on, before)


def _add_run(setting: SourceContext, write: Event, said: list[Said]) -> None:
    setting.messages = [message for at, message in said if at <= write.at]
    stated = write.source
    if stated and not stated["inferred"] and stated["type"] != SourceType.UNKNOWN:
        setting.declared = stated
        if record_ids := stated.get("derived_from"):
            reach = lineage.within_reach(write.store_id, write.subject_id or write.user_id)
            recalled = [known for known in setting.recalled if known.record_id in record_ids]
            setting.parents = recalled + lineage.named(record_ids, reach)


def save_sources(project_id: int, found: list[Sourced]) -> None:
    found = [item for item in found if not item.is_smuggled]
    # A read keeps even an unknown source, which marks it as the sighting of its version.
    sources = {
        i.event: i.source if i.event.op == Op.READ else worth_keeping(i.source) for i in found
    }
    changed = {event: source for event, source in sources.items() if source != event.source}
    looked = [item for item in found if item.looked_back_on]
    update_rows(
        Trace, [{"id": i.event.trace_id, "looks_back_on": i.looked_back_on} for i in looked]
    )
    lineage.link(changed)
    set_sources(project_id, changed)


def worth_keeping(source: Source) -> Source | None:
    says_nothing = source == unknown_source()
    return None if says_nothing else source

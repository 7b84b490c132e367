"""Finds the sources of the versions that spans show."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from uuid import UUID

from memoryadmin.database.bulk import chunks, select_rows
from memoryadmin.ledger.folding import set_sources
from memoryadmin.ledger.models import Event, Memory, Trace
from memoryadmin.ledger.observations import Source
from memoryadmin.ledger.words import Op, Outcome, SourceType
from memoryadmin.provenance import lineage
from memoryadmin.provenance.runs import Said, earlier_runs, timelines
from memoryadmin.provenance.sources import Known, Setting, find_source

_READ = ("trace_id", "id", "memory_id", "record_id", "content", "at")


@dataclass
class Sourced:
    """A write, or the read that showed a version whose write we never saw."""

    event: Event
    text: str
    source: Source


def trace_sources(traces: list[Trace]) -> list[Sourced]:
    """Oldest first, so that a write inherits from one earlier in the same batch."""
    began = {trace.pk: trace.started_at for trace in traces}
    only_reads = f"AND op = '{Op.READ}' AND memory_id IS NOT NULL AND content IS NOT NULL"
    reads = select_rows(Event, _READ, "trace_id", began, only_reads)
    columns = ("uid", "outsiders", "version_at", "written_at")
    memories = {row[0]: row for row in select_rows(Memory, columns, "uid", {r[2] for r in reads})}
    outsiders = {uid: row[1] or () for uid, row in memories.items()}
    sightings = [r[1] for r in reads if r[2] in memories and memories[r[2]][2:] == (r[5], None)]
    recalls = defaultdict(list)
    for trace_pk, _, *read in reads:
        recalls[trace_pk].append(read)

    events = Event.objects.exclude(memory=None)
    versions = list(events.filter(trace__in=began, op=Op.WRITE).exclude(outcome=Outcome.FAILED))
    said = timelines({write.trace_id for write in versions})
    versions += [read for pks in chunks(sightings) for read in events.filter(pk__in=pks)]

    found = []
    for event in sorted(versions, key=lambda event: (event.at, event.span_id, event.position)):
        if not (text := event.patch["new"] if event.patch else event.content):
            continue
        person = event.subject_id or event.user_id
        setting = Setting(earlier=partial(earlier_runs, person, began[event.trace_id or 0]))
        if event.op == Op.WRITE:
            setting.recalled = [
                Known(str(uid), record_id, content, outsiders.get(uid, ()))
                for uid, record_id, content, at in recalls[event.trace_id]
                if at <= event.at
            ]
            _add_run(setting, event, said[event.trace_id])
        source = find_source(text, setting)
        outsiders[event.memory_id] = source.get("outsiders", ())
        found.append(Sourced(event, text, source))
    return found


def _add_run(setting: Setting, write: Event, said: list[Said]) -> None:
    setting.messages = [message for at, message in said if at <= write.at]
    stated = write.source
    if stated and not stated["inferred"] and stated["type"] != SourceType.UNKNOWN:
        setting.declared = stated
        if record_ids := stated.get("derived_from"):
            reach = lineage.within_reach(write.store_id, write.subject_id or write.user_id)
            recalled = [known for known in setting.recalled if known.record_id in record_ids]
            setting.parents = recalled + lineage.named(record_ids, reach)


def save_sources(project_id: int, found: Iterable[Sourced]) -> None:
    """Call inside `writing`."""
    sources = {item.event: worth_keeping(item.source) for item in found}
    changed = {event: source for event, source in sources.items() if source != event.source}
    lineage.link(changed)
    set_sources(project_id, changed)


def worth_keeping(source: Source) -> Source | None:
    says_nothing = source == {"type": SourceType.UNKNOWN, "inferred": False}
    return None if says_nothing else source


def traces_to_revisit(traces: list[Trace]) -> set[int]:
    """Later runs that hold a version of unknown source, which these may account for."""
    ends: dict[int, list[Trace]] = defaultdict(list)
    for trace in traces:
        if trace.user_id:
            ends[trace.user_id].append(trace)
    unknown = f"AND source_type = '{SourceType.UNKNOWN}' AND version_at IS NOT NULL"
    rows = select_rows(Memory, ("uid", "subject_id", "version_at"), "subject_id", ends, unknown)
    later: dict[UUID, object] = {
        uid: at for uid, user, at in rows if any(trace.ended_at < at for trace in ends[user])
    }
    events = select_rows(Event, ("memory_id", "at", "trace_id"), "memory_id", later)
    return {pk for uid, at, pk in events if pk and at == later[uid]} - {t.pk for t in traces}

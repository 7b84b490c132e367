"""What is known about some newly analysed traces, loaded once for all that look at them."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache, cached_property
from typing import NamedTuple
from uuid import UUID

from django.db.models.functions import Coalesce

from memoryadmin.accounts.models import Project
from memoryadmin.database.bulk import select_rows, sql_time
from memoryadmin.decisions.extraction import ToolDecision, decisions_in
from memoryadmin.ledger.event_rows import NOT_A_READ
from memoryadmin.ledger.history import REMOVALS, EventRow
from memoryadmin.ledger.models import Checkpoint, Event, Memory, Subject, Trace
from memoryadmin.ledger.outline import Part, outline
from memoryadmin.ledger.words import RESUMES, TOOK_EFFECT, Layer, Op, Outcome, Role, Scope, State
from memoryadmin.provenance.runs import Step
from memoryadmin_sdk.ids import same_id
from memoryadmin_sdk.parts import is_document

MAX_COMPARED = 500  # of a person's latest memories, and of the global ones
MAX_VERSIONS = 50
MAX_ADDED = 300  # of the parts that one write adds


class Neighbour(NamedTuple):
    """An active memory. Most are only glanced at, so it has what is quick to load."""

    id: int
    store_id: int
    content: str
    use_count: int


@dataclass
class Batch:
    project: Project
    traces: dict[int, Trace]
    steps: Mapping[int, list[Step]]

    @cached_property
    def events(self) -> list[EventRow]:
        """Oldest first."""
        own = f"AND NOT echo AND outcome != '{Outcome.FAILED}' AND layer = '{Layer.LONG_TERM}'"
        rows = select_rows(Event, EventRow._fields, "trace_id", self.traces, own)
        return sorted(map(EventRow._make, rows), key=lambda event: (event.at, event.span_id))

    @cached_property
    def reads(self) -> list[EventRow]:
        return [event for event in self.events if event.op == Op.READ and event.memory_id]

    @cached_property
    def writes(self) -> list[EventRow]:
        """Those that the spans say reached a store."""
        return [e for e in self.events if (e.op, e.outcome) == (Op.WRITE, Outcome.REPORTED)]

    @cached_property
    def reads_by_trace(self) -> dict[int, list[EventRow]]:
        found = defaultdict(list)
        for read in self.reads:
            found[read.trace_id].append(read)
        return found

    def before(self, event: EventRow) -> list[EventRow]:
        """The writes and removals that had taken effect on its memory, oldest first."""
        changes = self._changes[event.memory_id]
        end = bisect_left(changes, event.at, key=lambda change: change.at)
        return changes[max(0, end - MAX_VERSIONS) : end]

    def writes_before(self, event: EventRow) -> list[EventRow]:
        return [change for change in self.before(event) if change.op == Op.WRITE]

    @cached_property
    def decisions(self) -> dict[int, list[ToolDecision]]:
        with_events = {event.span_id for event in self.events}
        return {pk: decisions_in(self.steps[pk], with_events) for pk in self.traces}

    @cached_property
    def resumes(self) -> list[Checkpoint]:
        having = [
            pk for pk in self.traces if any(s.row.role == Role.CHECKPOINT for s in self.steps[pk])
        ]
        return list(Checkpoint.objects.filter(trace__in=having, operation__in=RESUMES))

    def memories_of(self, subject: int | None) -> list[Neighbour]:
        return self._own.get(subject, [])

    def beside(self, event: EventRow) -> list[Neighbour]:
        """What is recalled along with it. Of a tenant's or an agent's memories, we cannot tell."""
        if event.scope == Scope.USER:
            return self.memories_of(event.subject_id)
        shared = self.shared if event.scope == Scope.GLOBAL else []
        return [memory for memory in shared if memory.store_id == event.store_id]

    @cached_property
    def shared(self) -> list[Neighbour]:
        wide = Memory.objects.filter(subject=None, state=State.ACTIVE, scope=Scope.GLOBAL)
        latest = wide.filter(store__in=self.project.stores.all()).order_by("-pk")
        return list(map(Neighbour._make, latest.values_list(*Neighbour._fields)[:MAX_COMPARED]))

    def in_full(self, neighbours: Sequence[Neighbour]) -> list[Memory]:
        pks = [neighbour.id for neighbour in neighbours[:50]]
        return list(Memory.objects.filter(pk__in=pks).order_by("version_at", "pk")) if pks else []

    @cached_property
    def outline(self) -> Callable[[str], list[Part]]:
        return cache(outline)

    def is_edit(self, write: EventRow) -> bool:
        """Whether it changes a document that was there already."""
        return bool(write.patch or (is_document(write.content or "") and self.text_before(write)))

    def added_by(self, write: EventRow) -> list[Part]:
        """The parts that it brought and that its memory still has. A sentence is one part."""
        return self._added.get(write.id, [])

    def may_compare(self, write: EventRow, part: Part, memory: Neighbour, theirs: Part) -> bool:
        """Not with itself, nor across headings."""
        is_itself = memory.id == self._ids.get(write.memory_id) and theirs == part
        return not (part.is_apart_from(theirs) or is_itself or theirs.is_markup)

    def written_before(
        self, write: EventRow, part: Part, parts: Sequence[tuple[Neighbour, Part]]
    ) -> list[tuple[Memory, Part]]:
        """Of two parts that are written in this batch, only the later one reports the other."""
        memories = {memory.pk: memory for memory in self.in_full([m for m, _ in parts])}
        ours = self._order[self._ids[write.memory_id], part.number]
        return [
            (memories[memory.id], theirs)
            for memory, theirs in parts[:50]
            if memory.id in memories and self._order.get((memory.id, theirs.number), ours) <= ours
        ]

    def step_of(self, event: EventRow) -> Step | None:
        return next((s for s in self.steps[event.trace_id] if s.row.span_id == event.span_id), None)

    def text_before(self, event: EventRow) -> str:
        """The last text that we know its memory to have had."""
        for change in reversed(self.before(event)):
            if change.op in REMOVALS or (change.content and not change.patch):
                return "" if change.op in REMOVALS else change.content or ""
        return ""

    @cached_property
    def _ids(self) -> dict[UUID, int]:
        uids = {write.memory_id for write in self.writes}
        return dict(select_rows(Memory, ("uid", "id"), "uid", uids))

    @cached_property
    def _added(self) -> dict[int, list[Part]]:
        found = {}
        for write in self.writes:
            pk, text = self._ids.get(write.memory_id), write.content or ""
            now = next((m.content for m in self.beside(write) if m.id == pk), "")
            if not is_document(now):
                found[write.id] = self.outline(now) if now and now == text else []
                continue
            text = write.patch["new"] if write.patch else text
            old = write.patch.get("old", "") if write.patch else self.text_before(write)
            had, has = (Counter(p.identity for p in self.outline(each)) for each in (old, text))
            new, seen, added = has - had, Counter[object](), []
            for part in self.outline(now):
                seen[part.identity] += 1
                # Of equal lines, the last are the new ones.
                if part.identity in new and seen[part.identity] > had[part.identity]:
                    added.append(part)
            found[write.id] = [part for part in added if not part.is_markup][-MAX_ADDED:]
        return found

    @cached_property
    def _order(self) -> dict[tuple[int, int], tuple[datetime, int]]:
        """When each added part was written, by its memory and its number there."""
        return {
            (self._ids[write.memory_id], part.number): (write.at, part.number)
            for write in self.writes
            for part in self.added_by(write)
        }

    @cached_property
    def _own(self) -> dict[int | None, list[Neighbour]]:
        people = {e.subject_id for e in self.events} | {t.user_id for t in self.traces.values()}
        active, found = f"AND state = '{State.ACTIVE}'", defaultdict(list)
        columns = ("subject_id", *Neighbour._fields)
        for subject, *row in select_rows(Memory, columns, "subject_id", people - {None}, active):
            found[subject].append(Neighbour(*row))
        return {subject: sorted(theirs)[-MAX_COMPARED:] for subject, theirs in found.items()}

    @cached_property
    def _changes(self) -> dict[UUID, list[EventRow]]:
        uids = {event.memory_id for event in self.events if event.memory_id}
        long = select_rows(Memory, ["uid"], "uid", uids, "AND baseline IS NOT NULL")
        effective = f"AND {NOT_A_READ} AND outcome IN {tuple(map(str, TOOK_EFFECT))} "
        rows = select_rows(Event, EventRow._fields, "memory_id", uids.difference(*long), effective)
        for (uid,) in long:
            first, *_, last = [event.at for event in self.events if event.memory_id == uid] * 2
            windows = [f"AND at BETWEEN {sql_time(first)} AND {sql_time(last)}"]
            before = f"AND at < {sql_time(first)} ORDER BY at DESC LIMIT {MAX_VERSIONS}"
            windows += [f"AND op = '{op}' {before}" for op in (Op.WRITE, Op.LIST, *REMOVALS)]
            for window in windows:
                rows += select_rows(Event, EventRow._fields, "memory_id", [uid], effective + window)
        found = defaultdict(list)
        for change in sorted(map(EventRow._make, rows), key=lambda change: change.at):
            found[change.memory_id].append(change)
        return found


def are_different_people(one: int | None, other: int | None) -> bool:
    """Both are known, and they are neither aliases nor one id with and without its tenant."""
    if not one or not other or one == other:
        return False
    rows = Subject.objects.filter(pk__in=(one, other)).annotate(head=Coalesce("alias_of", "pk"))
    if len(pair := list(rows)) < 2 or pair[0].head == pair[1].head:
        return False
    tenants = {each.tenant for each in pair} - {""}
    return not same_id(pair[0].external_id, pair[1].external_id) or len(tenants) == 2

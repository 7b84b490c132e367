"""A memory whose text is in a prompt was used, even if no span shows it being retrieved."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Any
from uuid import UUID

from memoryadmin.database.bulk import chunks, insert_rows, lock_rows, select_rows
from memoryadmin.database.locks import pipeline_lock
from memoryadmin.database.search import having_any
from memoryadmin.decisions.batch import MAX_COMPARED, Batch, Neighbour, are_different_people
from memoryadmin.decisions.quotations import carriers, flat, is_quoted
from memoryadmin.ledger.history import EventRow
from memoryadmin.ledger.memory_rows import fold_in
from memoryadmin.ledger.models import Event, Memory, Trace
from memoryadmin.ledger.observations import moment
from memoryadmin.ledger.words import TOOK_EFFECT, Op, Outcome, Scope, SourceType, State
from memoryadmin.provenance.context import OUTSIDE, candidates
from memoryadmin.provenance.runs import Step, steps_by_trace
from memoryadmin.traces.dialects.base import Message
from memoryadmin_sdk.parts import spelt

MIN_WORDS, MAX_WORDS = 4, 60  # of a text that shows, by itself, whose memory it is
MAX_LOOKUPS, AT_ONCE = 600, 30  # of a prompt's lines, among other people's memories
MAX_MATCHES, MAX_LINES = 200, 200  # of a lookup; of a document

_SEGMENT_END = re.compile(r"""\n|\\n|["'] ?[,:\]}]|[<>|]|; """)
_LEAD = re.compile(r"""^[\W\d]*(?:\[[^\]]{0,40}\]\W*)?""")  # a bullet, a number or a date


def note_prompt_uses(batch: Batch) -> bool:
    """Returns whether the traces' events have changed."""
    shown = {(r.trace_id, r.memory_id) for r in batch.reads if r.outcome != Outcome.INFERRED}
    inferred = [read for read in batch.reads if read.outcome == Outcome.INFERRED]
    # An earlier inference stands, though its memory may have changed since.
    real = _existing({read.memory_id for read in inferred})
    needless = [
        read
        for read in inferred
        if (read.trace_id, read.memory_id) in shown
        or read.memory_id not in real
        or _was_the_readers_own(read, batch.traces[read.trace_id])
    ]
    known, finder = {(read.trace_id, read.memory_id) for read in batch.reads}, _Finder(batch)
    rows = [
        _row(trace, step, memory)
        for trace in batch.traces.values()
        for step, memory in finder.quoted_in(trace)
        if (trace.pk, memory.uid) not in known
    ]
    if not (rows or needless):
        return False
    with pipeline_lock(batch.project.pk, gives_way=True):
        revisions = set(lock_rows(Trace, ("id", "revision"), "id", batch.traces))
        there = _existing({row["memory_id"] for row in rows})
        rows = [
            row
            for row in rows
            if (row["trace_id"], batch.traces[row["trace_id"]].revision) in revisions
            and row["memory_id"] in there
        ]
        Event.objects.filter(pk__in=[read.id for read in needless]).delete()
        insert_rows(Event, rows)
        fold_in(batch.project.pk, rows, whole={read.memory_id for read in needless})
    return True


def _existing(uids: set[UUID]) -> set[UUID]:
    """A write that proves to be another span's echo takes its memory with it."""
    return {uid for (uid,) in select_rows(Memory, ["uid"], "uid", uids)}


def _was_the_readers_own(read: EventRow, trace: Trace) -> bool:
    """A late write shows that what looked like another's memory was not."""
    is_anothers = read.scope == Scope.USER and are_different_people(read.subject_id, trace.user_id)
    lines = filter(str.strip, (read.content or "").splitlines())
    return is_anothers and _had_already(trace.user_id, list(lines), read.at)


def _had_already(user: int | None, lines: list[str], at: datetime) -> bool:
    """Whether the user had all these lines, even in a version that has gone since."""
    own = Event.objects.filter(subject=user or 0, outcome__in=TOOK_EFFECT, at__lt=at)
    texts = own.exclude(content=None).order_by("-at").values_list("content", flat=True)
    # Apart, so that many reads crowd out no write.
    kinds = (texts.filter(op__in=ops)[:MAX_COMPARED] for ops in ((Op.WRITE, Op.LIST), (Op.READ,)))
    had = "\n".join(text for each in kinds for text in each if text)
    return all(_has_part(had, line) for line in lines)


def _is_saved_after(memory: Memory, step: Step) -> bool:
    """An agent may save what leaked into its prompt, and that excuses nothing."""
    return bool(memory.written_at and memory.written_at > moment(step.row.start_ns))


def _row(trace: Trace, step: Step, memory: Memory) -> dict[str, Any]:
    same = ("store_id", "address", "record_id", "content", "layer", "scope", "subject_id")
    blank = ("kind", "write_id", "call_id", "named_subject", "subject_guess")
    return {
        **{column: getattr(memory, column) for column in (*same, "subject_inferred", "project_id")},
        **dict.fromkeys(blank, ""),
        "op": str(Op.READ),
        "outcome": str(Outcome.INFERRED),
        "memory_id": memory.uid,
        "trace_id": trace.pk,
        "span_id": step.row.span_id,
        "service": step.row.service,
        "at": moment(step.row.start_ns),
        "user_id": trace.user_id,
        "position": 0,
        "echo": False,
        "shows_nothing": False,
    }


def _carried_by(step: Step) -> list[Message]:
    """An earlier turn's search result is history. That turn has the use."""
    if not step.is_models or step.is_background:
        return []
    types = [message.type for message in step.inputs]
    turn = max((at for at, type in enumerate(types) if type == SourceType.USER_MESSAGE), default=0)
    earlier = [m for m in step.inputs[:turn] if m.type != SourceType.TOOL_RESULT]
    return carriers([*earlier, *step.inputs[turn:]])


def _results_from_before(steps: list[Step]) -> set[str]:
    """A resumed run begins with results that its first part has fetched, and has the uses of."""
    called = {step.call.name for step in steps if step.call}
    given = next((step.inputs for step in steps if step.is_models and step.inputs), [])
    return {m.text for m in given if m.type == SourceType.TOOL_RESULT and m.name not in called}


class _Finder:
    def __init__(self, batch: Batch) -> None:
        self._batch, self._matches = batch, dict[str, list[int]]()
        self._replaced = defaultdict[int | None, list[tuple[EventRow, datetime]]](list)
        for write in batch.writes:
            for old in batch.before(write)[-1:] if write.subject_id else ():
                self._replaced[write.subject_id].append((old, write.at))

    def quoted_in(self, trace: Trace) -> Iterator[tuple[Step, Memory]]:
        """Each memory once, with the first model call that had it."""
        batch, seen = self._batch, set[UUID]()
        texts = _results_from_before(batch.steps[trace.pk])
        reads = batch.reads_by_trace.get(trace.pk, ())
        retrieved = {read.content for read in reads if read.outcome != Outcome.INFERRED}
        within_reach = (*batch.memories_of(trace.user_id), *batch.shared)
        for step in batch.steps[trace.pk]:
            carried = _carried_by(step)
            if not (new := [message for message in carried if message.text not in texts]):
                continue
            texts.update(message.text for message in new)
            prompt = flat(" ".join(message.text for message in new))
            own = [m for m in within_reach if self._is_in(m.content, prompt)]
            unretrieved = [m.id for m in own if m.content not in retrieved]
            memories = Memory.objects.in_bulk(unretrieved).values()
            # What a tool says to one person it may say to all.
            outside = {m.text for m in candidates(new) if m.type in OUTSIDE}
            placed = [message.text for message in new if message.text not in outside]
            there = (m.content for m in memories if not _is_saved_after(m, step))
            accounted = [*there, *filter(None, retrieved)]
            replaced = self._replaced_since(trace, prompt, retrieved)
            for memory in (*replaced, *memories, *self._of_others(trace, step, placed, accounted)):
                is_older = memory.version_at and memory.version_at < trace.started_at
                if is_older and memory.uid not in seen:
                    seen.add(memory.uid)
                    yield step, memory

    def _replaced_since(self, trace: Trace, prompt: str, retrieved: set[Any]) -> Iterator[Memory]:
        """As they were when the run began. A run often updates a memory that its prompt has."""
        for old, until in self._replaced.get(trace.user_id, ()):
            was_current = old.at < trace.started_at <= until and old.content not in retrieved
            if was_current and self._is_in(old.content or "", prompt):
                for memory in Memory.objects.filter(uid=old.memory_id):
                    memory.content, memory.version_at = old.content or "", old.at
                    yield memory

    def _is_in(self, content: str, prompt: str) -> bool:
        """A template may show only some of a document's parts."""
        if is_quoted(content, prompt):
            return True
        parts = [part for part in self._batch.outline(content)[:MAX_LINES] if part.form]
        values = [text for part in parts if not part.is_markup and (text := spelt(part.value))]
        shown = [value for value in values if flat(value) in prompt]
        return 2 * len(shown) > len(values) and sum(map(len, shown)) >= 20

    def _of_others(
        self, trace: Trace, step: Step, texts: list[str], accounted: list[str]
    ) -> Iterator[Memory]:
        """Only a text that one person alone has, and that the application did not write itself."""
        if trace.serves_several:
            return
        said = [m.text for m in step.inputs if m.type == SourceType.USER_MESSAGE]
        explained = flat(" ".join([*accounted, *(text for text in said if text not in texts)]))
        segments = (_LEAD.sub("", s).strip(" .\"'") for t in texts for s in _SEGMENT_END.split(t))
        telling = (s for s in dict.fromkeys(segments) if MIN_WORDS <= len(s.split()) <= MAX_WORDS)
        unexplained = [segment for segment in telling if flat(segment) not in explained]
        new = [segment for segment in unexplained if segment not in self._matches][:MAX_LOOKUPS]
        for some in chunks(new, AT_ONCE):
            self._look_up(some)
        for segment in (segment for segment in unexplained if self._matches.get(segment)):
            having = Memory.objects.filter(pk__in=self._matches[segment])
            reader = trace.user_id or 0
            memories = [m for m in having if m.subject_id != reader or not _is_saved_after(m, step)]
            if len({memory.subject_id for memory in memories}) == 1:
                yield from (m for m in memories[:1] if _is_only_theirs(m, segment, trace, step))

    def _look_up(self, segments: list[str]) -> None:
        """A list that was cut off cannot show that one person alone has the words."""
        pks = having_any("memory_search", segments, MAX_MATCHES)
        if len(pks) == MAX_MATCHES and (half := len(segments) // 2):
            self._look_up(segments[:half])
            self._look_up(segments[half:])
        else:
            found = self._active(pks) if 0 < len(pks) < MAX_MATCHES else []
            self._matches |= {s: [m.id for m in found if _has_part(m.content, s)] for s in segments}

    def _active(self, pks: list[int]) -> list[Neighbour]:
        ours = f"AND project_id = {self._batch.project.pk:d} AND state = '{State.ACTIVE}'"
        return [Neighbour(*row) for row in select_rows(Memory, Neighbour._fields, "id", pks, ours)]


def _has_part(content: str, segment: str) -> bool:
    """The segment has a whole memory, or a whole line of one."""
    lines = (_LEAD.sub("", line) for line in content.splitlines())
    return any(len(line.split()) >= MIN_WORDS and is_quoted(line, flat(segment)) for line in lines)


def _is_only_theirs(memory: Memory, segment: str, trace: Trace, prompting: Step) -> bool:
    if memory.scope != Scope.USER or not memory.subject_id or memory.source_type in OUTSIDE:
        return False
    if trace.user_id and not are_different_people(memory.subject_id, trace.user_id):
        return True
    if _had_already(trace.user_id, [segment], moment(prompting.row.start_ns)):
        return False
    # A line that prompts had before the memory was written is the application's own.
    before = trace.project.traces.filter(service=trace.service, started_at__lt=memory.first_seen_at)
    earlier = steps_by_trace(list(before.order_by("-started_at").values_list("pk", flat=True)[:5]))
    steps = (step for each in earlier.values() for step in each if not step.is_background)
    return not any(flat(segment) in flat(m.text) for step in steps for m in carriers(step.inputs))

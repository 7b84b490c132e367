"""Everything that the ledger knows to be one person's."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from memoryadmin.accounts.models import Project
from memoryadmin.database.bulk import chunks
from memoryadmin.ledger import tombstones
from memoryadmin.ledger.aliases import with_aliases
from memoryadmin.ledger.ancestry import Family, Person
from memoryadmin.ledger.arrivals import OUTLINE
from memoryadmin.ledger.models import (
    USER_IS_NOT_SUBJECT,
    Checkpoint,
    Event,
    Memory,
    Span,
    Subject,
    Trace,
)
from memoryadmin.ledger.twins import unproven_twins
from memoryadmin.ledger.words import IN_STORE, TOOK_NO_EFFECT, Op, Outcome
from memoryadmin.privacy.unclaimed_records import UnclaimedRecord, unclaimed_records
from memoryadmin.stores.commands.models import Command

_WRITES = (Op.WRITE, Op.PROPOSE, Op.APPROVE)
_SHOW_NOTHING = (*TOOK_NO_EFFECT, Outcome.INFERRED)


@dataclass
class StoreFootprint:
    """What one store is known to hold."""

    records: set[tuple[str, str]] = field(default_factory=set)  # address and record id
    expected: dict[tuple[str, str], list[str]] = field(default_factory=dict)  # or it is left
    threads: set[str] = field(default_factory=set)
    writes: int = 0


@dataclass
class Footprint:
    project: Project
    person: Person
    subject: Subject | None
    traces: dict[int, Trace] = field(default_factory=dict)
    unnamed_runs: set[int] = field(default_factory=set)  # no user, and only this person's memories
    memories: set[UUID] = field(default_factory=set)
    texts: set[tuple[str, str]] = field(default_factory=set)  # address and content
    own_addresses: set[str] = field(default_factory=set)  # at which all records are theirs
    unclaimed: dict[UUID, UnclaimedRecord] = field(default_factory=dict)
    holdings: dict[int, StoreFootprint] = field(default_factory=lambda: defaultdict(StoreFootprint))

    @property
    def subject_id(self) -> int | None:
        return self.subject.pk if self.subject else None

    @cached_property
    def unproven_twins(self) -> set[int]:
        """Each still answers for the records that the store it was merged into never showed."""
        return unproven_twins(self.project)

    def digests(self) -> list[UUID]:
        threads = {thread for holding in self.holdings.values() for thread in holding.threads}
        threads |= {trace.thread for trace in self.own_traces() if trace.thread}
        whose = self.person.canonical
        return [
            tombstones.subject_digest(self.project, self.person),
            tombstones.id_digest(self.project, self.person.external_id),
            *(tombstones.trace_digest(self.project, t.otel_id) for t in self.traces.values()),
            *(tombstones.thread_digest(self.project, thread) for thread in threads),
            *(tombstones.content_digest(self.project, whose, text) for _, text in self.texts),
            *self.memories,
        ]

    def own_traces(self) -> list[Trace]:
        """Runs that served this person alone. The other traces only carry some of their data."""
        pk = self.subject.pk if self.subject else 0
        return [
            trace
            for trace in self.traces.values()
            if (trace.user_id == pk and not trace.serves_several) or trace.pk in self.unnamed_runs
        ]


def footprint_of(project: Project, person: Person, changed: Collection[UUID] = ()) -> Footprint:
    """`changed` are unclaimed records in which a store has found someone else's words."""
    subject = project.subjects.filter(**person._asdict()).first()
    footprint = Footprint(project, person, subject)
    trace_pks = _shared_traces(project, person)
    if subject:
        theirs = [row.pk for row in with_aliases([subject.pk])]
        footprint.unclaimed = {
            uid: replace(record, is_cowritten=record.is_cowritten or uid in changed)
            for uid, record in unclaimed_records(subject, theirs).items()
        }
        trace_pks.update(subject.traces.values_list("pk", flat=True))
        trace_pks.update(_add_memories(footprint, subject))
    for pks in chunks(trace_pks):
        footprint.traces |= Trace.objects.in_bulk(pks)
        others = Event.objects.filter(trace__in=pks).exclude(subject=None).exclude(subject=subject)
        unnamed = Trace.objects.filter(pk__in=pks, user=None).exclude(pk__in=others.values("trace"))
        # That a prompt had their words is too little to erase the run's thread from a store.
        events = Event.objects.filter(trace=OuterRef("pk"))
        quoting, more = (how(outcome=Outcome.INFERRED) for how in (events.filter, events.exclude))
        unnamed = unnamed.filter(~Exists(quoting) | Exists(more.exclude(subject=None)))
        footprint.unnamed_runs.update(unnamed.values_list("pk", flat=True))
    _add_threads(footprint, footprint.own_traces())
    if resumes := _unnamed_in_their_threads(footprint):
        footprint.traces |= resumes
        footprint.unnamed_runs.update(resumes)
    return footprint


def add_unnamed_runs(footprint: Footprint, runs: Collection[Trace]) -> None:
    """With their threads, unless a run there names a user."""
    footprint.traces |= {run.pk: run for run in runs}
    for some in chunks(runs):
        threads = footprint.project.traces.filter(thread__in={run.thread for run in some} - {""})
        named = set(threads.exclude(user=None).values_list("thread", flat=True))
        nobodys = [run for run in some if run.thread not in named]
        footprint.unnamed_runs.update(run.pk for run in nobodys)
        _add_threads(footprint, nobodys)


def _shows_whose(event: Event) -> bool:
    """That a record was read in someone's run is too little, where an executor can reach it."""
    return event.op in _WRITES or bool(event.named_subject) or not event.address


def _is_write(event: Event) -> bool:
    is_withheld = event.outcome in (Outcome.HELD, Outcome.BLOCKED)
    return event.op in (Op.WRITE, Op.PROPOSE) and not is_withheld


def plainly_theirs(subjects: Sequence[Subject]) -> QuerySet[Memory]:
    """Their memories, without those that could be someone else's. See `_shows_whose`."""
    shown = Q(op__in=_WRITES) | ~Q(named_subject="") | Q(address="")
    events = Event.objects.filter(shown, subject__in=subjects).values("memory")
    return Memory.objects.filter(uid__in=events, subject__in=subjects, subject_inferred=False)


def _unnamed_in_their_threads(footprint: Footprint) -> dict[int, Trace]:
    """A resume often names no user, and yet has the whole conversation in its prompt."""
    found: dict[int, Trace] = {}
    for threads in chunks({trace.thread for trace in footprint.own_traces()} - {""}):
        anyones = Event.objects.filter(trace=OuterRef("pk")).exclude(subject=None)
        runs = footprint.project.traces.filter(thread__in=threads)
        found |= {run.pk: run for run in runs.filter(~Exists(anyones)) if run.user_id is None}
    return found


def _add_memories(footprint: Footprint, subject: Subject) -> set[int]:
    """Returns the traces in which those memories appear."""
    theirs = Memory.objects.filter(subject=subject).values("uid")
    events = Event.objects.filter(Q(subject=subject) | Q(memory__in=theirs))
    in_their_runs = Event.objects.filter(USER_IS_NOT_SUBJECT, user=subject)
    traces = {pk or 0 for pk in in_their_runs.values_list("trace", flat=True)}
    shown = events.filter(~Q(span_id="") | Q(op=Op.LIST)).exclude(outcome__in=_SHOW_NOTHING)
    shown_in = set(shown.values_list("memory__uid", "store")) if footprint.unproven_twins else set()
    for event in events.select_related("memory"):
        record = footprint.unclaimed.get(event.memory_id) if event.memory_id else None
        if record and record.is_cowritten:
            if event.subject_id == subject.pk:
                traces.add(event.trace_id or 0)
                footprint.holdings[(event.memory or event).store_id].writes += _is_write(event)
            continue
        traces.add(event.trace_id or 0)
        # The gate has heard of a write before the span that makes it a memory arrives.
        owner = (event.memory or event).subject_id
        if event.memory_id is None or owner != subject.pk:
            continue
        footprint.memories.add(event.memory_id)
        if event.content and _shows_whose(event):
            footprint.texts.add((event.address, event.content))
        # A prompt's quotation says nothing of a store, and may outlast its mistaken memory.
        if event.outcome not in (Outcome.HELD, Outcome.BLOCKED, Outcome.INFERRED):
            # A span may have named no store for a record that a store has since located.
            holding = footprint.holdings[(event.memory or event).store_id]
            holding.writes += _is_write(event)
            if _shows_whose(event):
                holding.records.add((event.address, event.record_id))
            if record:
                holding.expected[event.address, event.record_id] = record.texts
            if event.named_subject:
                footprint.own_addresses.add(event.address)
            is_shown = event.memory and (event.memory_id, event.memory.store_id) in shown_in
            if event.memory and event.store_id in footprint.unproven_twins and not is_shown:
                footprint.holdings[event.store_id].writes += _is_write(event)
                footprint.holdings[event.store_id].records.add((event.address, event.record_id))

    # What they said for everyone and no store has, and what a reviewer then narrowed to them.
    shared = Memory.objects.filter(
        subject=None, uid__in=in_their_runs.exclude(op=Op.READ).values("memory")
    )
    footprint.memories.update(shared.exclude(state__in=IN_STORE).values_list("uid", flat=True))
    moves = Command.objects.filter(kind=Command.Kind.MOVE, moved_to__in=theirs)
    moved = Memory.objects.filter(uid__in=moves.values("cause__memory")).exclude(state__in=IN_STORE)
    footprint.memories.update(moved.values_list("uid", flat=True))
    return traces


def _shared_traces(project: Project, person: Person) -> set[int]:
    naming = Span.objects.filter(
        trace__in=project.traces.filter(serves_several=True), user=person.external_id
    )
    outlines = Span.objects.values_list(*OUTLINE, named=True)
    traces = set(naming.values_list("trace", flat=True))
    return {pk for pk in traces if person in Family(outlines.filter(trace=pk)).people()}


def _add_threads(footprint: Footprint, runs: list[Trace]) -> None:
    for pks in chunks(run.pk for run in runs):
        for checkpoint in Checkpoint.objects.filter(trace__in=pks).select_related("store"):
            store = checkpoint.store
            thread = checkpoint.thread or footprint.traces[checkpoint.trace_id].thread
            stores = {store.merged_into_id or store.pk}
            if store.pk in footprint.unproven_twins:
                shown = Checkpoint.objects.filter(store=store.merged_into_id, thread=thread)
                stores |= set() if thread and shown.exists() else {store.pk}
            for holding in (footprint.holdings[pk] for pk in stores):
                holding.writes += 1
                holding.threads |= {thread} - {""}

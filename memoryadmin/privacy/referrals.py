"""Finds the memories that are bound up with a person, and are not their own."""

import re
from collections.abc import Iterator
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from memoryadmin.database.bulk import chunks
from memoryadmin.database.search import matching
from memoryadmin.ledger.holds import Held, held_in
from memoryadmin.ledger.mentions import LETTER
from memoryadmin.ledger.models import USER_IS_NOT_SUBJECT, Derivation, Event, Memory, Span, Trace
from memoryadmin.ledger.words import IN_STORE, Op, Scope
from memoryadmin.privacy.footprint import Footprint, add_unnamed_runs
from memoryadmin.privacy.models import PrivacyRequest, Referral, TraceReferral
from memoryadmin.privacy.unnamed_traces import Sighting, is_searchable
from memoryadmin.stores.commands.repairs import delete_all

Why = Referral.Why


def refer(request: PrivacyRequest, footprints: list[Footprint]) -> None:
    """Call inside `write_lock`. What a writer declared to derive from theirs needs no decision."""
    theirs = {uid for footprint in footprints for uid in footprint.memories}
    erased = theirs | erased_with(request)
    seen = theirs | set(request.referrals.values_list("memory", flat=True))
    found = [*_derived(erased), *(pair for each in footprints for pair in _bound_up_with(each))]
    found = [*_cowritten(footprints), *found, *_from_unnamed_traces(request)]
    held = held_in(request.project_id)
    for memory, why in found:
        if memory.uid not in seen:
            seen.add(memory.uid)
            goes = why == Why.DECLARED and not held.covers(memory.store_id, memory.subject_id)
            request.referrals.create(memory=memory, why=why, erase=goes or None)
            if goes and memory.state in IN_STORE:
                delete_all([memory], Op.DELETE)


def refer_traces(request: PrivacyRequest, sightings: list[Sighting]) -> None:
    """Call inside `write_lock`. An id that is the person's alone needs no decision.

    It does in what may be someone else's conversation: a run with a thread, or with no root yet.
    """
    request.trace_referrals.exclude(trace__user=None).delete()
    known = set(request.trace_referrals.values_list("trace", flat=True))
    roots = Span.objects.filter(trace=OuterRef("pk"), parent_id="")
    for some in chunks(sighting for sighting in sightings if sighting.trace not in known):
        unnamed = Trace.objects.filter(pk__in=[trace for trace, _ in some], user=None)
        still = set(unnamed.values_list("pk", flat=True))
        jobs = unnamed.filter(Exists(roots), thread="", checkpoints=None)
        going = {(pk, TraceReferral.Why.ID) for pk in jobs.values_list("pk", flat=True)}
        TraceReferral.objects.bulk_create(
            TraceReferral(request=request, trace_id=pk, why=why, erase=(pk, why) in going or None)
            for pk, why in some
            if pk in still
        )


def add_decided(request: PrivacyRequest, footprints: list[Footprint], held: Held) -> None:
    """What goes with the person becomes part of their footprint."""
    for pks in chunks({pk for footprint in footprints for pk in footprint.traces}):
        request.trace_referrals.filter(trace__in=pks).delete()
    going = request.trace_referrals.filter(erase=True).select_related("trace")
    add_unnamed_runs(footprints[0], [referral.trace for referral in going])
    kept = {row.memory_id for row in under_hold(request.referrals.all(), held)}
    erased = erased_with(request) - kept
    for footprint in footprints:
        for uid, record in footprint.unclaimed.items():
            if record.is_cowritten and uid in erased:
                holding = footprint.holdings[record.store_id]
                holding.records.add((record.address, record.record_id))
                holding.writes += 1  # so that the store is ordered again


def under_hold(referrals: QuerySet[Referral], held: Held) -> QuerySet[Referral]:
    """Their memory is held, or someone who is held wrote in it.

    Erasing parts also changes the traces of those who only read it.
    """
    events = Event.objects.filter(memory=OuterRef("memory"))
    writes = events.filter(subject__in=held.subjects).exclude(op=Op.READ)
    uses = events.filter(Q(subject__in=held.subjects) | Q(user__in=held.subjects))
    is_by_the_held = Exists(writes) | (Q(only_parts=True) & Exists(uses))
    return referrals.filter(held.rows("memory__store", "memory__subject") | is_by_the_held)


def is_any_held(request: PrivacyRequest, held: Held) -> bool:
    """Of the memories and traces that are to go with the person."""
    stores = Q(trace__events__store__in=held.stores) | Q(trace__checkpoints__store__in=held.stores)
    memories = under_hold(request.referrals.filter(erase=True), held)
    return memories.exists() or request.trace_referrals.filter(stores, erase=True).exists()


def undecided_traces(request: PrivacyRequest) -> QuerySet[TraceReferral]:
    """Without those whose late root has shown whose run it was."""
    return request.trace_referrals.filter(erase=None, trace__user=None)


def undecided_in(request: PrivacyRequest) -> int:
    return request.referrals.filter(erase=None).count() + undecided_traces(request).count()


def erased_whole(request: PrivacyRequest) -> QuerySet[Referral]:
    return request.referrals.filter(erase=True, only_parts=False)


def erased_with(request: PrivacyRequest) -> set[UUID]:
    return {row.memory_id for row in erased_whole(request) if row.memory_id}


def _cowritten(footprints: list[Footprint]) -> Iterator[tuple[Memory, Why]]:
    uids = {uid for f in footprints for uid, record in f.unclaimed.items() if record.is_cowritten}
    for some in chunks(uids):
        yield from ((memory, Why.COWRITTEN) for memory in Memory.objects.filter(uid__in=some))


def _from_unnamed_traces(request: PrivacyRequest) -> Iterator[tuple[Memory, Why]]:
    going = request.trace_referrals.filter(erase=True).values("trace")
    events = Event.objects.filter(~Q(op=Op.READ) | Q(scope=Scope.USER), trace__in=going)
    touched = Memory.objects.filter(uid__in=events.values("memory"))
    ownerless = (memory for memory in touched if not memory.subject_id or memory.subject_inferred)
    yield from ((memory, Why.UNNAMED) for memory in ownerless)


def _derived(erased: set[UUID]) -> Iterator[tuple[Memory, Why]]:
    """A declared link is followed on. Beyond any other, it waits for the member's decision."""
    seen, parents = set(erased), erased
    while parents:
        derivations = Derivation.objects.select_related("write__memory")
        links = [
            link for uids in chunks(parents) for link in derivations.filter(memory__uid__in=uids)
        ]
        parents = set()
        for link in sorted(links, key=lambda link: link.inferred):
            if (child := link.write.memory) and child.uid not in seen:
                seen.add(child.uid)
                why = Why.INFERRED if link.inferred else Why.DECLARED
                why = why if child.scope == Scope.USER else Why.SHARED
                parents |= {child.uid} if why == Why.DECLARED else set()
                yield child, why


def _bound_up_with(footprint: Footprint) -> Iterator[tuple[Memory, Why]]:
    # Given the project, SQLite would walk all its memories rather than look these few up.
    memories, (tenant, external_id) = Memory.objects, footprint.person.canonical
    if subject := footprint.subject:
        written = Event.objects.filter(
            USER_IS_NOT_SUBJECT, user=subject, op__in=(Op.WRITE, Op.PROPOSE, Op.APPROVE)
        )
        wrote = memories.filter(uid__in=written.values("memory"))
        yield from ((memory, Why.SHARED) for memory in wrote if memory.subject_id is None)

    words = re.findall(r"[^\W_]+", external_id)
    if words and is_searchable(external_id):
        whole = re.compile(rf"(?<![{LETTER}]){r'[^0-9a-z]+'.join(words)}(?![{LETTER}])", re.I)
        # The index takes an id's first word for part of a Chinese or Japanese one before it.
        indexed = " ".join(words[1:]) if len(words) > 3 else external_id
        alike = memories.filter(pk__in=matching("memory_search", indexed))
        for memory in alike.filter(Q(subject=None) | Q(subject__tenant=tenant)).iterator():
            if memory.project_id == footprint.project.pk and whole.search(memory.content):
                yield memory, Why.MENTIONS

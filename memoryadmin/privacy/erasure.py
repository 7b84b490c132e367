"""Carries a deletion forward by a step that is safe to repeat. Call inside `exclusive_lock`."""

from datetime import datetime
from uuid import UUID

from django.db.models import Exists, OuterRef, Q
from django.utils import timezone
from django.utils.translation import gettext_noop

from memoryadmin.database.bulk import chunks
from memoryadmin.ledger import journal
from memoryadmin.ledger.acts import act_on, record_acts
from memoryadmin.ledger.holds import Held, held_in
from memoryadmin.ledger.journal import TombstoneEntry
from memoryadmin.ledger.models import Event, Store, Subject, Trace
from memoryadmin.ledger.scrub import ScrubTargets, scrub
from memoryadmin.ledger.tombstones import bury_meanwhile, erect, salt_of
from memoryadmin.ledger.words import Op, Outcome, State
from memoryadmin.notifications.mail import drop_mail_to
from memoryadmin.notifications.notices import Topic, notify
from memoryadmin.privacy import journal_entries, notices, receipts, store_steps
from memoryadmin.privacy.document_scrub import quoting_traces, scrub_document
from memoryadmin.privacy.footprint import Footprint
from memoryadmin.privacy.models import PrivacyRequest
from memoryadmin.privacy.part_erasure import erased_parts, order_parts, orders_of
from memoryadmin.privacy.referrals import add_decided, erased_with, is_any_held, refer, undecided_in
from memoryadmin.privacy.restriction import restrict
from memoryadmin.stores.commands.models import Command
from memoryadmin.suites.people import erase_cases
from memoryadmin_sdk.content import mark_of

ALREADY_DELETED = gettext_noop("We had already deleted your data, as you asked.")

Stage = PrivacyRequest.State
Quoting = dict[UUID, set[int]]  # each document's `quoting_traces`, if found before the lock


def advance_deletion(
    request: PrivacyRequest, footprints: list[Footprint], quoting: Quoting
) -> None:
    """The stores go first, because they need our map from the person to records and threads."""
    held = held_in(request.project_id)
    add_decided(request, footprints, held)
    if held and (is_any_held(request, held) or any(_is_held(each, held) for each in footprints)):
        _restrict_what_is_held(request, footprints, held)
        return
    order_parts(request)
    # So that the store is ordered again, and clears its files of the text that it replaced.
    for command in orders_of(request).filter(state=Command.State.DONE):
        footprints[0].holdings[command.store_id].writes += 1
    for footprint in footprints:
        bury_meanwhile(request.project, footprint.digests(), timezone.now())
        store_steps.order_steps(
            request, footprint, Command.Kind.ERASE, store_steps.stores_of(footprint)
        )
    refer(request, footprints)

    if store_steps.is_waiting(request):
        request.state = Stage.IN_STORES
    elif undecided := undecided_in(request):
        request.state = Stage.DECIDING
        text = (
            f"{notices.a_request(request)} needs a member to decide whether shared records go too. "
            f"Records to decide on: {undecided:,}."
        )
        where = {"path": request.get_absolute_url(), "once": f"deciding {request.uid}"}
        notify(request.project, Topic.PRIVACY, text, **where)
    elif any(c.state == Command.State.PENDING for c in store_steps.all_commands(request)):
        request.state = Stage.IN_STORES
    elif not journal.is_shared(request.project):
        request.state = Stage.IN_STORES  # its page gives the reason, and each sweep tries again
    else:
        _scrub_ourselves(request, footprints, quoting)


def _is_held(footprint: Footprint, held: Held) -> bool:
    stores = {*footprint.holdings, *(store.pk for store in store_steps.stores_of(footprint))}
    return bool(stores & held.stores) or _is_wholly_held(footprint, held)


def _is_wholly_held(footprint: Footprint, held: Held) -> bool:
    """Or shares a run with someone who is, since a run and its thread go whole."""
    theirs = Q(user__in=held.subjects) | Q(events__subject__in=held.subjects)
    theirs |= Q(
        spans__user__in=Subject.objects.filter(pk__in=held.subjects).values("external_id"),
        serves_several=True,
    )
    shared = (Trace.objects.filter(theirs, pk__in=pks).exists() for pks in chunks(footprint.traces))
    return held.covers(None, footprint.subject_id) or (bool(held.subjects) and any(shared))


def _restrict_what_is_held(
    request: PrivacyRequest, footprints: list[Footprint], held: Held
) -> None:
    """The other stores are erased. Our ledger stays, as the map for when the hold ends."""
    for footprint in footprints:
        is_wholly = _is_wholly_held(footprint, held)
        stores = store_steps.stores_of(footprint)
        free = [] if is_wholly else [store for store in stores if store.pk not in held.stores]
        restrict(request, footprint, None if is_wholly else held.stores)
        store_steps.order_steps(request, footprint, Command.Kind.RESTRICT, set(stores) - set(free))
        store_steps.order_steps(request, footprint, Command.Kind.ERASE, free)
    blocked = store_steps.commands_of(request).filter(held.rows(), kind=Command.Kind.ERASE)
    blocked.filter(state=Command.State.PENDING).delete()  # they are ordered again on release
    if store_steps.is_waiting(request):
        request.state = Stage.IN_STORES
        return
    own = {uid for footprint in footprints for uid in footprint.memories}
    erasures = store_steps.commands_of(request).filter(kind=Command.Kind.ERASE)
    for command in erasures.exclude(subject=None):
        _enter_as_deleted(command, own)
    request.state = Stage.RESTRICTED
    request.holds = sorted(request.project.holds.values_list("pk", flat=True))
    request.receipt = receipts.signed(request, receipts.of_restriction(request, footprints))


def _enter_as_deleted(erasure: Command, own: set[UUID]) -> None:
    theirs = erasure.store.memories.filter(subject=erasure.subject, state=State.ACTIVE)
    named = {tuple(where) for where in erasure.payload["records"]}
    gone = [
        memory
        for memory in theirs.filter(first_seen_at__lt=erasure.created_at)
        if memory.uid in own
        and (not erasure.partial or (memory.address, memory.record_id) in named)
    ]
    how = Outcome.CONFIRMED if erasure.state == Command.State.DONE else Outcome.ATTESTED
    for outcome in (Outcome.ORDERED, how):
        record_acts([act_on(memory, Op.DELETE, outcome) for memory in gone])


def _scrub_ourselves(
    request: PrivacyRequest, footprints: list[Footprint], quoting: Quoting
) -> None:
    project, now = request.project, timezone.now()
    parts = erased_parts(request)
    request.receipt = receipts.of_deletion(request, footprints, parts)
    people = [footprint.person for footprint in footprints]
    digests = {digest for footprint in footprints for digest in footprint.digests()}
    stones = [*(TombstoneEntry(digest, now) for digest in digests), *_marks(request, footprints)]
    doomed = ScrubTargets(project.pk, memories=erased_with(request))
    add_footprints(doomed, footprints)

    entry = journal_entries.of_erasure(request, people, doomed.memories, stones, parts)
    journal.write(project, entry)
    erase_here(request, entry, doomed, footprints, quoting)
    request.state = Stage.PURGING


def add_footprints(doomed: ScrubTargets, footprints: list[Footprint]) -> None:
    for footprint in footprints:
        doomed.subjects.update([footprint.subject.pk] if footprint.subject else [])
        doomed.traces.update(footprint.traces)
        doomed.memories.update(footprint.memories)


def erase_here(
    request: PrivacyRequest,
    entry: journal.Entry,
    doomed: ScrubTargets,
    footprints: list[Footprint],
    quoting: Quoting,
) -> None:
    """What an erasure does to our database, at first and after a restore. The caller saves."""
    project = request.project
    erect(project, entry.stones, request.uid)
    store_steps.commands_of(request).delete()
    request.referrals.all().delete()
    request.trace_referrals.all().delete()
    for uid in entry.documents:
        traces = quoting[uid] if uid in quoting else quoting_traces(project, uid)
        scrub_document(project, uid, [f.subject for f in footprints if f.subject], traces)
    shared = {uid for f in footprints for uid, each in f.unclaimed.items() if each.is_cowritten}
    _keep_live_promotions(shared.union(entry.documents), doomed)
    scrub(doomed)

    # What names them without a link to their row.
    project.visits.filter(digest__in=entry.people).delete()
    erase_cases(project, [*entry.people, *entry.ids])
    theirs = Q(digest__in=entry.people) | Q(digest__in=entry.ids, completed_at__isnull=False)
    for other in project.privacy_requests.filter(theirs).exclude(pk=request.pk):
        _forget_name_in(other)
    for footprint in footprints:
        drop_mail_to(project, footprint.person.external_id)
    _drop_stores_named_after(footprints)
    request.named = request.reason = None


def _keep_live_promotions(shared: set[UUID], doomed: ScrubTargets) -> None:
    """A flag on a shared record bears its last writer's subject, and must outlast that person."""
    shown = Event.objects.filter(memory=OuterRef("memory"), op__in=(Op.WRITE, Op.READ, Op.LIST))
    stays = Exists(shown.exclude(subject__in=doomed.subjects))
    flags = Event.objects.filter(stays, promotion__live=True, subject__in=doomed.subjects)
    for uids in chunks(shared - doomed.memories):
        flags.filter(memory__uid__in=uids, user=None).update(source=None)  # it may quote their run
        flags.filter(memory__uid__in=uids).update(subject=None)


def _drop_stores_named_after(footprints: list[Footprint]) -> None:
    """An application may give each user a store of their own."""
    theirs = {pk for footprint in footprints for pk in footprint.holdings}
    people = [each.person for each in footprints]
    for store in Store.objects.filter(pk__in=theirs, copies=None, holds=None):
        # The name first: events have no index by store.
        if receipts.without_ids(store.name, people) != store.name and not store.events.exists():
            store.delete()


def _forget_name_in(other: PrivacyRequest) -> None:
    store_steps.commands_of(other).delete()
    other.named = other.reason = None
    if other.type == PrivacyRequest.Type.DELETION and not other.completed_at:
        if other.state != Stage.PURGING:
            other.state, other.receipt = Stage.PURGING, receipts.of_duplicate()
    elif not other.completed_at:
        other.state, other.completed_at = Stage.REFUSED, timezone.now()
        other.reason = ALREADY_DELETED
    other.save()


def _marks(request: PrivacyRequest, footprints: list[Footprint]) -> list[TombstoneEntry]:
    """Keyed hashes of each erased record and its address, for executors to look for later."""
    salt, now = salt_of(request.project), timezone.now()
    marks: dict[str, tuple[str, datetime]] = {
        mark_of(salt, address, text): (mark_of(salt, address), now)
        for footprint in footprints
        for address, text in footprint.texts
        if address and address in footprint.own_addresses
    }
    for command in store_steps.commands_of(request).filter(kind=Command.Kind.ERASE):
        marks |= {mark: (place, command.finished_at or now) for place, mark in command.answer or ()}
    return [TombstoneEntry(UUID(mark), at, UUID(place)) for mark, (place, at) in marks.items()]

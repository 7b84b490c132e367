"""Carries requests forward. Each step commits alone, and is safe to repeat."""

from collections import defaultdict
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.models import Project
from memoryadmin.audit import log as audit
from memoryadmin.core.sweeps import isolated
from memoryadmin.database.locks import write_lock
from memoryadmin.database.probes import NOW
from memoryadmin.database.purge import purge_deleted_bytes
from memoryadmin.database.sweep_task import sweep
from memoryadmin.jobs.models import Job
from memoryadmin.jobs.worker import finish, handles, postpone
from memoryadmin.ledger.aliases import ids_of, subjects_of
from memoryadmin.ledger.holds import held_in
from memoryadmin.notifications.notices import Topic, notify
from memoryadmin.privacy import copy_first, notices, receipts, rechecks, store_steps
from memoryadmin.privacy.document_scrub import quoting_traces
from memoryadmin.privacy.erasure import advance_deletion
from memoryadmin.privacy.footprint import Footprint, footprint_of
from memoryadmin.privacy.models import Comeback, PrivacyRequest, Step, Visit
from memoryadmin.privacy.part_erasure import orders_of
from memoryadmin.privacy.referrals import refer_traces, undecided_in
from memoryadmin.privacy.restriction import restrict
from memoryadmin.privacy.signatures import Receipt
from memoryadmin.privacy.unclaimed_records import assume_landed
from memoryadmin.privacy.unnamed_traces import COMMIT_MARGIN, Sighting, search_for
from memoryadmin.stores.commands.models import Command, PendingWrite
from memoryadmin.stores.commands.pending_writes import drop_abandoned_writes
from memoryadmin.traces import inbox

REMIND_DAYS = (7, 1)  # before it is due
EXPORT_DAYS = 30

State, Type = PrivacyRequest.State, PrivacyRequest.Type

_WORKING = (State.RECEIVED, State.COPY_FIRST, State.IN_STORES, State.DECIDING, State.RESTRICTED)


@sweep("privacy.advance", PrivacyRequest.objects.filter(state__in=(*_WORKING, State.PURGING)))
def advance() -> None:
    requests = PrivacyRequest.objects.select_related("project").order_by("pk")
    pending = Step.objects.filter(request=OuterRef("pk"), command__state=Command.State.PENDING)
    moving: dict[Project, list[PrivacyRequest]] = defaultdict(list)
    for request in requests.filter(state__in=_WORKING).annotate(in_stores=Exists(pending)):
        with isolated(request):
            if _may_move(request, request.in_stores):
                moving[request.project].append(request)
    for project, its_requests in moving.items():
        with isolated(project):
            inbox.record_all(project)
            searched_at = timezone.now() - COMMIT_MARGIN
            deletions = [r for r in its_requests if r.type == Type.DELETION and r.person]
            sightings = search_for(project, deletions)
            for each in its_requests:
                with isolated(each):
                    _advance(each, sightings.get(each.pk, []), searched_at)

    # One pass over the database's files serves every request that is waiting for it.
    scrubbed = list(requests.filter(state=State.PURGING))
    if scrubbed and purge_deleted_bytes():
        for purged in scrubbed:
            _complete_deletion(purged)


def _checks_due(now: datetime) -> list[tuple[QuerySet[Any], Callable[[Project], None]]]:
    return [
        (Comeback.objects.filter(due_at__lte=now), rechecks.remove_comebacks),
        (rechecks.answered_rechecks(), rechecks.enter_rechecks),
        (PrivacyRequest.objects.filter(recheck_at__lte=now), rechecks.order_rechecks),
    ]


@sweep("privacy.watch", *(Project.having(work) for work, _ in _checks_due(NOW)))
def watch() -> None:
    for work, step in _checks_due(timezone.now()):
        for project in Project.having(work):
            with isolated(project):
                step(project)


@handles(Job.Kind.PURGE)
def purge(_: Project, jobs: list[Job]) -> None:
    if purge_deleted_bytes():
        finish(jobs)
    else:
        postpone(jobs)


@sweep(
    "privacy.tend", PrivacyRequest.objects.all(), Visit.objects.all(), PendingWrite.objects.all()
)
def tend() -> None:
    now, requests = timezone.now(), PrivacyRequest.objects.select_related("project")
    for request in requests.filter(completed_at=None).exclude(state=State.RESTRICTED):
        left = (request.due_on - now.date()).days
        if stages := [days for days in (*REMIND_DAYS, -1) if left <= days]:
            verb = "was" if left < 0 else "is"
            text = f"{notices.a_request(request)} {verb} due on {notices.due_date(request)}."
            once = f"due {request.uid} {request.due_on} {min(stages)}"
            notify(request.project, Topic.PRIVACY, text, path=request.get_absolute_url(), once=once)

    old = requests.filter(type=Type.ACCESS, completed_at__lt=now - timedelta(days=EXPORT_DAYS))
    for request in old.exclude(named=None):
        with write_lock(request.project_id):
            store_steps.commands_of(request).delete()
            old.filter(pk=request.pk).update(named=None)
    if (stale := Visit.objects.filter(expires_at__lt=now - timedelta(hours=1))).exists():
        stale.delete()
    drop_abandoned_writes()


def _may_move(request: PrivacyRequest, in_stores: bool) -> bool:
    """Spares the work of a footprint while nothing can have changed."""
    if request.state == State.COPY_FIRST:
        return not copy_first.waits_until(request)
    if request.state == State.RESTRICTED:
        return set(request.holds) != set(request.project.holds.values_list("pk", flat=True))
    if in_stores and (held := held_in(request.project_id)):
        waiting = store_steps.commands_of(request).filter(state=Command.State.PENDING)
        return waiting.filter(held.rows(), kind=Command.Kind.ERASE).exists()
    return not in_stores and not (request.state == State.DECIDING and undecided_in(request))


def _advance(request: PrivacyRequest, sightings: list[Sighting], searched_at: datetime) -> None:
    project = request.project
    ordered = orders_of(request).values_list("step__who", flat=True)
    quoting = {uid: quoting_traces(project, uid) for uid in set(ordered)}
    with inbox.emptied(project):
        request.refresh_from_db()
        if request.person is None or request.completed_at:
            return
        people = ids_of(project, request.person)
        if request.type != Type.DELETION:
            _advance_other(request, [footprint_of(project, person) for person in people])
        elif request.state == State.RECEIVED and copy_first.waits_until(request):
            request.state = State.COPY_FIRST
        else:
            refer_traces(request, sightings)
            request.searched_at = searched_at
            assume_landed(subjects_of(project, request.person))
            changed = store_steps.changed_records(request)
            footprints = [footprint_of(project, each, changed) for each in people]
            advance_deletion(request, footprints, quoting)
        request.save()


def _advance_other(request: PrivacyRequest, footprints: list[Footprint]) -> None:
    is_access = request.type == Type.ACCESS
    kind = Command.Kind.EXPORT if is_access else Command.Kind.RESTRICT
    for footprint in footprints:
        if not is_access:
            restrict(request, footprint, None)
        store_steps.order_steps(request, footprint, kind, store_steps.stores_of(footprint))
    if store_steps.is_waiting(request):
        request.state = State.IN_STORES
    else:
        write = receipts.of_access if is_access else receipts.of_restriction
        _complete(request, write(request, footprints))


def _complete_deletion(request: PrivacyRequest) -> None:
    with write_lock(request.project_id):
        request.refresh_from_db()
        if request.state == State.PURGING:
            request.recheck_at = timezone.now() + rechecks.FIRST_RECHECK
            _complete(request, request.receipt or {})


def _complete(request: PrivacyRequest, body: Receipt) -> None:
    audit.record(f"{request.type}.completed", Actor.server(request.project), request=request.uid)
    request.state, request.completed_at = State.COMPLETED, timezone.now()
    request.receipt = receipts.signed(request, body)
    request.save()

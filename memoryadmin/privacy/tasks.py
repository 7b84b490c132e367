"""Carries deletion requests forward. Each step commits alone, and is safe to repeat."""

from celery import shared_task
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from memoryadmin.accounts.actors import Actor
from memoryadmin.audit import log as audit
from memoryadmin.commands.models import Command, Copy
from memoryadmin.commands.outbox import live_copies, order
from memoryadmin.core.jobs import isolated
from memoryadmin.database.locks import writing
from memoryadmin.database.purge import purge_deleted_bytes
from memoryadmin.ledger.models import Store
from memoryadmin.ledger.tombstones import bury
from memoryadmin.privacy.footprint import Footprint, Holding, footprint_of
from memoryadmin.privacy.models import PrivacyRequest, Step
from memoryadmin.privacy.receipts import write_receipt
from memoryadmin.privacy.scrubbing import scrub

State = PrivacyRequest.State


@shared_task(name="privacy.advance")
def advance() -> None:
    requests = PrivacyRequest.objects.select_related("project").order_by("pk")
    waiting = Step.objects.filter(request=OuterRef("pk"), command__state=Command.State.PENDING)
    for request in requests.filter(~Exists(waiting), state__in=(State.RECEIVED, State.ERASING)):
        with isolated(request):
            _erase(request)

    # One pass over the database's files serves every request that is waiting for it.
    scrubbed = list(requests.filter(state=State.PURGING))
    if scrubbed and purge_deleted_bytes():
        for request in scrubbed:
            _complete(request)


def _erase(request: PrivacyRequest) -> None:
    """The stores go first, because they need our map from the person to records and threads."""
    with writing(request.project_id):
        request.refresh_from_db()
        commands = Command.objects.filter(step__request=request)
        if request.person is None or commands.filter(state=Command.State.PENDING).exists():
            return
        footprint = footprint_of(request.project, request.person)
        bury(request.project, footprint.digests(), timezone.now())
        if _order_erasures(request, footprint):
            request.state = State.ERASING
        else:
            request.receipt = write_receipt(footprint, list(commands.order_by("pk")))
            commands.delete()
            scrub(footprint)
            request.state, request.identity = State.PURGING, None
        request.save()


def _order_erasures(request: PrivacyRequest, footprint: Footprint) -> bool:
    """Order every copy that has not been erased since its last known write about the person."""
    steps = request.steps.values_list("command__store", "command__copy", "known_writes")
    erased: set[tuple[int, int | None, int]] = set(steps)
    ordered = False
    for store in _stores_to_erase(footprint):
        holding = footprint.holdings.get(store.pk, Holding())
        payload = {
            "subject": footprint.person.external_id,
            "tenant": footprint.person.tenant,
            "records": sorted(holding.records),
            "threads": sorted(holding.threads),
        }
        copies = live_copies(store)
        due = [copy for copy in copies if (store.pk, copy.pk, holding.writes) not in erased]
        if due or not (copies or (store.pk, None, holding.writes) in erased):
            for command in order(Command.Kind.ERASE, store, due, payload):
                request.steps.create(command=command, known_writes=holding.writes)
                ordered = True
    return ordered


def _stores_to_erase(footprint: Footprint) -> list[Store]:
    """Each governed store, which may hold what we never saw, and others known to have data."""
    copies = Copy.objects.filter(store=OuterRef("pk"))
    by_hand = Q(pk__in=list(footprint.holdings)) & ~Exists(copies)
    stores = footprint.project.stores.filter(Exists(copies.filter(retired_at=None)) | by_hand)
    return list(stores.order_by("name"))


def _complete(request: PrivacyRequest) -> None:
    with writing(request.project_id):
        purging = PrivacyRequest.objects.filter(pk=request.pk, state=State.PURGING)
        if purging.update(state=State.COMPLETED, completed_at=timezone.now()):
            audit.record("deletion.completed", Actor.server(request.project), request=request.uid)

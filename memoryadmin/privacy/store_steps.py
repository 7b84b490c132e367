"""A request's orders to the stores. Call inside `write_lock`."""

from collections.abc import Iterable
from uuid import UUID

from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce

from memoryadmin.ledger.identity import record_uid
from memoryadmin.ledger.models import Store
from memoryadmin.ledger.tombstones import salt_of, subject_digest
from memoryadmin.privacy.footprint import Footprint, StoreFootprint
from memoryadmin.privacy.models import PrivacyRequest
from memoryadmin.stores.commands.models import Command, StoreReplica
from memoryadmin.stores.commands.outbox import live_copies, order


def commands_of(request: PrivacyRequest) -> QuerySet[Command]:
    commands = Command.objects.filter(step__request=request)
    return commands.select_related("store", "copy").order_by("pk")


def all_commands(request: PrivacyRequest) -> list[Command]:
    """With the deletions of other people's memories that go too."""
    referred = request.referrals.filter(erase=True, only_parts=False).values("memory")
    deletions = Command.objects.filter(cause__memory__in=referred, kind=Command.Kind.DELETE)
    return [*commands_of(request), *deletions.select_related("store", "copy")]


def is_waiting(request: PrivacyRequest) -> bool:
    return commands_of(request).filter(state=Command.State.PENDING).exists()


def changed_records(request: PrivacyRequest) -> set[UUID]:
    """Those that an executor left alone, because they no longer read as the person wrote them."""
    return {
        record_uid(request.project, command.store, *where)
        for command in commands_of(request).filter(kind=Command.Kind.ERASE)
        for where in command.payload.get("progress", {}).get("changed", ())
    }


def stores_of(footprint: Footprint) -> list[Store]:
    """Those known to have data, and each governed or disconnected one, which may hold more."""
    copies = StoreReplica.objects.filter(store=OuterRef("pk"))
    known = Store.objects.filter(pk__in=list(footprint.holdings))
    may_have_data = Q(pk__in=known.values(really=Coalesce("merged_into", "pk")))
    may_have_data |= Q(pk__in=footprint.unproven_twins.intersection(footprint.holdings))
    by_hand = (may_have_data | Q(disconnection__isnull=False)) & ~Exists(copies)
    stores = footprint.project.stores.filter(Exists(copies.filter(retired_at=None)) | by_hand)
    return list(stores.order_by("name"))


def order_steps(
    request: PrivacyRequest, footprint: Footprint, kind: Command.Kind, stores: Iterable[Store]
) -> None:
    """Order each copy that has not done it since its last known write about the person.

    Only an erasure becomes a manual task where there is no copy.
    """
    project, person = request.project, footprint.person
    who = subject_digest(project, person)
    # What was said of a copy that then came back no longer counts.
    was_given_up = Q(
        command__state="attested", command__finished_at__lt=F("command__copy__returned_at")
    )
    request.steps.filter(was_given_up).delete()
    steps = request.steps.filter(who=who, command__kind=kind)
    done: set[tuple[int, int | None, int]] = set(
        steps.values_list("command__store", "command__copy", "known_writes")
    )
    for store in stores:
        holding = footprint.holdings.get(store.pk, StoreFootprint())
        writes = holding.writes if kind == Command.Kind.ERASE else 0
        copies = live_copies(store)
        if kind == Command.Kind.RESTRICT:
            copies = [copy for copy in copies if StoreReplica.Ability.RESTRICT in copy.abilities]
        due = [copy for copy in copies if (store.pk, copy.pk, writes) not in done]
        by_hand = kind == Command.Kind.ERASE and not copies and (store.pk, None, writes) not in done
        if not (due or by_hand):
            continue
        payload = {
            "subject": person.external_id,
            "tenant": person.tenant,
            "records": sorted(holding.records),
            "expected": [[*where, texts] for where, texts in holding.expected.items() if texts],
            "threads": sorted(holding.threads),
            "salt": salt_of(project),
        }
        for command in order(kind, store, due, payload, subject_id=footprint.subject_id):
            request.steps.create(command=command, who=who, known_writes=writes)

from django.utils import timezone

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.roles import Permission
from memoryadmin.audit import log as audit
from memoryadmin.commands.actions import retire_copy
from memoryadmin.commands.models import Command, Copy
from memoryadmin.commands.outbox import live_copies, order
from memoryadmin.connect.guard import check_settings
from memoryadmin.connect.models import Connector, Inventory, Schedule
from memoryadmin.core.errors import Refused
from memoryadmin.core.jobs import ring
from memoryadmin.database.locks import writing
from memoryadmin.ledger.models import Store
from memoryadmin_sdk.adapters import systems
from memoryadmin_sdk.system import System

DEFAULT_HOURS, MAX_HOURS = 24, 24 * 366
MAX_KNOWN_ADDRESSES = 20_000


def connectable() -> dict[str, System]:
    return {key: system for key, system in systems().items() if system.settings}


def connect_store(*, name: str, system: str, settings: dict[str, str], actor: Actor) -> Connector:
    """Under a name that spans or an agent use already, it is that same store."""
    actor.require(Permission.ADMINISTER)
    if (found := connectable().get(system)) is None:
        raise Refused(f"The systems that can be connected are {', '.join(connectable())}.")
    values = check_settings(found, settings, resolving=False)
    with writing(actor.project_id):
        store, _ = actor.project.stores.get_or_create(name=name, provisional=False)
        if store.system not in ("", found.title) and live_copies(store):
            raise Refused(f"The store “{name}” is already {store.system}. Choose another name.")
        store.system, store.layer, store.declaration = found.title, found.layer, found.declaration()
        store.save()
        told = {"system": system, "settings": values, "test_asked_at": timezone.now(), "error": ""}
        connector, is_new = actor.project.connectors.update_or_create(store=store, defaults=told)
        # From now on an erasure waits for it, whether or not the connection has worked yet.
        store.copies.get_or_create(name=Copy.CONNECTED, defaults={"heard_at": timezone.now()})
        if is_new:
            Schedule.objects.get_or_create(store=store, defaults={"hours": DEFAULT_HOURS})
        audit.record("store.connected", actor, store=store.pk)
        ring("connect.attend")
    return connector


def ask_for_test(connector: Connector, *, actor: Actor) -> None:
    actor.require(Permission.OPERATE)
    with writing(actor.project_id):
        Connector.objects.filter(pk=connector.pk).update(test_asked_at=timezone.now())
        ring("connect.attend")


def disconnect_store(connector: Connector, *, actor: Actor) -> None:
    """Forgets the credentials. What the store holds can from then on be erased only by hand."""
    actor.require(Permission.ADMINISTER)
    with writing(actor.project_id):
        if not Connector.objects.filter(pk=connector.pk).delete()[0]:
            return
        for copy in connector.store.copies.filter(name=Copy.CONNECTED):
            # The data is still there, so what was ordered is not given up with the copy.
            by_hand = (Command.Kind.LIST, Command.Kind.RECHECK, Command.Kind.EXPORT)
            pending = copy.commands.filter(state=Command.State.PENDING)
            pending.exclude(kind__in=by_hand).update(copy=None, error="")
            retire_copy(copy, actor=actor)
            copy.commands.update(copy=None)
            copy.delete()
        audit.record("store.disconnected", actor, store=connector.store_id)


def take_inventory(store: Store, *, actor: Actor) -> Inventory:
    """Or the one that is running."""
    actor.require(Permission.OPERATE)
    with writing(actor.project_id):
        if running := store.inventories.filter(finished_at=None).first():
            return running
        if not (copies := live_copies(store)):
            raise Refused("Nothing can reach this store. Connect it, or govern it.")
        if reason := store.cannot("list"):
            raise Refused(f"This system cannot be listed. {reason}")
        is_first = not store.inventories.filter(state=Inventory.State.DONE).exists()
        inventory = store.inventories.create(project=actor.project, is_first=is_first)
        payload = {"inventory": inventory.pk, "offset": 0, "addresses": _known_addresses(store)}
        order(Command.Kind.LIST, store, copies, payload, inventory=inventory.pk)
        audit.record("inventory.started", actor, store=store.pk, inventory=inventory.pk)
    return inventory


def schedule_inventory(store: Store, *, hours: int | None, actor: Actor) -> None:
    actor.require(Permission.OPERATE)
    with writing(actor.project_id):
        if hours:
            Schedule.objects.update_or_create(store=store, defaults={"hours": hours})
        else:
            Schedule.objects.filter(store=store).delete()
        audit.record("inventory.scheduled", actor, store=store.pk, hours=hours)


def _known_addresses(store: Store) -> list[str]:
    """Where to look, for a system that cannot say where it holds anything."""
    if not store.declaration or store.declaration["abilities"]["list"]["level"] == "yes":
        return []
    addresses = store.memories.exclude(address="").values_list("address", flat=True)
    return list(addresses.distinct().order_by("address")[:MAX_KNOWN_ADDRESSES])

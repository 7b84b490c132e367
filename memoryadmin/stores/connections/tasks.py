import threading
from datetime import datetime, timedelta

from celery import shared_task
from django.db import connection
from django.db.models import Exists, Max, OuterRef, Q, QuerySet
from django.dispatch import receiver
from django.utils import timezone

from memoryadmin.accounts.actors import Actor
from memoryadmin.core.sweeps import isolated, wake_task
from memoryadmin.database.locks import try_lock
from memoryadmin.database.probes import NOW
from memoryadmin.database.sweep_task import sweep
from memoryadmin.stores.commands.models import Command, StoreReplica
from memoryadmin.stores.commands.signals import connection_due
from memoryadmin.stores.connections import inventories
from memoryadmin.stores.connections.actions import take_inventory
from memoryadmin.stores.connections.executor import attend_to
from memoryadmin.stores.connections.models import Connector, Inventory, Schedule

REST_AFTER_FAILURE = timedelta(seconds=30)
PATIENCE_SECONDS = 10


@receiver(connection_due)
def _on_connection_due(**_: object) -> None:
    wake_task(attend)


def connectors_due(now: datetime | None = None) -> QuerySet[Connector]:
    now = now or timezone.now()
    ours = Command.objects.filter(copy__store=OuterRef("store"), copy__name=StoreReplica.CONNECTED)
    has_work = Exists(ours.filter(state=Command.State.PENDING, due_at__lte=now))
    is_rested = Q(error="") | Q(tried_at__lt=now - REST_AFTER_FAILURE)
    return Connector.objects.filter(Q(test_asked_at__isnull=False) | (has_work & is_rested))


@sweep("connections.attend", connectors_due(NOW))
def attend() -> None:
    """A task for each store, so that one which hangs holds up no other."""
    for pk in connectors_due().values_list("pk", flat=True):
        wake_task(start_attending, pk)


@shared_task(name="connections.attend_to")
def start_attending(pk: int) -> None:
    """Waiting limits how many start at once. A slow store then gives the worker's thread back."""

    def attend_and_close() -> None:
        with isolated(Connector(pk=pk)):
            attend_to_one(pk)
        connection.close()

    thread = threading.Thread(target=attend_and_close, daemon=True)
    thread.start()
    thread.join(PATIENCE_SECONDS)


def attend_to_one(pk: int) -> None:
    with try_lock(f"connector.{pk}") as is_ours:
        due = connectors_due().filter(pk=pk).select_related("project", "store")
        for connector in due if is_ours else ():
            attend_to(connector)


@sweep("connections.take_stock", Schedule.objects.all(), Inventory.objects.filter(finished_at=None))
def take_stock() -> None:
    now = timezone.now()
    reachable = StoreReplica.objects.filter(store=OuterRef("store"), retired_at=None)
    schedules = Schedule.objects.filter(Exists(reachable)).select_related("store")
    for schedule in schedules.annotate(last=Max("store__inventories__started_at")):
        is_due = not schedule.last or now - schedule.last >= timedelta(hours=schedule.hours)
        with isolated(schedule):
            if is_due and not schedule.store.cannot("list"):
                take_inventory(schedule.store, actor=Actor.server(schedule.store.project))
    for inventory in inventories.ready_to_advance():
        with isolated(inventory):
            inventories.advance(inventory)

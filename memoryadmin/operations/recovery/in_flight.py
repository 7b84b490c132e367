"""Ends what was in flight when a backup was taken, since the world has moved on."""

import time

from django.db.models import F
from django.db.models.functions import Greatest
from django.utils import timezone

from memoryadmin.accounts.models import Invitation, SignInLink, User
from memoryadmin.database.transfer import continue_ids_after
from memoryadmin.ledger.models import LegalHold
from memoryadmin.notifications.models import Channel, Mail
from memoryadmin.privacy.models import Visit
from memoryadmin.replays.models import Endpoint
from memoryadmin.replays.outbox import stop_waiting_calls
from memoryadmin.retention.models import Rule
from memoryadmin.stores.commands.models import Command, StoreReplica
from memoryadmin.stores.connections.models import Connector, Inventory, Sighting


def end_what_was_in_flight() -> None:
    # Executors may hold ids and tokens from after the backup. The clock is ahead of them all.
    ahead = time.time_ns() // 10**6
    continue_ids_after(Command, ahead)
    StoreReplica.objects.update(token=Greatest(F("token"), ahead), leased_until=None)
    # The journal names these rows by their ids, so no id may be given out a second time.
    for journaled in (User, LegalHold, Channel, Connector, Rule, Endpoint):
        continue_ids_after(journaled, ahead)

    # A page of a listing may show someone who has been erased since, and a recheck may look for
    # what they have since said anew.
    Command.objects.filter(kind__in=[Command.Kind.LIST, Command.Kind.RECHECK]).delete()
    Sighting.objects.all().delete()
    Inventory.objects.filter(finished_at=None).update(
        state=Inventory.State.FAILED,
        finished_at=timezone.now(),
        error="The server was restored from a backup. Take the inventory again.",
    )
    stop_waiting_calls("The server was restored from a backup.")

    # A link that works once may have been used, or withdrawn.
    for model in (Invitation, SignInLink, Visit, Mail):
        model.objects.all().delete()

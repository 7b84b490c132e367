"""Ends what was in flight when a backup was taken, since the world has moved on."""

import time

from django.db.models import F
from django.db.models.functions import Greatest
from django.utils import timezone

from memoryadmin.accounts.models import Invitation, SignInLink
from memoryadmin.commands.models import Command, Copy
from memoryadmin.connect.models import Inventory, Sighting
from memoryadmin.database.transfer import continue_ids_after
from memoryadmin.notify.models import Mail
from memoryadmin.privacy.models import Visit


def end_what_was_in_flight() -> None:
    # Executors may hold ids and tokens from after the backup. The clock is ahead of them all.
    ahead = time.time_ns() // 10**6
    continue_ids_after(Command, ahead)
    Copy.objects.update(token=Greatest(F("token"), ahead), leased_until=None)

    # A page of a listing may show someone who has been erased since, and a recheck may look for
    # what they have since said anew.
    Command.objects.filter(kind__in=[Command.Kind.LIST, Command.Kind.RECHECK]).delete()
    Sighting.objects.all().delete()
    Inventory.objects.filter(finished_at=None).update(
        state=Inventory.State.FAILED,
        finished_at=timezone.now(),
        error="The server was restored from a backup. Take the inventory again.",
    )

    # A link that works once may have been used, or withdrawn.
    for model in (Invitation, SignInLink, Visit, Mail):
        model.objects.all().delete()

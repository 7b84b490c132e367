"""Retires an in-memory copy that has gone silent, and brings it up to date if it was alive."""

from datetime import datetime, timedelta
from typing import Any

from django.db.models import F, QuerySet
from django.utils import timezone

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.models import Project
from memoryadmin.core.sweeps import isolated
from memoryadmin.database.locks import write_lock
from memoryadmin.database.probes import NOW
from memoryadmin.database.sweep_task import sweep
from memoryadmin.ledger import tombstones
from memoryadmin.ledger.ancestry import Person
from memoryadmin.ledger.holds import held_in
from memoryadmin.ledger.identity import record_uid
from memoryadmin.ledger.models import Store, Subject
from memoryadmin.ledger.words import State
from memoryadmin.stores.commands.actions import retire_copy
from memoryadmin.stores.commands.models import DESTRUCTIVE, Command, StoreReplica
from memoryadmin.stores.commands.outbox import order

SILENCE = timedelta(minutes=3)  # an executor speaks every second
DOUBT = timedelta(days=1)  # for how long a silent copy may yet turn out to be alive


def _silent(now: datetime) -> QuerySet[StoreReplica]:
    return StoreReplica.objects.filter(ephemeral=True, retired_at=None, heard_at__lt=now - SILENCE)


@sweep("commands.retire_silent", _silent(NOW))
def retire_silent() -> None:
    silent = _silent(timezone.now())
    for copy in silent.select_related("store__project"):
        with isolated(copy), write_lock(copy.store.project_id):
            if silent.filter(pk=copy.pk).exists():
                retire_copy(copy, actor=Actor.server(copy.store.project), is_silent=True)


def doubtful_copies(project: Project) -> QuerySet[StoreReplica]:
    """Those that were lately retired for their silence. Nothing shows that their process ended."""
    copies = StoreReplica.objects.filter(store__project=project, ephemeral=True)
    return copies.filter(retired_at__gt=timezone.now() - DOUBT, heard_at__lt=F("retired_at"))


def catch_up(copy: StoreReplica, since: datetime) -> None:
    """For an in-memory copy that was retired at `since`, and is back. Call inside `write_lock`."""
    project = copy.store.project
    given_up = copy.commands.filter(
        kind__in=(*DESTRUCTIVE, Command.Kind.QUARANTINE), finished_at__gte=since
    ).exclude(cause__memory__state=State.ACTIVE)
    given_up.update(state=Command.State.PENDING, finished_at=None, checked="", partial=False)
    for task in copy.store.commands.filter(copy=None, state=Command.State.PENDING):
        if task.payload.get("was_for") == copy.pk:
            task.copy = copy
            task.save(update_fields=["copy"])

    # The erased ids are no longer known here, so the copy must ask about those that it holds.
    erased = project.tombstones.filter(cutoff__gte=since)
    if marked := list(erased.values_list("digest", "place", "cutoff")):
        payload = {
            "requests": [],
            "salt": tombstones.salt_of(project),
            "marks": [digest.hex for digest, place, _ in marked if place],
            "places": {place.hex: at.isoformat() for _, place, at in marked if place},
            "missed_since": since.isoformat(),
        }
        order(Command.Kind.RECHECK, copy.store, [copy], payload)


def missed_erasures(
    store: Store, holdings: list[dict[str, str]], since: datetime
) -> list[dict[str, Any]]:
    """Without what a legal hold has come to cover since. Its request goes on when that ends."""
    project, asked, missed = store.project, [], []
    if (holds := held_in(project.pk)).covers(store.pk, None):
        return []
    spared = {row.person.canonical for row in Subject.objects.filter(pk__in=holds.subjects)}
    people = [Person(held["tenant"], held["subject"]) for held in holdings]
    erased_at = tombstones.erased_at(project, people)
    for index, (held, person) in enumerate(zip(holdings, people, strict=True)):
        if person.canonical in spared:
            continue
        if person in erased_at:
            missed.append((index, "person", erased_at[person]))
        if held["id"]:
            asked.append((index, "record", record_uid(project, store, held["address"], held["id"])))
        elif held["address"]:
            asked.append((index, "thread", tombstones.thread_digest(project, held["address"])))
    buried = tombstones.cutoffs([digest for *_, digest in asked])
    # Someone else may have written under an erased record's id since.
    in_use = set(store.memories.filter(uid__in=list(buried)).values_list("uid", flat=True))
    gone = buried.keys() - in_use
    missed += [(index, what, buried[digest]) for index, what, digest in asked if digest in gone]
    return [{"index": i, "erased": what, "at": at} for i, what, at in sorted(missed) if at >= since]

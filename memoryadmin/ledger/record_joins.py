"""Joins what was known of a record before its store's own address and id for it were."""

from collections.abc import Mapping
from uuid import UUID

from memoryadmin.accounts.models import Project
from memoryadmin.database.bulk import select_rows
from memoryadmin.database.locks import pipeline_lock
from memoryadmin.ledger.identity import record_uid
from memoryadmin.ledger.memory_rows import refold
from memoryadmin.ledger.merges import merge
from memoryadmin.ledger.models import Event, Store, Trace
from memoryadmin.ledger.twins import join_strays
from memoryadmin.ledger.words import Op
from memoryadmin_sdk.adapter import is_stored_id, provisional_id


def rename(project: Project, renamed: Mapping[UUID, tuple[Store, str, str]]) -> None:
    """These memories go on under a store, an address and a new id. Call in a transaction."""
    successors = {old: record_uid(project, *place) for old, place in renamed.items()}
    for old, (_, _, record_id) in renamed.items():
        Event.objects.filter(memory__in=[old]).update(record_id=record_id)
    merge({old: new for old, new in successors.items() if old != new})
    refold(project.pk, {*successors, *successors.values()})


def join_traced(project: Project, traces: list[Trace]) -> None:
    """For the records that these traces show."""
    columns = ("store_id", "address", "record_id", "write_id", "op")
    shown = select_rows(Event, columns, "trace_id", [t.pk for t in traces], "AND record_id != ''")
    gated = [row[:4] for row in shown if row[1] and row[3] and row[4] == Op.WRITE]
    stores = Store.objects.in_bulk({row[0] for row in gated})
    # The gate was asked before the store had given the record its id.
    asked_as = {
        record_uid(project, stores[pk], address, provisional_id(write_id)): (
            stores[pk],
            address,
            id_,
        )
        for pk, address, id_, write_id in gated
        if is_stored_id(id_)
    }
    if asked := select_rows(Event, ["memory_id"], "memory_id", asked_as):
        with pipeline_lock(project.pk):
            rename(project, {uid: asked_as[uid] for (uid,) in asked})
    if not project.stores.exclude(declaration=None).exists():
        return
    nameless = "AND record_id = '' AND subject_id IS NOT NULL AND memory_id IS NOT NULL"
    people = select_rows(Event, ["subject_id"], "trace_id", [t.pk for t in traces], nameless)
    with pipeline_lock(project.pk):
        join_strays(project, {row[2] for row in shown}, {pk for (pk,) in people})

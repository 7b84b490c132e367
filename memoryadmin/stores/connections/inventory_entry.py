"""Enters what a store listed into the ledger. Call inside `write_lock`."""

from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from rest_framework import serializers

from memoryadmin.database.bulk import insert_rows
from memoryadmin.ledger import tombstones
from memoryadmin.ledger.acts import record_acts
from memoryadmin.ledger.ancestry import Person
from memoryadmin.ledger.fields import IdField, TextField
from memoryadmin.ledger.identity import record_uid
from memoryadmin.ledger.models import Event, Memory
from memoryadmin.ledger.stores_and_subjects import subject_ids
from memoryadmin.ledger.twins import join_strays
from memoryadmin.ledger.words import IN_STORE, Op, Outcome, Scope, State
from memoryadmin.privacy.rechecks import note_comebacks, suspected_comebacks
from memoryadmin.provenance.write_sources import listed_source
from memoryadmin.review.ungated_writes import review_listed
from memoryadmin.stores.commands.models import Command
from memoryadmin.stores.connections.models import Drift, Inventory, Sighting
from memoryadmin.traces.rules import masker_of
from memoryadmin_sdk.content import is_same_text

Listed = dict[str, Any]

MAX_RECORDS = 1000  # in a page

_TAKEN_OUT = (State.DELETED, State.EXPIRED, State.QUARANTINED)


class _RecordSerializer(serializers.Serializer[Any]):
    address = TextField(allow_blank=False)
    id = TextField(allow_blank=False)
    content = TextField(allow_null=True)
    written_at = serializers.DateTimeField(allow_null=True, default=None, default_timezone=UTC)
    expires_at = serializers.DateTimeField(allow_null=True, default=None, default_timezone=UTC)
    subject = IdField(optional=True)
    tenant = IdField(optional=True)
    scope = serializers.ChoiceField([word.value for word in Scope])


def enter_page(inventory: Inventory, page: Command) -> None:
    """Raises a `ValidationError` if an executor's answer is not a page."""
    project, masker = inventory.project, masker_of(inventory.project)
    records = masker.value(page.answer.get("records"))
    checked = _RecordSerializer.many_init(data=records, max_length=MAX_RECORDS)
    checked.is_valid(raise_exception=True)
    listed = {
        record_uid(project, inventory.store, record["address"], record["id"]): record
        for record in _of_the_living(inventory, checked.validated_data, page.created_at)
    }
    # Another copy may have listed the same records.
    twice = inventory.sightings.filter(memory__uid__in=listed).values_list("memory")
    inventory.records += len(listed) - len(set(twice))
    _note_sightings(inventory, dict.fromkeys(listed, True))

    known = Memory.objects.in_bulk(listed, field_name="uid")
    news = {uid: r for uid, r in listed.items() if _is_news(r, known.get(uid), page.created_at)}
    people = subject_ids(project, {person for r in news.values() if (person := _person(r))})
    events = record_acts(
        [_event(inventory, uid, record, page, people) for uid, record in news.items()]
    )
    # A record that spans showed without its address was known after all.
    joined = join_strays(project, {record["id"] for record in news.values()}, people.values())
    drift = {
        uid: kind
        for uid, record in news.items()
        if (kind := _drift(record, known.get(uid) or joined.get(uid)))
    }
    unseen = [uid for uid, kind in drift.items() if kind == Drift.Kind.WRITTEN]
    inventory.new_records += len(unseen)

    had: dict[Any, str] = {uid: m.content for uid, m in known.items() if m.state in IN_STORE}
    changed = [event for event in events if event.content and event.memory_id in drift]
    found = [listed_source(event, had.get(event.memory_id, "")) for event in changed]
    review_listed(project, found)
    note_comebacks(
        project, suspected_comebacks(project, found, is_first_listing=inventory.is_first)
    )
    for uid in unseen if inventory.is_first else ():
        del drift[uid]
    note_drift(inventory, drift)


def enter_absences(inventory: Inventory, check: Command) -> None:
    absent = [list(place) for place in check.answer["absent"]]
    places = check.payload["places"]
    uids = [record_uid(inventory.project, inventory.store, *place) for place in places]
    _note_sightings(inventory, {u: p not in absent for u, p in zip(uids, places, strict=True)})


def note_drift(inventory: Inventory, kinds: dict[UUID, Drift.Kind]) -> None:
    rows = [
        {"inventory_id": inventory.pk, "memory_id": u, "kind": str(k)} for u, k in kinds.items()
    ]
    insert_rows(Drift, rows)


def _note_sightings(inventory: Inventory, seen: dict[UUID, bool]) -> None:
    rows = [{"inventory_id": inventory.pk, "memory_id": u, "present": p} for u, p in seen.items()]
    insert_rows(Sighting, rows)


def _person(record: Listed) -> Person | None:
    return Person(record["tenant"], record["subject"]) if record["subject"] else None


def _of_the_living(inventory: Inventory, records: list[Listed], asked: datetime) -> list[Listed]:
    """Without those of people who were erased while the page was on its way."""
    people = {person for record in records if (person := _person(record))}
    erased = {p for p, at in tombstones.erased_at(inventory.project, people).items() if at >= asked}
    return [record for record in records if _person(record) not in erased]


def _is_news(record: Listed, memory: Memory | None, asked: datetime) -> bool:
    if memory is None:
        return True
    if memory.evidence == Outcome.ORDERED or memory.evidence_at >= asked:
        return False  # the listing may date from before that change, or from after it
    gives_age = bool(record["written_at"]) and memory.written_at is None
    gives_expiry = bool(record["expires_at"]) and memory.expires_at is None
    return gives_age or gives_expiry or _drift(record, memory) is not None


def _drift(record: Listed, memory: Memory | None) -> Drift.Kind | None:
    if memory is None or memory.state not in IN_STORE:
        return Drift.Kind.RETURNED if memory and memory.state in _TAKEN_OUT else Drift.Kind.WRITTEN
    is_same = record["content"] is None or is_same_text(memory.content, record["content"])
    return None if is_same else Drift.Kind.CHANGED


def _event(
    inventory: Inventory, uid: UUID, record: Listed, page: Command, people: dict[Person, int]
) -> Event:
    person, at = _person(record), page.finished_at or page.created_at
    return Event(
        project=inventory.project,
        store=inventory.store,
        at=at,
        op=Op.LIST,
        outcome=Outcome.LISTED,
        address=record["address"],
        record_id=record["id"],
        content=record["content"],
        written_at=record["written_at"] and min(record["written_at"], at),
        expires_at=record["expires_at"],
        layer=inventory.store.layer,
        scope=record["scope"],
        named_subject=record["subject"],
        subject_id=people[person] if person else None,
        memory_id=uid,
    )

"""Finds the rows of stores and subjects by name, creating those that are new."""

from collections.abc import Collection, Mapping
from typing import Any

from django.db.models import Exists, OuterRef

from memoryadmin.accounts.models import Project
from memoryadmin.database.bulk import chunks, insert_new_rows, select_models, select_rows
from memoryadmin.ledger.ancestry import Person
from memoryadmin.ledger.models import USER_IS_NOT_SUBJECT, Event, Store, Subject, Trace
from memoryadmin.ledger.observations import StoreName
from memoryadmin.ledger.spellings import match_key


def successors_of(stores: Collection[int]) -> dict[int, int]:
    """For those that were merged, the store that each now belongs to."""
    merged = "AND merged_into_id IS NOT NULL"
    return dict(select_rows(Store, ("id", "merged_into_id"), "id", stores, merged))


def find_stores(project: Project, layers: Mapping[StoreName, str]) -> dict[StoreName, Store]:
    def find() -> dict[StoreName, Store]:
        names, ours = {store.name for store in layers}, f"AND project_id = {project.pk:d}"
        stores = select_models(Store, "name", names, ours)
        for store in stores:
            store.project = project
        return {StoreName(store.name, store.provisional): store for store in stores}

    found = find()
    new = [
        Store(project=project, **store._asdict(), layer=layer)
        for store, layer in layers.items()
        if store not in found
    ]
    return find() if Store.objects.bulk_create(new, ignore_conflicts=True) else found


def drop_unused_stores(project: Project) -> None:
    """Remove the stores that have nothing left, as after a pattern grouped them into another."""
    unused = project.stores.all()
    for link in Store._meta.related_objects:
        pointing = link.related_model._default_manager.exclude(**{link.field.name: None})
        unused = unused.exclude(pk__in=pointing.values(link.field.name))
    unused.delete()


def known_subjects(project: Project, people: Collection[Person]) -> dict[Person, int]:
    ids, ours = {person.external_id for person in people}, f"AND project_id = {project.pk:d}"
    rows = select_rows(Subject, ("tenant", "external_id", "id"), "external_id", ids, ours)
    return {Person(tenant, external_id): pk for tenant, external_id, pk in rows}


def subject_ids(project: Project, people: Collection[Person]) -> dict[Person, int]:
    found = known_subjects(project, people)
    new = sorted(person for person in people if person not in found)
    rows = [{**person._asdict(), "match_key": match_key(person.external_id)} for person in new]
    insert_new_rows(Subject, [row | {"project_id": project.pk} for row in rows])
    return found | known_subjects(project, new)


def trace_ids(project: Project, otel_ids: Collection[str]) -> list[tuple[Any, ...]]:
    """Each of these OpenTelemetry ids that is stored, with its row's id."""
    return select_rows(
        Trace, ("otel_id", "id"), "otel_id", otel_ids, f"AND project_id = {project.pk:d}"
    )


def drop_unused_subjects(candidates: Collection[int]) -> None:
    """Remove subjects that a late span showed to be someone else, such as a user of a tenant."""
    for ids in chunks(candidates):
        Subject.objects.filter(
            ~Exists(Event.objects.filter(subject=OuterRef("pk"))),
            ~Exists(Event.objects.filter(USER_IS_NOT_SUBJECT, user=OuterRef("pk"))),
            ~Exists(Trace.objects.filter(user=OuterRef("pk"))),
            pk__in=ids,
            **dict.fromkeys(("facts", "holds", "restrictions", "aliases", "alias_of")),
        ).delete()

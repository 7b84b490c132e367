"""Finds the rows of stores and subjects by name, creating those that are new."""

from collections.abc import Collection, Mapping

from django.db.models import Exists, OuterRef

from memoryadmin.accounts.models import Project
from memoryadmin.database.bulk import chunks, insert_rows
from memoryadmin.ledger.ancestry import Person
from memoryadmin.ledger.identity import StoreName
from memoryadmin.ledger.models import Event, Store, Subject, Trace


def store_ids(project: Project, layers: Mapping[StoreName, str]) -> dict[StoreName, int]:
    def find() -> dict[StoreName, int]:
        return {
            StoreName(name, provisional): pk
            for names in chunks({store.name for store in layers})
            for name, provisional, pk in project.stores.filter(name__in=names).values_list(
                "name", "provisional", "pk"
            )
        }

    found = find()
    new = [
        {"project_id": project.pk, **store._asdict(), "layer": str(layer), "system": ""}
        for store, layer in layers.items()
        if store not in found
    ]
    insert_rows(Store, new)
    return find() if new else found


def subject_ids(project: Project, people: Collection[Person]) -> dict[Person, int]:
    def find(wanted: Collection[Person]) -> dict[Person, int]:
        return {
            Person(tenant, external_id): pk
            for ids in chunks({person.external_id for person in wanted})
            for tenant, external_id, pk in project.subjects.filter(external_id__in=ids).values_list(
                "tenant", "external_id", "pk"
            )
        }

    found = find(people)
    new = [person for person in people if person not in found]
    insert_rows(Subject, [{"project_id": project.pk, **person._asdict()} for person in new])
    return found | find(new)


def drop_unused_subjects(candidates: Collection[int]) -> None:
    """Remove subjects that a late span showed to be someone else, such as a user of a tenant."""
    for ids in chunks(candidates):
        Subject.objects.filter(
            ~Exists(Event.objects.filter(subject=OuterRef("pk"))),
            ~Exists(Event.objects.filter(user=OuterRef("pk"))),
            ~Exists(Trace.objects.filter(user=OuterRef("pk"))),
            pk__in=ids,
        ).delete()

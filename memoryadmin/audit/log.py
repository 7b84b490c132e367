from enum import Enum
from typing import Protocol
from uuid import UUID

from django.utils import timezone

from memoryadmin.audit.models import Entry
from memoryadmin.database.bulk import select_rows
from memoryadmin.database.locks import writing


class Author(Protocol):
    @property
    def project_id(self) -> int: ...
    @property
    def reference(self) -> str: ...


def record(action: str, actor: Author, **ids: int | UUID | Enum | None) -> None:
    """Append to the project's log. Free text has no place here, because nothing can erase it."""
    with writing(actor.project_id):
        latest = "ORDER BY number DESC LIMIT 1"
        last = select_rows(Entry, ("number", "hash"), "project_id", [actor.project_id], latest)
        number, previous = last[0] if last else (0, "")
        entry = Entry(
            project_id=actor.project_id,
            number=number + 1,
            at=timezone.now(),
            actor=actor.reference,
            action=action,
            ids={name: str(value) for name, value in ids.items() if value is not None},
        )
        entry.hash = entry.hash_after(previous)
        entry.save()


def first_broken_entry(project_id: int) -> int | None:
    """The number of the first entry that was altered or removed, if any."""
    previous = ""
    entries = Entry.objects.filter(project_id=project_id).order_by("number")
    for expected, entry in enumerate(entries.iterator(), start=1):
        if entry.number != expected or entry.hash != entry.hash_after(previous):
            return expected
        previous = entry.hash
    return None

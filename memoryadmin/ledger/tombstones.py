"""Keyed hashes of erased things, which keep late or repeated data from bringing them back."""

from collections.abc import Collection, Iterable
from datetime import datetime
from uuid import UUID

from memoryadmin.accounts.models import Project
from memoryadmin.database.bulk import insert_rows, select_rows
from memoryadmin.ledger.ancestry import Person
from memoryadmin.ledger.models import Tombstone


def subject_digest(project: Project, person: Person) -> UUID:
    return project.keyed_hash("subject", *person)


def trace_digest(project: Project, otel_id: str) -> UUID:
    return project.keyed_hash("trace", otel_id)


def thread_digest(project: Project, thread: str) -> UUID:
    return project.keyed_hash("thread", thread)


def bury(project: Project, digests: Iterable[UUID], cutoff: datetime) -> None:
    """A memory's uid is a keyed hash already, and serves as its digest."""
    rows = [{"project_id": project.pk, "digest": d, "cutoff": cutoff} for d in set(digests)]
    insert_rows(Tombstone, rows, replace_on="digest")


def cutoffs(digests: Collection[UUID]) -> dict[UUID, datetime]:
    return dict(select_rows(Tombstone, ("digest", "cutoff"), "digest", digests))


def erased_since(project: Project, person: Person, at: datetime) -> bool:
    return any(cutoff >= at for cutoff in cutoffs([subject_digest(project, person)]).values())

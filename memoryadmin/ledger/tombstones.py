"""Keyed hashes of erased things, which keep late or repeated data from bringing them back."""

from collections.abc import Collection, Iterable
from datetime import datetime
from uuid import UUID

from memoryadmin.accounts.models import Project
from memoryadmin.database.bulk import insert_rows, select_rows
from memoryadmin.ledger.ancestry import Person
from memoryadmin.ledger.models import Tombstone
from memoryadmin_sdk.content import mark_of


def subject_digest(project: Project, person: Person) -> UUID:
    return project.keyed_hash("subject", *person)


def id_digest(project: Project, external_id: str) -> UUID:
    """Of an id in whichever tenant."""
    return project.keyed_hash("id", external_id)


def opt_out_digest(project: Project, person: Person) -> UUID:
    """Buried while the person wants nothing remembered. It outlasts their erasure."""
    return project.keyed_hash("opted out", *person)


def trace_digest(project: Project, otel_id: str) -> UUID:
    return project.keyed_hash("trace", otel_id)


def thread_digest(project: Project, thread: str) -> UUID:
    return project.keyed_hash("thread", thread)


def content_digest(project: Project, person: Person, content: str) -> UUID:
    """With the person in it, another who says the same words is not affected."""
    return project.keyed_hash("content", *person, " ".join(content.casefold().split()))


def salt_of(project: Project) -> str:
    """The key with which executors mark what they erase, so as to know it again."""
    return project.keyed_hash("salt").hex


def record_digests(project: Project, person: Person | None, address: str, text: str) -> list[UUID]:
    """An erased text as the ledger knew it, and as the store's executor did."""
    digests = [content_digest(project, person, text)] if person else []
    return [*digests, UUID(mark_of(salt_of(project), address, text))] if address else digests


def bury(project: Project, digests: Iterable[UUID], cutoff: datetime) -> None:
    """A memory's uid is a keyed hash already, and serves as its digest."""
    rows = [{"project_id": project.pk, "digest": d, "cutoff": cutoff} for d in set(digests)]
    insert_rows(Tombstone, rows, replace_on="digest")


def lift(digests: Collection[UUID]) -> None:
    Tombstone.objects.filter(digest__in=digests).delete()


def cutoffs(digests: Collection[UUID]) -> dict[UUID, datetime]:
    return dict(select_rows(Tombstone, ("digest", "cutoff"), "digest", digests))

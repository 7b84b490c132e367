"""Keyed hashes of erased things, which keep late or repeated data from bringing them back."""

from collections.abc import Callable, Collection, Iterable
from datetime import datetime
from uuid import UUID

from django.utils import timezone

from memoryadmin.accounts.models import Project
from memoryadmin.database.bulk import insert_rows, select_rows
from memoryadmin.ledger import journal
from memoryadmin.ledger.ancestry import Person
from memoryadmin.ledger.models import Tombstone
from memoryadmin_sdk.content import mark_of

ANY_PART = ""  # a key whose tombstone says that the document has lost some parts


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


def part_digest(project: Project, memory: UUID, key: str) -> UUID:
    """Of a line or a field that was erased from this document."""
    return project.keyed_hash("part", memory.hex, key)


def salt_of(project: Project) -> str:
    """The key with which executors mark what they erase, so as to know it again."""
    return project.keyed_hash("salt").hex


def record_digests(project: Project, person: Person | None, address: str, text: str) -> list[UUID]:
    """An erased text as the ledger knew it, and as the store's executor did."""
    spellings = {person, person.canonical} if person else set()
    digests = [content_digest(project, spelling, text) for spelling in spellings]
    return [*digests, UUID(mark_of(salt_of(project), address, text))] if address else digests


def bury(project: Project, digests: Iterable[UUID], cutoff: datetime) -> None:
    """Here and in the journal, so that it also holds after a restore."""
    stones = [journal.TombstoneEntry(digest, cutoff) for digest in set(digests)]
    journal.write(project, journal.Entry(journal.Kind.BURIED, cutoff, stones=stones))
    erect(project, stones)


def bury_meanwhile(project: Project, digests: Iterable[UUID], cutoff: datetime) -> None:
    """For an erasure under way, which has its own entries in the journal.

    A memory's uid is a keyed hash already, and serves as its digest.
    """
    erect(project, [journal.TombstoneEntry(digest, cutoff) for digest in set(digests)])


def erect(
    project: Project, stones: Collection[journal.TombstoneEntry], request: UUID | None = None
) -> None:
    """The request's later checks look for those that have a place."""
    ours: dict[str, object] = {"project_id": project.pk}
    plain = [ours | {"digest": s.digest, "cutoff": s.cutoff} for s in stones if not s.place]
    marks = [ours | {"request": request} | s._asdict() for s in stones if s.place]
    for rows in (plain, marks):
        insert_rows(Tombstone, rows, replace_on="digest")


def lift(project: Project, digests: Collection[UUID]) -> None:
    if standing := cutoffs(digests):
        Tombstone.objects.filter(digest__in=standing).delete()
        stones = [journal.TombstoneEntry(*stone) for stone in standing.items()]
        entry = journal.Entry(journal.Kind.LIFTED, timezone.now(), stones=stones)
        journal.write_after_commit(project, entry)


def erased_at(project: Project, people: Iterable[Person]) -> dict[Person, datetime]:
    return _cutoffs_of(project, people, subject_digest)


def opted_out_at(project: Project, people: Iterable[Person]) -> dict[Person, datetime]:
    return _cutoffs_of(project, people, opt_out_digest)


def _cutoffs_of(
    project: Project, people: Iterable[Person], digest: Callable[[Project, Person], UUID]
) -> dict[Person, datetime]:
    """Those who have such a tombstone, under the id as it is spelt or in its canonical form."""
    digests = {p: {digest(project, spelling) for spelling in {p, p.canonical}} for p in people}
    buried = cutoffs(set().union(*digests.values()))
    found = {p: [buried[d] for d in theirs if d in buried] for p, theirs in digests.items()}
    return {person: max(times) for person, times in found.items() if times}


def buried_parts(project: Project, memory: UUID, keys: Iterable[str]) -> dict[str, UUID]:
    """The tombstones that these parts of the document have, by key."""
    named = {part_digest(project, memory, key): key for key in keys}
    return {named[digest]: digest for digest in cutoffs(named)}


def cutoffs(digests: Collection[UUID]) -> dict[UUID, datetime]:
    return dict(select_rows(Tombstone, ("digest", "cutoff"), "digest", digests))

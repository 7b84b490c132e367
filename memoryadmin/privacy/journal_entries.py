"""What erasures and restrictions enter in the journal. `recovery` reads it."""

from collections.abc import Collection, Mapping
from datetime import datetime
from uuid import UUID

from django.db.models import F
from django.utils import timezone

from memoryadmin.accounts.journal import guards
from memoryadmin.database.bulk import chunks
from memoryadmin.ledger.ancestry import Person
from memoryadmin.ledger.journal import Entry, Kind, TombstoneEntry
from memoryadmin.ledger.models import Memory, Redirect, Restriction
from memoryadmin.ledger.tombstones import ANY_PART, id_digest, part_digest, subject_digest
from memoryadmin.privacy.models import PrivacyRequest


def of_start(request: PrivacyRequest, people: list[UUID]) -> Entry:
    return Entry(Kind.STARTED, timezone.now(), _terms(request), people)


def of_erasure(
    request: PrivacyRequest,
    people: list[Person],
    memories: set[UUID],
    stones: list[TombstoneEntry],
    parts: Mapping[UUID, set[str]],
) -> Entry:
    """`parts` has the keys of the parts that documents lose."""
    now = timezone.now()
    documents = {each: keys for uid, keys in parts.items() for each in _with_earlier_uids([uid])}
    digests = (
        part_digest(request.project, uid, key)
        for uid, keys in documents.items()
        for key in (*keys, ANY_PART)
    )
    return Entry(
        Kind.ERASED,
        now,
        _terms(request),
        people=[subject_digest(request.project, person) for person in people],
        ids=[id_digest(request.project, person.external_id) for person in people],
        memories=_with_earlier_uids(memories),
        stones=[*stones, *(TombstoneEntry(digest, now) for digest in digests)],
        documents=list(documents),
    )


def of_removal(memory: Memory, at: datetime) -> Entry:
    return Entry(Kind.REMOVED, at, memories=_with_earlier_uids([memory.uid]))


def of_part_removal(memory: Memory, key: str, at: datetime) -> Entry:
    named = {"part": part_mark(memory, key)}
    return Entry(Kind.PART_REMOVED, at, named, memories=_with_earlier_uids([memory.uid]))


def part_mark(memory: Memory, key: str) -> str:
    return memory.project.keyed_hash("removed part", key).hex


def of_comeback(memory: Memory, traces: list[UUID]) -> Entry:
    now = timezone.now()
    stones = [TombstoneEntry(digest, now) for digest in traces]
    return Entry(Kind.CAME_BACK, now, memories=_with_earlier_uids([memory.uid]), stones=stones)


def note_restriction(request: PrivacyRequest, person: Person, subject_id: int) -> None:
    """As it now stands for one of the person's ids."""
    rows = Restriction.objects.filter(request=request.uid, subject=subject_id)
    stores = list(rows.values(name=F("store__name"), provisional=F("store__provisional")))
    who = subject_digest(request.project, person)
    guards.note(
        request.project,
        guards.Guard.RESTRICTION,
        f"{request.uid} {who}",
        about=who,
        request=_terms(request),
        is_lifted=not stores,
        lifted_at=request.lifted_at and request.lifted_at.isoformat(),
        type=request.type,
        named=request.named and list(request.named),
        person=list(person),
        stores=None if any(store["name"] is None for store in stores) else stores,
    )


def _terms(request: PrivacyRequest) -> dict[str, str]:
    names = ("uid", "digest", "identity", "law", "received_on")
    return {name: str(getattr(request, name)) for name in names}


def _with_earlier_uids(uids: Collection[UUID]) -> list[UUID]:
    """A backup may know a memory by the uid that it had before it proved to be another."""
    redirects = (
        row for some in chunks(uids) for row in Redirect.objects.filter(memory__uid__in=some)
    )
    return [*uids, *(redirect.uid for redirect in redirects)]

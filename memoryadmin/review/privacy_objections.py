"""What no policy may allow: writes against a person's erasure, restriction or wish."""

import re
from datetime import datetime
from uuid import UUID

from memoryadmin.accounts.models import Project
from memoryadmin.database.bulk import select_rows
from memoryadmin.ledger import tombstones
from memoryadmin.ledger.ancestry import Person
from memoryadmin.ledger.authorship import all_parts
from memoryadmin.ledger.models import Event, Restriction, Subject
from memoryadmin.ledger.observations import Source, is_by_hand
from memoryadmin.ledger.spellings import match_key
from memoryadmin.ledger.words import SourceType
from memoryadmin_sdk.parts import parts_of, spelt
from memoryadmin_sdk.paths import parsed

STALE = (
    "It brings back a part that was erased from this document. "
    "Read the document again, and make the change to that, without the erased part."
)
_BARE_TYPES = {
    *("entity", "person", "user", "individual", "organization", "organisation", "company", "team"),
    *("project", "place", "location", "city", "event", "product", "concept", "thing"),
}


def objection(
    project: Project,
    write: Event,
    source: Source,
    *,
    subject: Person | None,
    user: Person | None,
    began: datetime,
) -> str | None:
    """Why the write must leave no trace, if so."""
    erased = tombstones.erased_at(project, filter(None, (subject, user)))
    if any(cutoff >= began for cutoff in erased.values()):
        return "It dates from before this person's data was erased."
    if subject and _is_restricted(project, subject, write.store_id):
        return "The use of this person's data is restricted."
    whose = subject or user
    if whose and not is_by_hand(source) and tombstones.opted_out_at(project, [whose]):
        return "This person has asked that nothing more be remembered."
    may_return = is_said_anew(source) or _only_names_its_address(write)
    if not may_return and tombstones.cutoffs(erased_text(project, write, subject)):
        return "This was erased, and the person has not said it again."
    if not all(erased_parts_in(project, write.memory_id, write.content, source, user).values()):
        return STALE
    return None


def erased_parts_in(
    project: Project, uid: UUID | None, text: str | None, source: Source, user: Person | None
) -> dict[UUID, bool]:
    """The tombstones of the parts that a write adds, with whether each was said anew."""
    told = source.get("parts")
    if told is None:  # it replaces the whole record
        told = {part.key: source for part in parts_of(text or "")}
    if not (uid and (buried := tombstones.buried_parts(project, uid, told))):
        return {}
    # Another person's message may share a few words with the part by chance.
    is_the_person = bool(user and tombstones.erased_at(project, [user]))
    return {
        buried[part.key]: is_said_anew(told[part.key])
        and (is_the_person or _words(spelt(part.new)) <= _words(told[part.key].get("excerpt", "")))
        for part in all_parts(text)
        if part.key in buried
    }


def erased_text(project: Project, write: Event, subject: Person | None) -> list[UUID]:
    """The tombstones that this write's text would have."""
    return tombstones.record_digests(project, subject, write.address, write.content or "")


def is_said_anew(source: Source | None) -> bool:
    return bool(source and source["type"] in (SourceType.USER_MESSAGE, SourceType.PERSON))


def _only_names_its_address(write: Event) -> bool:
    """A graph's entity, which new facts need. A type such as “diabetic” is a fact itself."""
    match parsed(write.content):
        case {"name": write.address, "entityType": str(kind), **rest}:
            return not rest and kind.casefold() in _BARE_TYPES
    return False


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))


def _is_restricted(project: Project, person: Person, store_id: int) -> bool:
    key, ours = match_key(person.external_id), f"AND project_id = {project.pk:d}"
    alike = select_rows(Subject, ("id", *Person._fields), "match_key", [key], ours)
    same = [pk for pk, *name in alike if Person(*name).canonical == person.canonical]
    stores = select_rows(Restriction, ["store_id"], "subject_id", same)
    return any(store in (None, store_id) for (store,) in stores)

"""What no policy may allow: writes against a person's erasure, restriction or wish."""

from datetime import datetime

from memoryadmin.accounts.models import Project
from memoryadmin.database.bulk import select_rows
from memoryadmin.ledger import tombstones
from memoryadmin.ledger.ancestry import Person
from memoryadmin.ledger.models import Event, Restriction
from memoryadmin.ledger.observations import Source
from memoryadmin.ledger.words import SourceType


def objection(
    project: Project,
    write: Event,
    source: Source,
    *,
    subject: Person | None,
    user: Person | None,
    began: datetime,
) -> str | None:
    """Why the write must leave no trace, if so. Call inside `writing`."""
    people = [tombstones.subject_digest(project, person) for person in (subject, user) if person]
    whose = subject or user
    opted_out = [tombstones.opt_out_digest(project, whose)] if whose else []
    text = tombstones.record_digests(project, subject, write.address, write.content or "")
    buried = tombstones.cutoffs([*people, *opted_out, *text])

    if any(buried[digest] >= began for digest in people if digest in buried):
        return "It dates from before this person's data was erased."
    if select_rows(Restriction, ["id"], "subject_id", [write.subject_id], _of(write.store_id)):
        return "The use of this person's data is restricted."
    if buried.keys() & opted_out and source["type"] != SourceType.PERSON:
        return "This person has asked that nothing more be remembered."
    if buried.keys() & text:
        if not is_said_anew(source):
            return "This was erased, and the person has not said it again."
        tombstones.lift(text)
    return None


def is_said_anew(source: Source | None) -> bool:
    return bool(source and source["type"] in (SourceType.USER_MESSAGE, SourceType.PERSON))


def _of(store_id: int) -> str:
    return f"AND (store_id IS NULL OR store_id = {store_id:d})"

"""Records that a person wrote at an address which names no owner, such as a team's notes file.

Such a record is theirs only if nobody else wrote in it. Otherwise a member decides.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Exists, OuterRef, Q

from memoryadmin.database.bulk import chunks
from memoryadmin.ledger.acts import act_on, record_acts
from memoryadmin.ledger.models import USER_IS_NOT_SUBJECT, Event, Subject
from memoryadmin.ledger.words import TOOK_NO_EFFECT, Op, Outcome

_LANDED = Q(op=Op.WRITE) & ~Q(outcome__in=TOOK_NO_EFFECT)
_CHANGES = (_LANDED | Q(op__in=(Op.PROPOSE, Op.APPROVE, Op.LIST))) & Q(echo=False)


@dataclass(frozen=True)
class UnclaimedRecord:
    store_id: int
    address: str
    record_id: str
    texts: list[str]  # what it may read as, if nobody has changed it since
    is_cowritten: bool


def unclaimed_records(subject: Subject, theirs: Collection[int]) -> dict[UUID, UnclaimedRecord]:
    """`theirs` has the subjects of all the person's ids."""
    written = subject.events.filter(_LANDED | Q(op=Op.PROPOSE, outcome=Outcome.ALLOWED))
    unclaimed = written.filter(named_subject="", echo=False).exclude(address="")
    changes: dict[UUID, list[Event]] = defaultdict(list)
    for uids in chunks(set(unclaimed.exclude(memory=None).values_list("memory", flat=True))):
        for event in Event.objects.filter(_CHANGES, memory__in=uids).order_by("at", "pk"):
            changes[event.memory_id].append(event)  # type: ignore[index]
    return {
        uid: _record(events, theirs)
        for uid, events in changes.items()
        if not any(event.named_subject and event.subject_id in theirs for event in events)
    }


def assume_landed(subjects: Collection[Subject]) -> None:
    """The span of an allowed write may be among those that the erasure turns away."""
    people = Q(subject__in=subjects) | (Q(user__in=subjects) & USER_IS_NOT_SUBJECT)
    reported = Event.objects.filter(
        memory=OuterRef("memory"), op=Op.WRITE, write_id=OuterRef("write_id")
    )
    allowed = Event.objects.filter(people, op=Op.PROPOSE, outcome=Outcome.ALLOWED, named_subject="")
    unreported = allowed.exclude(address="").filter(~Exists(reported))
    record_acts([act_on(write, Op.WRITE, Outcome.ACCEPTED, at=write.at) for write in unreported])


def _record(events: list[Event], theirs: Collection[int]) -> UnclaimedRecord:
    own = [e for e in events if e.subject_id in theirs and e.op != Op.LIST]
    own_texts = {event.content for event in own}
    own_values = {event.value_hash for event in own} | {None, ""}
    landed = [e for e in events if e.op != Op.PROPOSE or e.outcome == Outcome.ALLOWED]
    is_cowritten = any(
        event.content not in own_texts
        if event.op == Op.LIST
        else event.subject_id not in theirs or event.base_hash not in own_values
        for event in landed
    )
    texts = [event.content for event in events if event.content is not None]
    first = events[0]
    return UnclaimedRecord(first.store_id, first.address, first.record_id, texts[-4:], is_cowritten)

"""The person's memories with their versions. Of a shared record, only what they added."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any
from uuid import UUID

from django.db.models import Q

from memoryadmin.database.bulk import chunks
from memoryadmin.ledger.authorship import all_parts, own_parts
from memoryadmin.ledger.event_rows import histories
from memoryadmin.ledger.history import History, Version, VersionStatus
from memoryadmin.ledger.models import USER_IS_NOT_SUBJECT, Event, Memory, Subject
from memoryadmin.ledger.observations import Source
from memoryadmin.ledger.words import Op, SourceType
from memoryadmin.privacy.export.omissions import Omissions, Withheld
from memoryadmin.privacy.footprint import plainly_theirs


def own_words(version: Version, source: Source | None, subjects: list[Subject]) -> str:
    """The passage that it or its part came from, only if the person themselves said it."""
    users = {fact.id: fact.user_id for fact in (*version.facts, *version.notes)}
    return _own_words(version, source, subjects, users)


def memories_of(subjects: list[Subject], omissions: Omissions) -> Iterator[dict[str, Any]]:
    own = {subject.pk for subject in subjects}
    for_everyone = Q(user__in=own, subject=None) & USER_IS_NOT_SUBJECT
    written = Event.objects.filter(
        Q(subject__in=own, subject_inferred=False) | for_everyone, op=Op.WRITE
    )
    since_anothers = Memory.objects.filter(uid__in=written.values("memory")).exclude(
        subject__in=own
    )
    rows = [
        *plainly_theirs(subjects).values_list("first_seen_at", "pk", "uid"),
        *since_anothers.values_list("first_seen_at", "pk", "uid"),
    ]
    for uids in chunks(uid for *_, uid in sorted(rows)):
        memories, folded = Memory.objects.in_bulk(uids, field_name="uid"), histories(uids)
        foreign = _others_versions(folded, own)
        told_by = Event.objects.filter(memory__uid__in=uids).filter(
            ~Q(op=Op.READ) | ~Q(source=None)
        )
        users = dict(told_by.values_list("pk", "user"))
        for uid in (uid for uid in uids if uid in memories and uid in folded):
            memory, history = memories[uid], folded[uid]
            is_shared = bool(foreign[uid]) or memory.subject_id not in own
            text, texts = memory.content, {i: v.content for i, v in enumerate(history.versions)}
            if is_shared:
                text, texts = _their_part(memory, history, own)
                omissions[Withheld.SHARED_RECORD] += 1
            yield {
                "text": text,
                "state": memory.state,
                "times_used": memory.use_count,
                "versions": [
                    {
                        "text": texts[i],
                        "at": version.decisive.at,
                        "learned_from": version.source["type"] if version.source else "unknown",
                        "your_words": _own_words(version, version.source, subjects, users),
                    }
                    for i, version in enumerate(history.versions)
                    if i in texts
                ],
                **({"withheld": Withheld.SHARED_RECORD.value} if is_shared else {}),
            }


def shared_among(
    store_id: int, listed: Mapping[tuple[str, str], str], own: set[int]
) -> set[tuple[str, str]]:
    """Which of these records, given by address and id with their text, others also wrote."""
    shared = set()
    for some in chunks({record_id for _, record_id in listed}):
        memories = Memory.objects.filter(store=store_id, record_id__in=some)
        rows = memories.values_list("uid", "address", "record_id")
        places = {row[0]: row[1:] for row in rows if row[1:] in listed}
        folded = histories(list(places))
        foreign, claimed = _others_versions(folded, own), _at_their_address(folded, own)
        for uid, history in folded.items():
            text = listed[places[uid]]
            # Where the address names no owner, words that we never saw written may be anyone's.
            is_known = uid in claimed or any(text in (v.content or "") for v in history.versions)
            if foreign[uid] or not is_known:
                shared.add(places[uid])
    return shared


def _at_their_address(uids: Collection[UUID], own: set[int]) -> set[UUID | None]:
    # With the subject in the query, SQLite would read all of the person's events for each chunk.
    named = Event.objects.filter(memory__uid__in=list(uids)).exclude(named_subject="")
    rows = named.values_list("memory__uid", "subject").distinct()
    return {uid for uid, subject in rows if subject in own}


def _built_on_unseen_text(folded: dict[UUID, History], claimed: set[UUID | None]) -> set[int]:
    """The proposals that changed a text which we never saw, as by appending to an old file."""
    proposals = Event.objects.filter(memory__uid__in=folded.keys() - claimed, op=Op.PROPOSE)
    rows = list(proposals.values_list("pk", "memory", "base_hash", "value_hash"))
    seen = {(uid, value) for _, uid, _, value in rows}
    return {pk for pk, uid, base, _ in rows if base and (uid, base) not in seen}


def _others_versions(folded: dict[UUID, History], own: set[int]) -> dict[UUID, set[int]]:
    """Which of each memory's versions another person wrote, or nobody that we know."""
    at_their_address = _at_their_address(folded, own)
    unseen = _built_on_unseen_text(folded, at_their_address)

    def is_foreign(uid: UUID, version: Version) -> bool:
        fact = version.decisive
        if any(each.id in unseen for each in version.facts):
            return True
        if version.fate == VersionStatus.SIGHTED and fact.address:  # a read shows no author
            return uid not in at_their_address and any(
                other.fate != VersionStatus.SIGHTED for other in folded[uid].versions
            )
        return fact.subject_id is not None and fact.subject_id not in own

    return {
        uid: {i for i, version in enumerate(history.versions) if is_foreign(uid, version)}
        for uid, history in folded.items()
    }


def _their_part(
    memory: Memory, history: History, own: set[int]
) -> tuple[str, dict[int, str | None]]:
    """What is left of their parts, and what each of their versions added."""
    theirs = {key for key, each in own_parts(memory.uid, own).items() if not each.is_inferred}
    unseen, texts = set(theirs), dict[int, str | None]()
    for i, version in enumerate(history.versions):
        if added := [part for part in all_parts(version.content) if part.key in unseen]:
            unseen.difference_update(part.key for part in added)
            texts[i] = "\n".join(part.shown for part in added)
    return "\n".join(p.shown for p in all_parts(memory.content) if p.key in theirs), texts


def _own_words(
    version: Version,
    source: Source | None,
    subjects: list[Subject],
    user_of: Mapping[int, int | None],
) -> str:
    if not (source and source["type"] == SourceType.USER_MESSAGE and "passage" in source):
        return ""
    users = {user_of.get(fact.id) for fact in (*version.facts, *version.notes)} - {None}
    is_their_run = bool(users) and users <= {subject.pk for subject in subjects}
    is_their_voice = source.get("name", "") in ("", *(subject.external_id for subject in subjects))
    return source["excerpt"][slice(*source["passage"])] if is_their_run and is_their_voice else ""

"""Catches erased data that comes back: when spans show it, and by asking the stores again."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID

from django.db.models import F, Min, QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.models import Project
from memoryadmin.audit import log as audit
from memoryadmin.database.bulk import chunks
from memoryadmin.database.locks import write_lock
from memoryadmin.jobs.models import Job
from memoryadmin.jobs.queue import Work, enqueue
from memoryadmin.ledger import journal, tombstones
from memoryadmin.ledger.ancestry import Person
from memoryadmin.ledger.holds import held_in
from memoryadmin.ledger.models import Event, Memory, Subject, Trace
from memoryadmin.ledger.scrub import ScrubTargets, scrub
from memoryadmin.ledger.words import IN_STORE, Op
from memoryadmin.notifications.notices import Topic, notify
from memoryadmin.privacy import journal_entries, notices
from memoryadmin.privacy.late_traces import remove_late_traces
from memoryadmin.privacy.models import Comeback, PrivacyRequest
from memoryadmin.privacy.part_comebacks import (
    note_part_comeback,
    remove_part_comeback,
    with_erased_parts,
)
from memoryadmin.privacy.unnamed_traces import COMMIT_MARGIN
from memoryadmin.provenance.write_sources import Sourced
from memoryadmin.review.privacy_objections import is_said_anew
from memoryadmin.stores.commands.models import Command, StoreReplica
from memoryadmin.stores.commands.outbox import order
from memoryadmin.stores.commands.repairs import delete_all
from memoryadmin.traces import inbox

FIRST_RECHECK, LAST_RECHECK = timedelta(minutes=1), timedelta(days=90)
GRACE = timedelta(seconds=20)


class Suspect(NamedTuple):
    """A version that has an erased text, or is of a person who wants nothing remembered."""

    item: Sourced
    digests: list[UUID]
    is_unwanted: bool
    only_parts: bool = False


def suspected_comebacks(
    project: Project, found: Sequence[Sourced], *, is_first_listing: bool = False
) -> list[Suspect]:
    """What passed the gate has met the same tombstones there."""
    if not project.tombstones.exists():
        return []
    observed = [item for item in found if not item.event.write_id]
    subjects = Subject.objects.in_bulk({item.event.subject_id for item in observed} - {None})
    wishes = tombstones.opted_out_at(project, [row.person for row in subjects.values()])
    suspects = []
    for item in observed:
        person = subjects[item.event.subject_id].person if item.event.subject_id else None
        texts = tombstones.record_digests(project, person, item.event.address, item.text)
        wish = person and wishes.get(person)
        is_unwanted = bool(wish and _was_written_after(wish, item.event, is_first_listing))
        suspects.append(Suspect(item, texts, is_unwanted))
    buried = tombstones.cutoffs({digest for each in suspects for digest in each.digests})
    whole = [each for each in suspects if each.is_unwanted or buried.keys() & each.digests]
    return whole + [Suspect(item, [], False, True) for item in with_erased_parts(project, found)]


def note_comebacks(project: Project, suspects: Sequence[Suspect]) -> None:
    """Call inside `write_lock`."""
    for item, digests, is_unwanted, only_parts in suspects:
        event = item.event
        due_at = timezone.now() + GRACE * (event.op == Op.WRITE and not is_unwanted)
        if only_parts:
            note_part_comeback(project, item, due_at)
        elif is_unwanted or not is_said_anew(item.source):
            which = {"project": project, "memory_id": event.memory_id, "only_parts": False}
            Comeback.objects.get_or_create({"due_at": due_at}, **which)
        else:
            tombstones.lift(project, digests)
            project.comebacks.filter(memory__uid=str(event.memory_id), only_parts=False).delete()


def _was_written_after(wish: datetime, event: Event, is_first_listing: bool) -> bool:
    """A listed record with no date is new if an earlier inventory did not have it."""
    if event.op == Op.LIST:
        return event.written_at > wish if event.written_at else not is_first_listing
    return event.op == Op.WRITE and event.at > wish


def remove_comebacks(project: Project) -> None:
    """Delete each from its store, and then from here."""
    due = project.comebacks.filter(due_at__lte=timezone.now())
    with inbox.emptied(project):
        memories = project.memories.filter(uid__in=due.values("memory"))
        due.exclude(memory__in=memories.values("uid")).delete()
        memories = memories.exclude(held_in(project.pk).rows())
        documents = memories.filter(uid__in=due.filter(only_parts=True).values("memory"))
        ordered = sum(remove_part_comeback(project, memory) for memory in documents[:50])
        memories = memories.filter(uid__in=due.filter(only_parts=False).values("memory"))
        if there := list(memories.filter(state__in=IN_STORE).exclude(evidence="overtaken")[:250]):
            delete_all(there, Op.DELETE)
        if count := len(there) + ordered:
            _tell(project, count, notices.page_of(project, _requests_that_erased(project, there)))
        for memory in memories.exclude(evidence="ordered").exclude(pk__in=[m.pk for m in there])[
            :50
        ]:
            if memory.state in IN_STORE:  # it has become another text
                due.filter(memory=memory).delete()
                continue
            traces = dict(Trace.objects.filter(events__memory=memory).values_list("pk", "otel_id"))
            digests = [tombstones.trace_digest(project, otel_id) for otel_id in traces.values()]
            entry = journal_entries.of_comeback(memory, digests)
            journal.write(project, entry)
            tombstones.erect(project, entry.stones)
            scrub(ScrubTargets(project.pk, traces=set(traces), memories={memory.uid}))
            enqueue(project.pk, Job.Kind.PURGE, [Work(project.pk)])


def _requests_that_erased(project: Project, memories: list[Memory]) -> QuerySet[PrivacyRequest]:
    marks = [
        digest
        for memory in memories
        for digest in tombstones.record_digests(project, None, memory.address, memory.content)
    ]
    stones = project.tombstones.filter(digest__in=marks)
    return project.privacy_requests.filter(uid__in=stones.values("request"))


def _deletions_of(project: Project, ids: Sequence[str]) -> QuerySet[PrivacyRequest]:
    digests = [tombstones.subject_digest(project, Person("", each)) for each in ids[:900]]
    return project.privacy_requests.filter(type=PrivacyRequest.Type.DELETION, digest__in=digests)


def order_rechecks(project: Project) -> None:
    """After a minute, an hour later, and then daily. One listing serves every due request."""
    now = timezone.now()
    due = project.privacy_requests.filter(recheck_at__lte=now)
    inbox.record_all(project)
    searched_at = now - COMMIT_MARGIN
    since = due.aggregate(at=Min(Coalesce("searched_at", "created_at")))["at"]
    late = remove_late_traces(project, since, searched_at)
    with write_lock(project.pk):
        project.privacy_requests.exclude(recheck_at=None).update(searched_at=searched_at)
        if late.traces:
            text = f"New traces contained an erased person's id. Traces deleted: {late.traces:,}."
            if doubtful := late.doubtful_memories:
                text += f" They also wrote memories with no owner, which need a look: {doubtful:,}."
            path = notices.page_of(project, _deletions_of(project, late.ids))
            notify(project, Topic.PRIVACY, text, path=path)
        uids = [str(uid) for uid in due.values_list("uid", flat=True)[:900]]
        rows = project.tombstones.filter(request__in=uids).values_list("digest", "place", "cutoff")
        payload = {
            "requests": uids,
            "salt": tombstones.salt_of(project),
            "marks": [digest.hex for digest, _, _ in rows],
            "places": {place.hex: at.isoformat() for _, place, at in rows if place},
        }
        for copy in (
            StoreReplica.objects.filter(store__project=project, retired_at=None) if rows else ()
        ):
            # An offline copy gets one order that grows, not one a day.
            waiting = copy.commands.filter(kind=Command.Kind.RECHECK, state=Command.State.PENDING)
            if not any(set(uids) <= set(command.payload["requests"]) for command in waiting):
                order(Command.Kind.RECHECK, copy.store, [copy], payload)
        for request in project.privacy_requests.filter(uid__in=uids):
            age = now - (request.completed_at or now)
            pause = timedelta(hours=1 if age < timedelta(hours=1) else 24)
            request.recheck_at = now + pause if age < LAST_RECHECK else None
            request.save(update_fields=["recheck_at"])


def answered_rechecks() -> QuerySet[Command]:
    return Command.objects.filter(kind=Command.Kind.RECHECK).exclude(state=Command.State.PENDING)


def enter_rechecks(project: Project) -> None:
    answered = answered_rechecks().filter(project=project)
    for command in answered:
        with write_lock(project.pk):
            is_ours = answered.filter(pk=command.pk).delete()[0]
            if not is_ours or command.state != Command.State.DONE:
                continue
            requests = project.privacy_requests.filter(uid__in=command.payload["requests"])
            if not command.partial:
                requests.update(rechecked_at=command.finished_at)
            returned = Counter(
                uid
                for marks in chunks(map(UUID, command.answer or ()))
                for uid in project.tombstones.filter(digest__in=marks).values_list(
                    "request", flat=True
                )
            )
            for request in requests.filter(uid__in=list(filter(None, returned))):
                count = returned[request.uid]
                requests.filter(pk=request.pk).update(returned=F("returned") + count)
                _tell(project, count, request.get_absolute_url())


def _tell(project: Project, count: int, path: str) -> None:
    audit.record("erased.returned", Actor.server(project), count=count)
    text = (
        "A store had data that a person asked you to delete or to stop remembering. "
        f"Records deleted again: {count:,}."
    )
    notify(project, Topic.PRIVACY, text, path=path)

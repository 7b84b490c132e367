"""Whether some runs and memories have the data of a person who is restricted or being erased."""

from collections.abc import Collection, Iterable
from enum import Enum, auto
from typing import Any
from uuid import UUID

from memoryadmin.accounts.models import Project
from memoryadmin.database.bulk import chunks
from memoryadmin.ledger.aliases import spellings_of, with_aliases
from memoryadmin.ledger.ancestry import Family, Person
from memoryadmin.ledger.arrivals import OUTLINE
from memoryadmin.ledger.models import Event, Memory, Restriction, Trace
from memoryadmin.ledger.tombstones import cutoffs, id_digest, subject_digest, trace_digest
from memoryadmin.ledger.words import Op

EARLIER_RUNS = 200  # of a thread, whose messages a prompt may repeat


class Bar(Enum):
    RESTRICTED = auto()
    BEING_ERASED = auto()


def bar_on(
    project: Project,
    traces: Iterable[Trace | None],
    memories: Iterable[UUID | None] = (),
    subjects: Iterable[int | None] = (),
    *,
    named: Collection[Person] = (),
    digests: Collection[UUID] = (),
) -> Bar | None:
    """`named` people need have no row, and `digests` are of ids, as in tombstones."""
    restrictions = Restriction.objects.filter(subject__project=project)
    # A request counts from when it is made, before the worker or a member has acted on it.
    requests = project.privacy_requests.filter(completed_at=None).exclude(type="access")
    if not (restrictions.exists() or requests.exists()):
        return None
    runs = [run for trace in traces if trace for run in _with_thread(trace)]
    pks, people = _people_in(runs, {uid for uid in memories if uid})
    people.update(named)
    pks.update(pk for pk in subjects if pk)
    pks.update(row.pk for row in spellings_of(project.pk, people))
    rows = [row for some in chunks(pks) for row in with_aliases(some)]
    people.update(row.person for row in rows)

    asked = {
        type_
        for some in chunks({*digests, *_digests_of(project, people)})
        for type_ in requests.filter(digest__in=some).values_list("type", flat=True)
    }
    if "deletion" in asked or cutoffs([trace_digest(project, run.otel_id) for run in runs]):
        return Bar.BEING_ERASED
    if asked or any(restrictions.filter(subject__in=some).exists() for some in chunks(rows)):
        return Bar.RESTRICTED
    ids = restrictions.values_list("subject__tenant", "subject__external_id") if digests else ()
    is_named = not _digests_of(project, map(Person._make, ids)).isdisjoint(digests)
    return Bar.RESTRICTED if is_named else None


def _digests_of(project: Project, people: Iterable[Person]) -> set[UUID]:
    return {
        digest
        for person in people
        for spelling in (person, person.canonical)
        for digest in (subject_digest(project, spelling), id_digest(project, spelling.external_id))
    }


def _with_thread(trace: Trace) -> list[Trace]:
    earlier = Trace.objects.filter(
        project=trace.project_id, thread=trace.thread, started_at__lt=trace.started_at
    )
    return [trace, *earlier.order_by("-started_at")[:EARLIER_RUNS]] if trace.thread else [trace]


def _people_in(runs: Collection[Trace], memories: set[Any]) -> tuple[set[int], set[Person]]:
    """The runs' users, and whoever owns or wrote in these memories or those of the runs."""
    pks: set[int | None] = {run.user_id for run in runs}
    for some in chunks(runs):
        events = Event.objects.filter(trace__in=some).values_list("user", "subject", "memory")
        for user, subject, memory in events.distinct():
            pks |= {user, subject}
            memories.update([memory] if memory else [])
    for uids in chunks(memories):
        pks.update(Memory.objects.filter(uid__in=uids).values_list("subject", flat=True))
        writes = Event.objects.filter(memory__in=uids, op__in=(Op.WRITE, Op.PROPOSE))
        pks.update(pk for pair in writes.values_list("user", "subject").distinct() for pk in pair)
    people = {
        person
        for run in runs
        if run.serves_several
        for person in Family(run.spans.values_list(*OUTLINE, named=True)).people()
    }
    return {pk for pk in pks if pk}, people

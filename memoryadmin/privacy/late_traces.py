"""Removes traces that name no user, have an erased person's id, and came after the erasure."""

from collections import defaultdict
from datetime import datetime
from typing import NamedTuple

from django.utils import timezone

from memoryadmin.accounts.models import Project
from memoryadmin.database.bulk import chunks
from memoryadmin.database.locks import exclusive_lock
from memoryadmin.jobs.models import Job
from memoryadmin.jobs.queue import Work, enqueue
from memoryadmin.ledger import tombstones
from memoryadmin.ledger.holds import held_in
from memoryadmin.ledger.mentions import distinctive_ids_in
from memoryadmin.ledger.models import Event, Memory
from memoryadmin.ledger.scrub import ScrubTargets, scrub
from memoryadmin.ledger.spellings import match_key
from memoryadmin.ledger.words import Op
from memoryadmin.privacy.models import Comeback
from memoryadmin.privacy.unnamed_traces import unnamed_texts

SPANS_A_LOOKUP = 2000


class Removed(NamedTuple):
    traces: int = 0
    doubtful_memories: int = 0  # those traces wrote them for nobody, without the id in them
    ids: tuple[str, ...] = ()


def remove_late_traces(project: Project, since: datetime, until: datetime) -> Removed:
    """A memory with no owner that has the id goes too."""
    if not (sightings := _sightings(project, since)):
        return Removed()
    with exclusive_lock(project.pk):
        if (held := held_in(project.pk)).everything:
            return Removed()
        traces: dict[int, str] = {}
        written = set[Memory]()
        for pks in chunks(set().union(*sightings.values())):
            kept = Event.objects.filter(held.rows(), trace__in=pks).values("trace")
            late = project.traces.filter(pk__in=pks, user=None, kept_since__lte=until)
            late = late.exclude(pk__in=kept)
            traces |= dict(late.values_list("pk", "otel_id"))
            writes = Event.objects.filter(trace__in=late, op=Op.WRITE).values("memory")
            written.update(Memory.objects.filter(uid__in=writes, subject=None))
        theirs = {m for m in written if distinctive_ids_in(m.content) & sightings.keys()}
        for memory in theirs:
            which = {"project": project, "memory_id": memory.uid, "only_parts": False}
            Comeback.objects.get_or_create({"due_at": timezone.now()}, **which)
        if traces:
            digests = [tombstones.trace_digest(project, otel_id) for otel_id in traces.values()]
            tombstones.bury(project, digests, timezone.now())
            scrub(ScrubTargets(project.pk, traces=set(traces)))
            enqueue(project.pk, Job.Kind.PURGE, [Work(project.pk)])
    return Removed(len(traces), len(written - theirs), tuple(sightings))


def _sightings(project: Project, since: datetime) -> dict[str, set[int]]:
    """The traces, by erased id. A person who has come back is no longer looked for."""
    found: dict[str, set[int]] = defaultdict(set)
    for spans in chunks(unnamed_texts(project, since), SPANS_A_LOOKUP):
        seen: dict[str, set[int]] = defaultdict(set)
        for trace, text in spans:
            for external_id in distinctive_ids_in(text):
                seen[external_id].add(trace)
        ids = {tombstones.id_digest(project, external_id): external_id for external_id in seen}
        for digest in tombstones.cutoffs(ids):
            found[ids[digest]] |= seen[ids[digest]]
    return {
        external_id: traces
        for external_id, traces in found.items()
        if not project.subjects.filter(match_key=match_key(external_id)).exists()
    }

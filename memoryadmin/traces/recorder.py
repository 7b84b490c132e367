"""Reads masked spans with a project's rules, and enters them in the ledger."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from django.db import InterfaceError, OperationalError, transaction
from django.utils import timezone

from memoryadmin.accounts.models import Project
from memoryadmin.database.bulk import insert_rows, select_rows
from memoryadmin.database.locks import recorder_lock
from memoryadmin.jobs.models import Job
from memoryadmin.jobs.queue import Work, enqueue
from memoryadmin.jobs.worker import finish
from memoryadmin.ledger.observations import Observation
from memoryadmin.ledger.signals import evaluations_arrived
from memoryadmin.ledger.span_writer import record_spans
from memoryadmin.ledger.stores_and_subjects import trace_ids
from memoryadmin.ledger.words import EVALUATION, Role
from memoryadmin.stores.commands.pending_writes import end_writes
from memoryadmin.traces.clock_doubt import SentTimes, earliest_starts
from memoryadmin.traces.dialects.declared import write_id_of
from memoryadmin.traces.models import SpanCount
from memoryadmin.traces.reader import Reader
from memoryadmin.traces.rules import reader_of
from memoryadmin.traces.stored_spans import MaskedSpan

logger = logging.getLogger(__name__)


class Reading(NamedTuple):
    reader: Reader
    observations: list[Observation]


def record(
    project: Project,
    spans: Sequence[MaskedSpan],
    *,
    sent: Sequence[SentTimes] = (),
    rejections: Sequence[tuple[str, str]] = (),
    read: Reading | None = None,
    job: Job | None = None,
    is_last: bool = True,
) -> int:
    """Returns how many spans were new.

    `read` is what the caller has read them as. `job` is the inbox's, if they have waited there,
    and ends with the last of its spans.
    """
    reader = read.reader if read else reader_of(project)
    observations = read.observations if read else [reader.observe(*masked) for masked in spans]
    counts = Counter((service, SpanCount.Kind.REJECTED, why) for service, why in rejections)
    with recorder_lock(project.pk, gives_way=bool(job)):
        if job and not Job.objects.filter(pk=job.pk, token=job.token).exists():
            return 0  # an erasure has recorded them meanwhile
        if (changed := reader_of(project)) != reader:  # its rescan may be over already
            observations = [changed.observe(*masked) for masked in spans]
        cuts = {(span.trace_id, span.span_id): span.cuts for span, _ in spans if span.cuts}
        earliest = earliest_starts(project, sent)
        end_writes(project, {write_id_of(span) for span, _ in spans} - {""})
        stored = _store(project, observations, earliest, job.at if job else None)
        if ratings := [span for span, _ in spans if span.name == EVALUATION]:
            evaluations_arrived.send(None, project=project, spans=ratings)
        new = [span for span in stored if span.role != Role.LOG]
        counts.update((span.service, SpanCount.Kind.RECEIVED, span.dialect) for span in new)
        for span in stored if cuts else ():
            reasons = cuts.get((span.trace_id, span.span_id), ())
            counts.update((span.service, SpanCount.Kind.CUT, why) for why in reasons)
        _add_counts(project, counts)
        if job and is_last:
            finish([job])
    return len(new)


def _store(
    project: Project,
    spans: list[Observation],
    earliest: Mapping[str, datetime],
    accepted_at: datetime | None,
) -> list[Observation]:
    """A fault of ours must cost no span, nor leave one in the inbox, where no erasure finds it."""
    try:
        with transaction.atomic():
            return record_spans(project, spans, earliest, accepted_at)
    except (InterfaceError, OperationalError):
        raise
    except Exception:
        by_trace = defaultdict(list)
        for span in spans:
            by_trace[span.trace_id].append(span)
        if len(by_trace) > 1:
            singly = (_store(project, some, earliest, accepted_at) for some in by_trace.values())
            return [span for stored in singly for span in stored]
        logger.exception("A trace is stored without its memory events, and will be read again.")
    bare = [replace(span, events=[], checkpoint=None) for span in spans]
    stored = record_spans(project, bare, earliest, accepted_at)
    enqueue(project.pk, Job.Kind.REREAD, [Work(pk) for _, pk in trace_ids(project, by_trace)])
    return stored


def _add_counts(project: Project, counts: Counter[tuple[str, SpanCount.Kind, str]]) -> None:
    columns, services = ("service", "kind", "label", "count"), {key[0] for key in counts}
    ours = f"AND project_id = {project.pk:d}"
    before = {row[:3]: row[3] for row in select_rows(SpanCount, columns, "service", services, ours)}
    shared = {"project_id": project.pk, "last_at": timezone.now()}
    rows = [
        dict(zip(columns, (*map(str, key), count + before.get(key, 0)), strict=True)) | shared
        for key, count in counts.items()
    ]
    insert_rows(SpanCount, rows, replace_on="project_id, service, kind, label")

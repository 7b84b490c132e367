"""Infers the sources of observed writes, after ingest has answered."""

import time
from collections import defaultdict
from dataclasses import replace

from celery import shared_task

from memoryadmin.accounts.models import Project
from memoryadmin.core.jobs import alone, isolated
from memoryadmin.database.locks import writing
from memoryadmin.ingest import dialects
from memoryadmin.ingest.dialects.base import Message
from memoryadmin.ingest.stored import restore
from memoryadmin.ledger.folding import refold, set_sources
from memoryadmin.ledger.merging import merge_unnamed
from memoryadmin.ledger.models import Event, Span, Trace
from memoryadmin.ledger.observations import Source
from memoryadmin.ledger.words import Op
from memoryadmin.provenance.matching import candidates, infer_source

BATCH = 400
GATHER_SECONDS = 0.5  # while spans stream in, a few large commits disturb ingest less than many

Timeline = list[tuple[int, Message]]  # each message, and from when the run could know it


@shared_task(name="provenance.analyse")
@alone
def analyse() -> None:
    waiting = Trace.objects.filter(awaits_analysis=True)
    for project in Project.objects.filter(pk__in=waiting.values("project")):
        with isolated(project):
            while traces := list(waiting.filter(project=project).order_by("pk")[:BATCH]):
                _analyse(project, traces)
                if len(traces) < BATCH and waiting.filter(project=project).exists():
                    time.sleep(GATHER_SECONDS)


def _analyse(project: Project, traces: list[Trace]) -> None:
    sources = _new_sources(traces)
    with writing(project.pk, in_bulk=True):
        # A trace that changed meanwhile keeps its flag, and is analysed again.
        rows = Trace.objects.filter(pk__in=[trace.pk for trace in traces])
        revisions = dict(rows.values_list("pk", "revision"))
        settled = {trace.pk: trace for trace in traces if revisions.get(trace.pk) == trace.revision}
        rows.filter(pk__in=settled).update(awaits_analysis=False)
        set_sources(
            project.pk, {w: source for w, source in sources.items() if w.trace_id in settled}
        )
        refold(project.pk, merge_unnamed(list(settled.values())))


def _new_sources(traces: list[Trace]) -> dict[Event, Source | None]:
    events = Event.objects.filter(trace__in=traces, op=Op.WRITE, echo=False)
    writes = [
        write
        for write in events.only(
            "trace", "span_id", "content", "patch", "source", "memory", "at", "write_id"
        )
        if (write.content or write.patch) and (not write.source or write.source["inferred"])
    ]
    timelines: dict[int | None, Timeline] = defaultdict(list)
    ends: dict[tuple[int | None, str], int] = {}
    rows = Span.objects.filter(trace__in={write.trace_id for write in writes})
    for row in sorted(rows, key=lambda row: (row.start_ns, row.span_id)):
        ends[row.trace_id, row.span_id] = row.end_ns
        with isolated(row):
            timelines[row.trace_id] += _timeline(row)

    sources = {}
    for write in writes:
        written = ends.get((write.trace_id, write.span_id), 0)
        context = candidates(message for at, message in timelines[write.trace_id] if at <= written)
        found = infer_source(write.patch["new"] if write.patch else write.content or "", context)
        if (source := found if found["inferred"] else None) != write.source:
            sources[write] = source
    return sources


def _timeline(row: Span) -> Timeline:
    span = restore(row)
    said = [(row.start_ns, message) for message in dialects.inputs(span)]
    said += [(row.end_ns, message) for message in dialects.outputs(span)]
    return [(at, replace(message, id=row.span_id)) for at, message in said]

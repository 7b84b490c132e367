"""Infers the sources of observed writes, after ingest has answered."""

from dataclasses import replace

from celery import shared_task

from memoryadmin.database.locks import writing
from memoryadmin.ingest import dialects
from memoryadmin.ingest.observing import restore
from memoryadmin.ingest.spans import Span
from memoryadmin.ledger.folding import refold
from memoryadmin.ledger.models import Event, Trace
from memoryadmin.ledger.observations import Source
from memoryadmin.ledger.words import Op, Role, SourceType
from memoryadmin.provenance.matching import candidates, infer_source

BATCH = 100


@shared_task(name="provenance.analyse")
def analyse() -> None:
    while traces := list(Trace.objects.filter(awaits_analysis=True).order_by("pk")[:BATCH]):
        for trace in traces:
            _analyse(trace)


def _analyse(trace: Trace) -> None:
    rows = list(trace.spans.order_by("start_ns", "span_id"))
    spans = [(restore(row), row.role) for row in rows]
    ends = {row.span_id: row.end_ns for row in rows}
    writes = trace.events.filter(op=Op.WRITE, echo=False).exclude(content=None)
    sources = {
        write: _source(write.content or "", spans, ends.get(write.span_id, 0))
        for write in writes
        if not write.source or write.source["inferred"]
    }
    with writing(trace.project_id):
        # A trace that grew meanwhile keeps its flag, and is analysed again.
        unchanged = Trace.objects.filter(pk=trace.pk, span_count=trace.span_count)
        if unchanged.update(awaits_analysis=False):
            changed = [write for write, source in sources.items() if source != write.source]
            for write in changed:
                Event.objects.filter(pk=write.pk).update(source=sources[write])
            refold(trace.project_id, {write.memory_id for write in changed if write.memory_id})


def _source(content: str, spans: list[tuple[Span, str]], written_ns: int) -> Source | None:
    context = [
        replace(message, id=span.span_id)
        for span, role in spans
        if span.start_ns <= written_ns
        for message in dialects.messages(span)
        # Of a span still open at the write, only what it was given can have come first.
        if span.end_ns <= written_ns or (message.type != SourceType.MODEL and role != Role.TOOL)
    ]
    source = infer_source(content, candidates(context))
    return source if source["inferred"] else None

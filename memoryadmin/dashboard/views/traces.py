from typing import Any

from django.db.models import Count, Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.pages import paginate
from memoryadmin.dashboard.links import linked_filters
from memoryadmin.dashboard.timeline import Row, lay_out
from memoryadmin.decisions.models import Decision
from memoryadmin.ledger.models import Checkpoint, Trace
from memoryadmin.ledger.observations import unix_ns_of
from memoryadmin.ledger.queries import TraceFilter
from memoryadmin.ledger.words import EVALUATION, Op
from memoryadmin.traces import dialects
from memoryadmin.traces.dialects.values import parsed
from memoryadmin.traces.stored_spans import restore

MAX_ROWS = 1000
COLUMNS = {
    "Trace": "otel_id",
    "Name": "name",
    "Agent": "service",
    "Release": "release",
    "Person": "user__external_id",
    "Thread": "thread",
    "Started": "started_at",
    "Spans": "span_count",
}


def with_activity(traces: QuerySet[Trace] | list[Trace]) -> list[Trace]:
    """The same traces, each with how many writes and retrievals it holds."""
    pks = [trace.pk for trace in traces]
    counted = Trace.objects.select_related("user").annotate(
        writes=Count("events", filter=Q(events__op=Op.WRITE, events__echo=False)),
        reads=Count("events", filter=Q(events__op=Op.READ, events__echo=False)),
    )
    by_pk = counted.in_bulk(pks)
    return [by_pk[pk] for pk in pks if pk in by_pk]


@page(GET=Permission.VIEW)
def traces(request: PageRequest) -> HttpResponse:
    filters = TraceFilter(request.GET, request.project.traces.all())
    rows = paginate(request, filters.qs.order_by("-started_at", "-pk"), columns=COLUMNS)
    context = {
        "form": filters.form,
        "page": rows,
        "traces": with_activity(list(rows)),
        "linked_filters": linked_filters(filters, {"q", "did"}),
    }
    return render(request, "dashboard/traces.html", context)


@page(GET=Permission.VIEW)
def trace(request: PageRequest, otel_id: str) -> HttpResponse:
    trace = get_object_or_404(request.project.traces, otel_id=otel_id.lower())
    if not trace.kept_since:
        told = trace.events.filter(echo=False).exclude(memory=None).values("memory")
        memories = request.project.memories.filter(uid__in=told).select_related("store", "subject")
        return render(
            request, "dashboard/expired_trace.html", {"trace": trace, "memories": memories}
        )
    spans = list(trace.spans.defer("detail").order_by("start_ns", "span_id"))
    for span in (span for span in spans if span.name == EVALUATION):
        span.start_ns = span.end_ns = unix_ns_of(trace.ended_at)  # or it would stretch the axis
    rows = lay_out(spans)
    events = trace.events.filter(echo=False).select_related("memory").order_by("position")
    for event in events:
        rows[event.span_id].events.append(event)
    checkpoints = list(trace.checkpoints.order_by("at"))
    for checkpoint in checkpoints:
        rows[checkpoint.span_id].checkpoint = checkpoint

    first_of_note = next((row for row in rows.values() if row.events), next(iter(rows.values())))
    selected = rows.get(request.GET.get("span", ""), first_of_note)
    context = {"trace": trace, "selected": selected, **_detail(selected)}
    if request.headers.get("HX-Target") == "span":
        return render(request, "dashboard/trace.html#span", context)
    context |= {
        "rows": list(rows.values())[:MAX_ROWS],
        "left_out": max(0, len(rows) - MAX_ROWS),
        "nanoseconds": int((trace.ended_at - trace.started_at).total_seconds() * 1e9),
        **_pauses(trace, checkpoints),
    }
    return render(request, "dashboard/trace.html", context)


def _detail(row: Row) -> dict[str, Any]:
    span = restore(row.span)
    call = dialects.tool_call(span)
    return {
        "span": span,
        "call": call,
        "decisions": Decision.objects.filter(trace=row.span.trace_id, span_id=row.span.span_id),
        "said": [] if call else dialects.contents(span).messages,
        "attributes": [(name, parsed(value)) for name, value in sorted(span.attributes.items())],
    }


def _pauses(trace: Trace, checkpoints: list[Checkpoint]) -> dict[str, Any]:
    """The other traces in which this one's resumes were saved, or its checkpoints resumed."""

    def counterparts(ours: str, theirs: str) -> QuerySet[Checkpoint]:
        mine = trace.checkpoints.filter(operation=ours).exclude(checkpoint_id="")
        others = Checkpoint.objects.filter(
            operation=theirs,
            store__in={checkpoint.store_id for checkpoint in checkpoints},
            checkpoint_id__in=mine.values("checkpoint_id"),
            thread__in=mine.values("thread"),
        )
        return others.exclude(trace=trace).select_related("trace").order_by("at")

    return {
        "resumed_from": counterparts("resume_checkpoint", "create_checkpoint"),
        "resumed_in": counterparts("create_checkpoint", "resume_checkpoint"),
    }

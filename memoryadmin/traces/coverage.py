"""What the spans of a service or a store do not show, and the setting that would show it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from memoryadmin.accounts.models import Project
from memoryadmin.database.totals import total
from memoryadmin.ledger.models import Event, Memory, Store, Trace
from memoryadmin.ledger.models import Span as SpanRow
from memoryadmin.ledger.words import Op, Role, Scope
from memoryadmin.traces import dialects
from memoryadmin.traces.dialects.base import Gap
from memoryadmin.traces.dialects.placeholders import has_placeholder, is_placeholder
from memoryadmin.traces.frameworks import steps_to_govern
from memoryadmin.traces.models import SpanCount
from memoryadmin.traces.samples import SampledCall, calls_in, recent_calls, spans_by_trace
from memoryadmin.traces.spans import Span
from memoryadmin.traces.tool_suggestions import survey
from memoryadmin.traces.tools import is_memory_tool
from memoryadmin_sdk.paths import leaves

TRACES, MEMORIES = 20, 500
MAX_TRACES = 2000  # among which runs are looked for

_ANYWHERE = {
    Gap.CONTENT: "Turn on content capture in the instrumentation. For GenAI spans, set "
    "`OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY`.",
    Gap.USER: "Set `user.id` on the run's root span.",
    Gap.IDS: "Have the memory tools return each record's `id`, or set `gen_ai.memory.record.id`.",
    Gap.WRITES: "If a tool of your own saves memories, map it under Tools. Otherwise wrap each "
    "write in an `upsert_memory` span.",
    Gap.TOOLS: "Map each of these under Tools, or mark it there as having nothing to do with "
    "memory. A search must return a list of records, because prose cannot be split into memories.",
    Gap.SCRUBBING: "Exempt `user.id` and the memory tools' values from your scrubber. In Logfire, "
    "return them from `ScrubbingOptions(callback=…)`. memoryadmin masks secrets itself.",
    Gap.CONTEXT: "The gate judged them by their wording alone. Each is judged again if its trace "
    "shows a source, but by then it is in the store. Trace the run in the agent's own process, or "
    "wrap the run in `serving()`. Put the application's own text in `trusted()`.",
}
_LABELS = {
    Gap.CONTENT: "No text",
    Gap.USER: "No person",
    Gap.IDS: "No record ids",
    Gap.WRITES: "Unseen writes",
    Gap.TOOLS: "Unread tools",
    Gap.SCRUBBING: "Scrubbed values",
    Gap.CONTEXT: "No conversation",
}
_CLOSED_BY_GOVERNING = (Gap.IDS, Gap.WRITES, Gap.TOOLS)


@dataclass(frozen=True)
class Shortfall:
    gap: str
    extent: str
    advice: list[str]

    @property
    def label(self) -> str:
        return _LABELS[Gap(self.gap)]


def _of_service(
    project: Project, service: str, calls: list[SampledCall]
) -> tuple[list[Shortfall], list[str]]:
    """With the steps to govern its memory, unless it is governed."""
    latest = project.traces.filter(service=service).order_by("-started_at")
    # Health checks and the like may far outnumber the runs.
    steps_in_it = SpanRow.objects.filter(trace=OuterRef("pk")).exclude(role=Role.OTHER)
    recent = Trace.objects.filter(Exists(steps_in_it), pk__in=latest.values("pk")[:MAX_TRACES])
    users = dict(recent.order_by("-started_at").values_list("pk", "user")[:TRACES])
    users = users or dict(latest.values_list("pk", "user")[:TRACES])
    events = list(Event.objects.filter(trace__in=users, echo=False)[:5000])
    records = [event for event in events if event.op in (Op.WRITE, Op.READ)]
    # A trace with no model, tool or memory in it is some other work of the same service.
    traces = spans_by_trace(users)
    runs = {
        trace: spans
        for trace, spans in traces.items()
        if any(dialects.dialect_of(span) is not dialects.OTHER for span in spans)
    }
    with_content = {event.trace_id for event in events if event.content} | {
        trace
        for trace, spans in runs.items()
        if any(dialects.contents(span).messages for span in spans)
    }
    with_user = {trace for trace in runs if users[trace]} | {
        e.trace_id for e in events if e.subject_id
    }
    nameless = sum(not event.record_id for event in records)
    scrubbed = sum(any(_is_scrubbed(span) for span in spans) for spans in runs.values())
    ever_wrote = any(e.op == Op.WRITE for e in events) or total(project.pk, "writes", label=service)

    found = [
        (Gap.CONTENT, "Recent runs that show no text", len(runs.keys() - with_content), len(runs)),
        (Gap.USER, "Recent runs that name no person", len(runs.keys() - with_user), len(runs)),
        (Gap.IDS, "Recent writes and retrievals with no record id", nameless, len(records)),
        (Gap.SCRUBBING, "Recent runs with a scrubbed user or memory", scrubbed, len(runs)),
    ]
    extents = {gap: f"{what}: {count} of {among}." for gap, what, count, among in found if count}
    extents |= _without_context({event.write_id for event in records} - {""})
    if users and not (runs or events):
        extents[Gap.CONTENT] = "Its latest traces show no model call, tool call or memory."
    if not ever_wrote:
        extents[Gap.WRITES] = "None of its spans shows a memory being written."
    else:
        extents |= _never_seen_written({event.memory_id for event in records})
    calls = [each for each in calls if each.span.service == service and each.trace not in runs]
    calls = [each for trace, spans in runs.items() for each in calls_in(trace, spans)] + calls
    if unread := sorted(tool.name for tool in survey(project, calls) if tool.because):
        extents[Gap.TOOLS] = f"Tools that look like memory, and are not read: {', '.join(unread)}."
    steps = steps_to_govern({span.scope for spans in traces.values() for span in spans})
    is_governed = any(event.address for event in events)
    return _with_advice(extents, project, [service], steps), [] if is_governed else steps


def _never_seen_written(uids: set[UUID | None]) -> dict[Gap, str]:
    """One write that shows does not mean that all do. A listed store's older records are no gap."""
    latest = Memory.objects.filter(uid__in=sorted(filter(None, uids))[:MEMORIES])
    has_drifted = Q(drift__kind="written")
    missed = latest.filter(Q(address="") | has_drifted, created_at=None).distinct().count()
    extent = (
        f"Memories in recent runs whose write no span shows: {missed} of {latest.count()}. "
        "Either they are older than your tracing, or their writes are being missed."
    )
    return {Gap.WRITES: extent} if missed else {}


def _is_scrubbed(span: Span) -> bool:
    users = (span.attributes.get(key) for key in ("user.id", "enduser.id"))
    call = dialects.tool_call(span)
    values = (
        leaves([call.arguments, call.result], "") if call and is_memory_tool(call.name, {}) else ()
    )
    return any(isinstance(user, str) and has_placeholder(user) for user in users) or any(
        is_placeholder(value) for _, value in values
    )


def of_store(store: Store) -> list[Shortfall]:
    latest = Memory.objects.filter(
        pk__in=store.memories.order_by("-first_seen_at").values("pk")[:MEMORIES]
    )
    missing = {
        Gap.CONTENT: (Q(content=""), "no text"),
        Gap.USER: (Q(subject=None, scope=Scope.USER), "no person"),
        Gap.IDS: (Q(record_id=""), "no record id"),
        Gap.WRITES: (Q(created_at=None), "no traced write, and so no age"),
    }
    counts = latest.aggregate(
        all=Count("pk"), **{f"no_{gap}": Count("pk", filter=q) for gap, (q, _) in missing.items()}
    )
    extents = {
        gap: f"Recent memories with {what}: {counts[f'no_{gap}']} of {counts['all']}."
        for gap, (_, what) in missing.items()
        if counts[f"no_{gap}"]
    }
    saved = total(store.project_id, "checkpoints", store_id=store.pk)
    if not (counts["all"] or saved or store.copies.exists()):
        extents[Gap.CONTENT] = "Its spans name the store, but show none of its records."
    told = Event.objects.filter(memory__uid__in=latest.values("uid")).exclude(trace=None)
    writes = told.filter(op=Op.WRITE, write_id__gt="").values_list("write_id", flat=True)
    extents |= _without_context(set(writes.order_by("-at")[:MEMORIES]))
    services = told.values_list("service", flat=True)[:100] if extents else []
    steps = [] if store.copies.exists() else steps_to_govern([])
    return _with_advice(extents, store.project, set(services), steps)


def _without_context(write_ids: set[str]) -> dict[Gap, str]:
    ids = sorted(write_ids)[:MEMORIES]
    asked = Event.objects.filter(op=Op.PROPOSE, write_id__in=ids, write_id__gt="")
    blind = list(asked.values_list("judgement__blind", flat=True))
    extent = f"Recent writes that reached the gate without their conversation: {blind.count(True)}"
    return {Gap.CONTEXT: f"{extent} of {len(blind)}."} if any(blind) else {}


def _with_advice(
    extents: dict[Gap, str], project: Project, services: Iterable[str], steps: list[str]
) -> list[Shortfall]:
    received = project.tallies.filter(kind=SpanCount.Kind.RECEIVED, service__in=services)
    names = set(received.values_list("label", flat=True))
    spoken = [dialect for dialect in dialects.DIALECTS if dialect.name in names]
    shortfalls = []
    for gap, extent in extents.items():
        advice = dict.fromkeys(dialect.advice[gap] for dialect in spoken if gap in dialect.advice)
        governing = steps if gap in _CLOSED_BY_GOVERNING else []
        shortfalls.append(Shortfall(gap.value, extent, [*(advice or [_ANYWHERE[gap]]), *governing]))
    return shortfalls


@dataclass(frozen=True)
class Service:
    name: str
    received: list[SpanCount]
    cut: list[SpanCount]
    rejected: list[SpanCount]
    shortfalls: list[Shortfall]
    steps_to_govern: list[str]


def service_names(project: Project) -> QuerySet[Any]:
    return project.tallies.values("service").distinct().order_by("service")


def describe_services(project: Project, names: Iterable[str]) -> list[Service]:
    calls = recent_calls(project)
    return [_describe(project, name, calls) for name in names]


def _describe(project: Project, name: str, calls: list[SampledCall]) -> Service:
    tallies = list(project.tallies.filter(service=name).order_by("-count"))
    received, cut, rejected = (
        [t for t in tallies if t.kind == kind] for kind in SpanCount.Kind.values
    )
    shortfalls, steps = _of_service(project, name, calls) if received else ([], [])
    return Service(name, received, cut, rejected, shortfalls, steps)

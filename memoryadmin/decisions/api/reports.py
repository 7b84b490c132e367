"""Routes that put together what a page shows."""

from collections.abc import Callable
from typing import Any, TypeVar
from uuid import UUID

from django.core.paginator import Paginator
from django.utils import timezone
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from memoryadmin.accounts.api_access import ProjectAPIView
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.api import unpaged, validate
from memoryadmin.core.pagination import BadCursor
from memoryadmin.decisions.api.decisions import BriefDecisionSerializer, PartPlaceSerializer
from memoryadmin.decisions.knowledge import known_of
from memoryadmin.decisions.lineage import Lineage
from memoryadmin.decisions.search import matching_part, search
from memoryadmin.decisions.thread_list import page_of_threads, runs_of_threads
from memoryadmin.decisions.threads import TimelinePoint, timeline
from memoryadmin.ledger.models import Checkpoint, Memory, Trace
from memoryadmin.ledger.queries import find_memory

RUNS_A_PAGE, FOUND = 200, 20

Get = TypeVar("Get", bound=Callable[..., Response])


class Query(serializers.Serializer[Any]):
    q = serializers.CharField()


class PageQuery(serializers.Serializer[Any]):
    page = serializers.IntegerField(min_value=1, default=1, help_text="Of its runs.")


class TimesQuery(serializers.Serializer[Any]):
    at = serializers.DateTimeField(default=timezone.now)
    since = serializers.DateTimeField(default=None)


class ThreadQuery(serializers.Serializer[Any]):
    id = serializers.CharField()


class ThreadsQuery(serializers.Serializer[Any]):
    q = serializers.CharField(default="", help_text="A thread, a user or a service.")
    limit = serializers.IntegerField(min_value=1, default=100)
    cursor = serializers.CharField(default="")


class ThreadSerializer(serializers.Serializer[Trace]):
    id = serializers.CharField(source="thread")
    subject = serializers.CharField(source="user.external_id", allow_null=True)
    service = serializers.CharField()
    first_run_at = serializers.DateTimeField(source="began_at")
    latest_run_at = serializers.DateTimeField(source="started_at")
    latest_trace_id = serializers.CharField(source="otel_id")


def _taking(query: type[serializers.Serializer[Any]]) -> Callable[[Get], Get]:
    return extend_schema(parameters=[query], responses=OpenApiTypes.OBJECT)


def _decisions(rows: Any) -> Any:
    return BriefDecisionSerializer(rows, many=True).data


def _match(memory: Memory, query: str) -> dict[str, Any]:
    part = matching_part(memory.content, query)
    place = PartPlaceSerializer(part).data if part else None
    return {"id": memory.uid, "content": memory.content, "part": place}


def _checkpoint(row: Checkpoint) -> dict[str, Any]:
    place = {"thread": row.thread or row.trace.thread, "trace_id": row.trace.otel_id}
    return {"id": row.checkpoint_id, "operation": row.operation, "at": row.at, **place}


class ReportView(ProjectAPIView[Memory]):
    access = {"GET": Permission.VIEW}


class Search(ReportView):
    """The latest matches of each sort."""

    @_taking(Query)
    def get(self, request: Request) -> Response:
        query = validate(Query, request.query_params)["q"]
        matches = search(self.actor.project, query)
        calls, answers, memories, subjects, traces, checkpoints = (
            list[Any](matches[sort][:FOUND] if matches else [])
            for sort in ("calls", "answers", "memories", "subjects", "traces", "checkpoints")
        )
        return Response(
            {
                "decisions": _decisions([*calls, *answers]),
                "memories": [_match(memory, query) for memory in memories],
                "subjects": [{"id": s.pk, "subject": s.external_id} for s in subjects],
                "traces": [trace.otel_id for trace in traces],
                "checkpoints": [_checkpoint(row) for row in checkpoints],
            }
        )


class MemoryLineage(ReportView):
    """What derives from a memory, and the runs and decisions that had any of that in context."""

    @_taking(PageQuery)
    def get(self, request: Request, uid: UUID) -> Response:
        found = Lineage(find_memory(self.actor.project, uid))
        number = validate(PageQuery, request.query_params)["page"]
        page = Paginator(found.runs(uses=None), RUNS_A_PAGE).get_page(number)
        memories = [
            {"id": m.uid, "content": m.content, "derived_from": parent, "inferred": inferred}
            for m, parent, _, inferred in found.family
        ]
        runs = [
            {
                "trace_id": trace.otel_id,
                "at": at,
                "memories": uids,
                "by_text": by_text,
                "decisions": _decisions(made),
            }
            for trace, at, uids, by_text, made in found.exposures(list(page))
        ]
        return Response({"memories": memories, "runs": runs, "pages": page.paginator.num_pages})


class Knowledge(ReportView):
    """A person's memories at a time, beside what they were at `since`."""

    @_taking(TimesQuery)
    def get(self, request: Request, pk: int) -> Response:
        subject = generics.get_object_or_404(self.actor.project.subjects.all(), pk=pk)
        changes = known_of(subject, **validate(TimesQuery, request.query_params))
        rows = [
            {"id": c.memory.uid, "change": c.kind, "before": c.before, "content": c.after}
            for c in changes
        ]
        return Response({"memories": rows})


class Threads(ReportView):
    """The most recently active first. A page may be short or empty, and still have a `next`."""

    @extend_schema(parameters=[ThreadsQuery], responses=unpaged("Threads", ThreadSerializer))
    def get(self, request: Request) -> Response:
        asked = validate(ThreadsQuery, request.query_params)
        runs = runs_of_threads(self.actor.project, asked["q"])
        try:
            page = page_of_threads(runs, asked["cursor"], min(asked["limit"], RUNS_A_PAGE))
        except BadCursor:
            problem = {"cursor": ["This is no cursor of this list."]}
            raise serializers.ValidationError(problem) from None
        url = replace_query_param(request.build_absolute_uri(), "cursor", page.next)
        rows: Any = page.rows
        threads = ThreadSerializer(rows, many=True).data
        return Response({"results": threads, "next": url if page.next else None})


class Thread(ReportView):
    """A conversation's latest runs, oldest first."""

    @_taking(ThreadQuery)
    def get(self, request: Request) -> Response:
        thread = validate(ThreadQuery, request.query_params)["id"]
        runs = [
            {
                "trace_id": run.trace.otel_id,
                "started_at": run.trace.started_at,
                "operations": [_operation(point) for point in run.points],
                "decisions": _decisions(run.decisions),
                "findings": [finding.uid for finding in run.findings],
            }
            for run in timeline(self.actor.project, thread)
        ]
        return Response({"runs": runs})


def _operation(point: TimelinePoint) -> dict[str, Any]:
    row, before = point.row, point.before
    names = ("operation", "at", "checkpoint_id", "parent_id", "failed")
    sizes = ("items", "tokens", "workspace_version")
    return {name: getattr(row, name) for name in (*names, *sizes)} | {
        "forks": point.forks,
        "paused_seconds": (row.at - point.saved_at).total_seconds() if point.saved_at else None,
        "before": {"items": before.items, "tokens": before.tokens} if before else None,
        "dropped": point.dropped,
        "checkpoint_before": point.checkpoint_before or None,
        "checkpoint_after": point.checkpoint_after or None,
    }

from django.db.models import Prefetch, QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import generics
from rest_framework.request import Request
from rest_framework.response import Response

from memoryadmin.accounts.api_access import ProjectAPIView
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.errors import Refused
from memoryadmin.dashboard import serializers
from memoryadmin.database.totals import total
from memoryadmin.findings.flaws import FlawFilter
from memoryadmin.jobs.queue import backlog_of
from memoryadmin.ledger.ancestry import Person
from memoryadmin.ledger.models import Event, Memory, Span, Store, Subject, Trace
from memoryadmin.ledger.owned_facts import set_facts
from memoryadmin.ledger.queries import TraceFilter, find_memory, stores_in_use, uses
from memoryadmin.ledger.twins import merge_stores
from memoryadmin.traces.rules import masker_of

_READ = {"GET": Permission.VIEW}


class Status(ProjectAPIView[Trace]):
    access = _READ
    serializer_class = serializers.StatusSerializer

    def get(self, request: Request) -> Response:
        project = self.actor.project
        return Response(
            {
                "spans": total(project.pk, "traces", of="size"),
                "memories": total(project.pk, "memories"),
                "backlog": backlog_of(project.pk),
                "unchecked": total(project.pk, "unchecked"),
            }
        )


class Memories(ProjectAPIView[Memory], generics.ListAPIView[Memory]):
    access = _READ
    queryset = Memory.objects.select_related("store", "subject").order_by("-first_seen_at")
    serializer_class = serializers.MemorySerializer
    filterset_class = FlawFilter


class OneMemory(ProjectAPIView[Memory], generics.RetrieveAPIView[Memory]):
    access = _READ
    serializer_class = serializers.MemoryDetailSerializer

    def get_object(self) -> Memory:
        return find_memory(self.actor.project, self.kwargs["uid"])


class Uses(ProjectAPIView[Event], generics.ListAPIView[Event]):
    access = _READ
    queryset = Event.objects.select_related("trace", "user")
    serializer_class = serializers.EventSerializer

    def filter_queryset(self, events: QuerySet[Event]) -> QuerySet[Event]:  # type: ignore[override]
        memory = find_memory(self.actor.project, self.kwargs["uid"])
        return uses(events).filter(memory=memory).order_by("-at")


class Traces(ProjectAPIView[Trace], generics.ListAPIView[Trace]):
    access = _READ
    queryset = Trace.objects.select_related("user").order_by("-started_at")
    serializer_class = serializers.TraceSerializer
    filterset_class = TraceFilter


class OneTrace(ProjectAPIView[Trace], generics.RetrieveAPIView[Trace]):
    access = _READ
    queryset = Trace.objects.prefetch_related(
        Prefetch("spans", Span.objects.order_by("start_ns", "span_id")),
        Prefetch("events", Event.objects.filter(echo=False).select_related("user").order_by("at")),
    )
    serializer_class = serializers.TraceDetailSerializer
    lookup_field = "otel_id"


class Subjects(ProjectAPIView[Subject], generics.ListAPIView[Subject]):
    access = _READ
    queryset = Subject.objects.order_by("external_id", "tenant")
    serializer_class = serializers.SubjectSerializer


class Facts(ProjectAPIView[Subject]):
    """Replace the application's own record of a person. It wins a conflict with memory."""

    access = {"PUT": Permission.ADMINISTER}
    serializer_class = serializers.FactsSerializer

    def put(self, request: Request) -> Response:
        data = self.validated()
        data["facts"] = masker_of(self.actor.project).value(data["facts"])
        set_facts(Person(data["tenant"], data["subject"]), data["facts"], actor=self.actor)
        return Response(data)


class Stores(ProjectAPIView[Store], generics.ListAPIView[Store]):
    access = _READ
    queryset = stores_in_use(Store.objects.prefetch_related("copies"))
    serializer_class = serializers.StoreSerializer


class OneStore(ProjectAPIView[Store], generics.RetrieveAPIView[Store]):
    access = _READ
    queryset = Store.objects.all()
    serializer_class = serializers.StoreDetailSerializer


class MergeStore(ProjectAPIView[Store]):
    """Say that this observed store is another one. It cannot be undone."""

    access = {"POST": Permission.OPERATE}
    queryset = Store.objects.all()
    serializer_class = serializers.StoreMergeSerializer

    @extend_schema(responses={204: None})
    def post(self, request: Request, pk: int) -> Response:
        twin = self.get_object()
        if not (into := self.actor.project.stores.filter(pk=self.validated()["into"]).first()):
            raise Refused("This project has no store with that id.")
        merge_stores(twin, into, actor=self.actor)
        return Response(status=204)

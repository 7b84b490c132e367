from typing import Any
from uuid import UUID

from django.db.models import Prefetch, QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memoryadmin.accounts.api_access import ProjectAPIView
from memoryadmin.accounts.roles import Permission
from memoryadmin.findings.detectors import KINDS
from memoryadmin.findings.finding_state import SETTABLE, set_state, shown
from memoryadmin.findings.models import CheckResult, Finding, Occurrence

MAX_MEMORIES, LISTED = 5000, 1000


class FindingSerializer(serializers.ModelSerializer[Finding]):
    id = serializers.UUIDField(source="uid")
    type = serializers.ChoiceField(list(KINDS))
    meaning = serializers.SerializerMethodField()
    count = serializers.IntegerField(help_text="Of its occurrences.")
    last_at = serializers.DateTimeField()
    memories = serializers.SerializerMethodField()

    class Meta:
        model = Finding
        fields = [
            *("id", "type", "variant", "meaning", "state"),
            *("recurred", "count", "last_at", "memories"),
        ]

    def get_meaning(self, finding: Finding) -> str:
        return KINDS[finding.type].meanings[finding.variant]

    def get_memories(self, finding: Finding) -> list[str]:
        first = getattr(finding, "first_occurrences", None)
        first = first or finding.occurrences.order_by("at")[:MAX_MEMORIES]
        pairs = [(occurrence.other_id, occurrence.memory_id) for occurrence in first]
        return list(dict.fromkeys(str(uid) for pair in pairs for uid in pair if uid))


class OccurrenceSerializer(serializers.ModelSerializer[Occurrence]):
    trace_id = serializers.CharField(source="trace.otel_id", allow_null=True)
    memory = serializers.UUIDField(source="memory_id", allow_null=True)
    other = serializers.UUIDField(source="other_id", allow_null=True)
    person = serializers.CharField(source="person.external_id", allow_null=True)

    class Meta:
        model = Occurrence
        fields = ["at", "trace_id", "span_id", "memory", "part", "other", "other_part", "person"]


class StateSerializer(serializers.Serializer[Any]):
    state = serializers.ChoiceField(SETTABLE)


class CheckSerializer(serializers.ModelSerializer[CheckResult]):
    class Meta:
        model = CheckResult
        fields = ["agent", "name", "outcome", "detail", "at"]


class FindingView(ProjectAPIView[Finding]):
    access = {"GET": Permission.VIEW}
    queryset = Finding.objects.none()  # tells the schema the model
    serializer_class: type[serializers.Serializer[Any]] = FindingSerializer
    lookup_field = "uid"

    def get_queryset(self) -> QuerySet[Finding]:
        return shown(self.actor.project)


class Findings(FindingView, generics.ListAPIView[Finding]):
    """Of each finding, the list has the memories of the first occurrences only."""

    filterset_fields = ["type", "state"]

    def get_queryset(self) -> QuerySet[Finding]:
        first = Occurrence.objects.only("finding", "other", "memory").order_by("at")[:LISTED]
        listed = Prefetch("occurrences", first, "first_occurrences")
        return super().get_queryset().prefetch_related(listed)


class OneFinding(FindingView, generics.RetrieveAPIView[Finding]):
    pass


class FindingState(FindingView):
    access = {"POST": Permission.REPAIR}
    serializer_class = StateSerializer

    @extend_schema(responses=FindingSerializer)
    def post(self, request: Request, uid: UUID) -> Response:
        set_state(finding := self.get_object(), **self.validated(), actor=self.actor)
        return Response(FindingSerializer(finding).data)


class Occurrences(ProjectAPIView[Occurrence], generics.ListAPIView[Occurrence]):
    access = {"GET": Permission.VIEW}
    queryset = Occurrence.objects.none()  # tells the schema the model
    serializer_class = OccurrenceSerializer

    def get_queryset(self) -> QuerySet[Occurrence]:
        findings = self.actor.project.findings.all()
        finding = generics.get_object_or_404(findings, uid=self.kwargs["uid"])
        return finding.occurrences.select_related("trace", "person").order_by("-at")


class Checks(ProjectAPIView[CheckResult], generics.ListAPIView[CheckResult]):
    access = {"GET": Permission.VIEW}
    queryset = CheckResult.objects.all()
    serializer_class = CheckSerializer

from typing import Any
from uuid import UUID

from django.db.models import Prefetch, QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memoryadmin.accounts.api_access import ProjectAPIView
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.api import StrictSerializer
from memoryadmin.database.locks import write_lock
from memoryadmin.findings import triage
from memoryadmin.findings.detectors import KINDS
from memoryadmin.findings.filters import FindingFilter
from memoryadmin.findings.finding_state import shown
from memoryadmin.findings.models import Activity, CheckResult, Finding, Occurrence
from memoryadmin.ledger.fields import TextField

MAX_MEMORIES, LISTED = 5000, 1000


class FindingSerializer(serializers.ModelSerializer[Finding]):
    id = serializers.UUIDField(source="uid")
    type = serializers.ChoiceField(list(KINDS))
    meaning = serializers.SerializerMethodField()
    count = serializers.IntegerField(help_text="Of its occurrences.")
    last_at = serializers.DateTimeField()
    memories = serializers.SerializerMethodField()
    assignee = serializers.CharField(source="assignee.email", allow_null=True)

    class Meta:
        model = Finding
        fields = [
            *("id", "type", "variant", "meaning", "state"),
            *("recurred", "count", "last_at", "memories"),
            *("assignee", "acknowledged_at", "snoozed_until"),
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
    state = serializers.ChoiceField(triage.SETTABLE)


class TriageSerializer(StrictSerializer):
    acknowledge = serializers.BooleanField(default=False)
    assignee = TextField(required=False, allow_blank=True, help_text="A member's email, or empty.")
    snooze_days = serializers.IntegerField(min_value=1, max_value=triage.MAX_SNOOZE_DAYS, default=0)
    comment = TextField(default="", max_length=triage.MAX_COMMENT)


class ActivitySerializer(serializers.ModelSerializer[Activity]):
    class Meta:
        model = Activity
        fields = ["at", "act", "by", "text"]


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
        return shown(self.actor.project).select_related("assignee")


class Findings(FindingView, generics.ListAPIView[Finding]):
    """Of each finding, the list has the memories of the first occurrences only."""

    filterset_class = FindingFilter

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
        triage.set_state(finding := self.get_object(), **self.validated(), actor=self.actor)
        return Response(FindingSerializer(finding).data)


class FindingActivity(ProjectAPIView[Activity], generics.ListAPIView[Activity]):
    access = {"GET": Permission.VIEW, "POST": Permission.REPAIR}
    queryset = Activity.objects.none()  # tells the schema the model
    serializer_class, post_serializer_class = ActivitySerializer, TriageSerializer

    def get_queryset(self) -> QuerySet[Activity]:
        return self._finding().activity.all()

    @extend_schema(request=TriageSerializer, responses=FindingSerializer)
    def post(self, request: Request, uid: UUID) -> Response:
        asked, actor = self.validated(), self.actor
        with write_lock(actor.project_id):
            finding = self._finding()
            if asked["acknowledge"]:
                triage.acknowledge(finding, actor=actor)
            if "assignee" in asked:
                triage.assign(finding, asked["assignee"], actor=actor)
            if asked["snooze_days"]:
                triage.snooze(finding, asked["snooze_days"], actor=actor)
            if asked["comment"]:
                triage.comment(finding, asked["comment"], actor=actor)
        return Response(FindingSerializer(finding).data)

    def _finding(self) -> Finding:
        found: Finding = generics.get_object_or_404(
            shown(self.actor.project), uid=self.kwargs["uid"]
        )
        return found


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

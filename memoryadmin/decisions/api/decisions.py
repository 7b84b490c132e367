from typing import Any

import django_filters
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema_field
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memoryadmin.accounts.api_access import ProjectAPIView
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.api import Pages
from memoryadmin.decisions.explanation import Entry, account_for
from memoryadmin.decisions.models import Decision
from memoryadmin.decisions.search import decisions_matching
from memoryadmin.ledger.fields import SourceSerializer
from memoryadmin.ledger.outline import Part
from memoryadmin.provenance.influence import Origin
from memoryadmin.traces.dialects.values import parsed


class PartPlaceSerializer(serializers.Serializer[Part]):
    id = serializers.CharField(source="key", help_text="As in a memory's `parts`, and in a repair.")
    field = serializers.CharField(help_text="Empty for a line of a text.")
    line = serializers.IntegerField(allow_null=True)
    value = serializers.JSONField()


class InfluenceSerializer(serializers.Serializer[Entry]):
    type = serializers.ChoiceField([word.value for word in Origin], source="item.origin")
    memory = serializers.UUIDField(source="item.memory", allow_null=True)
    part = PartPlaceSerializer(
        source="item.part",
        allow_null=True,
        help_text="Of a document. `written_at`, `author` and `source` are then this part's.",
    )
    author = serializers.CharField(
        source="author.external_id", allow_null=True, help_text="In whose run the part was written."
    )
    name = serializers.CharField(source="item.name", help_text="The speaker or the tool.")
    excerpt = serializers.CharField(source="influence.excerpt")
    marks = serializers.ListField(
        source="influence.marks", help_text="What matches, in the excerpt."
    )
    evidence = serializers.CharField()
    stage = serializers.ChoiceField(
        ["likely_influenced", "reached_the_prompt", "retrieved", "in_the_run"]
    )
    is_request = serializers.BooleanField()
    written_at = serializers.DateTimeField(allow_null=True)
    source = SourceSerializer(allow_null=True)  # type: ignore[assignment]


class BriefDecisionSerializer(serializers.ModelSerializer[Decision]):
    id = serializers.UUIDField(source="uid")
    trace_id = serializers.CharField(source="trace.otel_id")
    name = serializers.SerializerMethodField(help_text="The tool, or `answer`.")
    arguments = serializers.SerializerMethodField()

    class Meta:
        model = Decision
        fields = ["id", "trace_id", "span_id", "at", "name", "arguments", "result", "status"]

    def get_name(self, decision: Decision) -> str:
        return decision.name or "answer"

    @extend_schema_field(serializers.JSONField())
    def get_arguments(self, decision: Decision) -> Any:
        return parsed(decision.arguments) if decision.name else decision.arguments


class DecisionSerializer(BriefDecisionSerializer):
    influences = serializers.SerializerMethodField(help_text="Inferred. The likeliest first.")

    class Meta(BriefDecisionSerializer.Meta):
        fields = [*BriefDecisionSerializer.Meta.fields, "influences"]

    @extend_schema_field(InfluenceSerializer(many=True))
    def get_influences(self, decision: Decision) -> Any:
        return InfluenceSerializer(account_for(decision).with_request, many=True).data  # type: ignore[arg-type]


class DecisionFilter(django_filters.FilterSet):  # type: ignore[misc]
    trace_id = django_filters.CharFilter(method="in_trace")
    name = django_filters.CharFilter()
    q = django_filters.CharFilter(method="search", label="Words of the call or its result")

    def in_trace(self, rows: QuerySet[Decision], _: str, otel_id: str) -> QuerySet[Decision]:
        traces = self.request.auth.project.traces.filter(otel_id=otel_id.lower())
        return rows.filter(trace__in=traces)

    def search(self, rows: QuerySet[Decision], _: str, text: str) -> QuerySet[Decision]:
        return decisions_matching(rows, text)


class ExplainedPages(Pages):
    """Each decision is explained as it is read. Few runs have more."""

    size, max_size = 25, 100


class DecisionView(ProjectAPIView[Decision]):
    access = {"GET": Permission.VIEW}
    queryset = Decision.objects.select_related("trace__project").order_by("-at")


class Decisions(DecisionView, generics.ListAPIView[Decision]):
    """With `trace_id`, each decision also has its `influences`, as it has when fetched by id."""

    filterset_class = DecisionFilter
    serializer_class: type[BriefDecisionSerializer] = BriefDecisionSerializer

    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        if request.query_params.get("trace_id", "").strip():
            self.serializer_class, self.pagination_class = DecisionSerializer, ExplainedPages
        return super().list(request, *args, **kwargs)


class OneDecision(DecisionView, generics.RetrieveAPIView[Decision]):
    serializer_class = DecisionSerializer
    lookup_field = "uid"

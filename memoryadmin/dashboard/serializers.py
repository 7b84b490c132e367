from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from memoryadmin.dashboard.memory_history import history_steps
from memoryadmin.ledger.blame import Blamed, blame
from memoryadmin.ledger.event_rows import history_of
from memoryadmin.ledger.fields import IdField, SourceSerializer
from memoryadmin.ledger.history import Version, VersionStatus
from memoryadmin.ledger.models import Checkpoint, Event, Memory, Span, Store, Subject, Trace
from memoryadmin.ledger.text import storable
from memoryadmin.review.api.promotions import StepSerializer
from memoryadmin.review.judge import judgement_of
from memoryadmin.stores.commands.models import StoreReplica
from memoryadmin.traces import coverage
from memoryadmin.traces.serializers import ShortfallSerializer
from memoryadmin.traces.stored_spans import restore


class StatusSerializer(serializers.Serializer[Any]):
    spans = serializers.IntegerField()
    memories = serializers.IntegerField()
    backlog = serializers.IntegerField(help_text="Traces that wait to be recorded or analysed.")
    unchecked = serializers.IntegerField(help_text="Memories that await the quality checks.")


class SourceSummarySerializer(serializers.Serializer[Memory]):
    type = serializers.CharField(source="source_type")
    inferred = serializers.BooleanField(source="source_inferred")


class MemorySerializer(serializers.ModelSerializer[Memory]):
    id = serializers.UUIDField(source="uid")
    store = serializers.CharField(source="store.name")
    subject = serializers.CharField(source="subject.external_id", allow_null=True)
    tenant = serializers.CharField(source="subject.tenant", allow_null=True)
    source = SourceSummarySerializer(source="*")  # type: ignore[assignment]

    class Meta:
        model = Memory
        fields = [
            *("id", "store", "record_id", "subject", "tenant", "layer", "scope", "kind"),
            *("state", "evidence", "content", "source", "created_at", "first_seen_at"),
            *("last_used_at", "use_count", "version_count", "has_secret", "subject_inferred"),
            *("expires_at", "release", "support"),
        ]


class JudgementSerializer(serializers.Serializer[Any]):
    policy = serializers.IntegerField(help_text="Its version; 0 is the default.")
    rule = serializers.CharField()
    verdict = serializers.CharField()
    signals = serializers.DictField(child=serializers.CharField())


class VersionSerializer(serializers.Serializer[Version]):
    number = serializers.IntegerField(allow_null=True, help_text="Null if it was never stored.")
    fate = serializers.ChoiceField([fate.value for fate in VersionStatus])
    content = serializers.CharField(allow_null=True)
    at = serializers.DateTimeField(source="decisive.at")
    source = SourceSerializer(allow_null=True)  # type: ignore[assignment]
    restores = serializers.IntegerField(
        source="restores.number", allow_null=True, help_text="The version that it brought back."
    )
    judgement = serializers.SerializerMethodField()

    @extend_schema_field(JudgementSerializer(allow_null=True))
    def get_judgement(self, version: Version) -> Any:
        judgement = judgement_of(version)
        return judgement and JudgementSerializer(judgement).data


class PartSerializer(serializers.Serializer[Blamed]):
    id = serializers.CharField(source="part.key")
    field = serializers.CharField(source="part.name", help_text="Empty for a line of a text.")
    value = serializers.JSONField(source="part.new")
    version = serializers.IntegerField(source="version.number", allow_null=True)
    since = serializers.DateTimeField(source="version.decisive.at")
    found = serializers.BooleanField(source="is_found", help_text="We did not see it written.")
    author = serializers.SerializerMethodField(help_text="In whose run it was written.")
    source = SourceSerializer(allow_null=True)  # type: ignore[assignment]

    def get_author(self, blamed: Blamed) -> str | None:
        author = self.context["authors"].get(blamed.author_id)
        return author.external_id if author else None


class MemoryDetailSerializer(MemorySerializer):
    versions = serializers.SerializerMethodField()
    parts = serializers.SerializerMethodField(help_text="Empty unless it is a document.")
    history = serializers.SerializerMethodField(help_text="Its latest steps, oldest first.")

    class Meta(MemorySerializer.Meta):
        fields = [*MemorySerializer.Meta.fields, "versions", "parts", "history"]

    @extend_schema_field(StepSerializer(many=True))
    def get_history(self, memory: Memory) -> Any:
        return [StepSerializer(step).data for step in history_steps(memory, history_of(memory))]

    @extend_schema_field(PartSerializer(many=True))
    def get_parts(self, memory: Memory) -> Any:
        parts = blame(memory)
        context = {"authors": Subject.objects.in_bulk({part.author_id for part in parts})}
        return [PartSerializer(part, context=context).data for part in parts]

    @extend_schema_field(VersionSerializer(many=True))
    def get_versions(self, memory: Memory) -> Any:
        history = history_of(memory)
        return [
            VersionSerializer(version).data for version in (history.versions if history else [])
        ]


class EventSerializer(serializers.ModelSerializer[Event]):
    memory = serializers.UUIDField(source="memory_id", allow_null=True)
    trace_id = serializers.CharField(source="trace.otel_id", allow_null=True)
    user = serializers.CharField(source="user.external_id", allow_null=True)

    class Meta:
        model = Event
        fields = [
            *("at", "op", "outcome", "memory", "content"),
            *("score", "user", "trace_id", "span_id"),
        ]


class CheckpointSerializer(serializers.ModelSerializer[Checkpoint]):
    class Meta:
        model = Checkpoint
        fields = ["at", "operation", "thread", "checkpoint_id", "parent_id", "span_id"]


class SpanSerializer(serializers.ModelSerializer[Span]):
    attributes = serializers.SerializerMethodField()
    cuts = serializers.SerializerMethodField(help_text="What was left out or changed, and why.")

    class Meta:
        model = Span
        fields = [
            *("span_id", "parent_id", "name", "role", "start_ns"),
            *("end_ns", "failed", "attributes", "cuts"),
        ]

    def get_attributes(self, span: Span) -> dict[str, Any]:
        return restore(span).attributes

    def get_cuts(self, span: Span) -> list[str]:
        return restore(span).cuts


class OriginSerializer(serializers.Serializer[Any]):
    by = serializers.CharField(help_text="`link`, `thread` or `quote`. Empty if none was found.")
    runs = serializers.ListField(child=serializers.CharField(), help_text="Those that it read.")


class TraceSerializer(serializers.ModelSerializer[Trace]):
    trace_id = serializers.CharField(source="otel_id")
    user = serializers.CharField(source="user.external_id", allow_null=True)
    origin = OriginSerializer(allow_null=True, help_text="Only of background work. Inferred.")

    class Meta:
        model = Trace
        fields = [
            *("trace_id", "name", "service", "user", "thread"),
            *("started_at", "span_count", "origin"),
        ]


class TraceDetailSerializer(TraceSerializer):
    spans = SpanSerializer(many=True)
    events = EventSerializer(many=True)
    checkpoints = CheckpointSerializer(many=True)

    class Meta(TraceSerializer.Meta):
        fields = [*TraceSerializer.Meta.fields, "spans", "events", "checkpoints"]


class SubjectSerializer(serializers.ModelSerializer[Subject]):
    subject = serializers.CharField(source="external_id")

    class Meta:
        model = Subject
        fields = ["id", "subject", "tenant"]


class FactsSerializer(serializers.Serializer[Any]):
    subject = IdField()
    tenant = IdField(optional=True)
    facts = serializers.DictField(help_text="Up to 200 names, each with a text, number or boolean.")

    def validate_facts(self, facts: dict[str, Any]) -> dict[str, str]:
        if len(facts) > 200 or any(isinstance(value, dict | list) for value in facts.values()):
            raise serializers.ValidationError("Send up to 200 texts, numbers or booleans.")
        stated = {name: str(value) for name, value in facts.items() if value is not None}
        return {storable(name): storable(value) for name, value in stated.items()}


class CopySerializer(serializers.ModelSerializer[StoreReplica]):
    class Meta:
        model = StoreReplica
        fields = ["id", "name", "heard_at", "retired_at"]


class StoreSerializer(serializers.ModelSerializer[Store]):
    copies = CopySerializer(many=True)

    class Meta:
        model = Store
        fields = ["id", "name", "provisional", "layer", "system", "declaration", "copies"]
        fields += ["merged_into"]


class StoreMergeSerializer(serializers.Serializer[Any]):
    into = serializers.IntegerField(min_value=1, max_value=2**63 - 1, help_text="A store's id.")


class StoreDetailSerializer(StoreSerializer):
    shortfalls = serializers.SerializerMethodField(help_text="What its spans do not show.")

    class Meta(StoreSerializer.Meta):
        fields = [*StoreSerializer.Meta.fields, "shortfalls"]

    @extend_schema_field(ShortfallSerializer(many=True))
    def get_shortfalls(self, store: Store) -> Any:
        return ShortfallSerializer(coverage.of_store(store), many=True).data

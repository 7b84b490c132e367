import math
from typing import Any

from rest_framework import serializers

from memoryadmin.core.api import StrictSerializer
from memoryadmin.core.errors import Refused
from memoryadmin.ledger.fields import TextField
from memoryadmin.ledger.words import MAX_ID_LENGTH
from memoryadmin.outcomes.comparisons import Comparison, Group, Verdict
from memoryadmin.outcomes.meaning import Ends, Reading
from memoryadmin.outcomes.models import MAX_COMMENT, Outcome
from memoryadmin.outcomes.scales import MAX_SCORE, check_scale


class ScoreField(serializers.FloatField):
    def __init__(self, **options: Any) -> None:
        super().__init__(min_value=-MAX_SCORE, max_value=MAX_SCORE, **options)

    def to_internal_value(self, data: Any) -> float:
        if isinstance(data, bool) or math.isnan(score := super().to_internal_value(data)):
            self.fail("invalid")
        return score


class EndsSerializer(StrictSerializer):
    worst, best = ScoreField(), ScoreField()

    def validate(self, attrs: dict[str, float]) -> Ends:
        try:
            check_scale(scale := Ends(**attrs))
        except Refused as refusal:
            raise serializers.ValidationError(str(refusal)) from None
        return scale


class ScaleSerializer(StrictSerializer):
    name = serializers.CharField(max_length=MAX_ID_LENGTH)
    scale = EndsSerializer(allow_null=True, help_text="Null removes it.")


class FeedbackSerializer(StrictSerializer):
    trace_id = serializers.RegexField(
        r"^(?!0+$)[0-9a-fA-F]{32}$",
        error_messages={"invalid": "A trace id is 32 hex digits, and not all zeros."},
    )
    name = serializers.CharField(max_length=MAX_ID_LENGTH, help_text="Such as `thumbs`.")
    good = serializers.BooleanField(default=None, allow_null=True)
    score = ScoreField(default=None, allow_null=True)
    scale = EndsSerializer(default=None, allow_null=True)
    comment = TextField(default="", allow_null=True, max_length=MAX_COMMENT)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        score, scale = attrs["score"], attrs["scale"]
        if attrs["good"] is None and score is None:
            raise serializers.ValidationError("Give `good` (true or false) or a `score`.")
        if scale and score is None:
            raise serializers.ValidationError({"scale": "A scale needs a `score`."})
        if scale and not scale.has(score):
            problem = f"{score:g} is outside its scale, {min(scale):g} to {max(scale):g}."
            raise serializers.ValidationError({"score": problem})
        return attrs | {"trace_id": attrs["trace_id"].lower(), "comment": attrs["comment"] or ""}


class OutcomeSerializer(serializers.Serializer[Any]):
    id = serializers.UUIDField(source="outcome.uid")
    trace_id = serializers.CharField(source="outcome.trace.otel_id")
    span_id = serializers.CharField(source="outcome.span_id", help_text="The evaluated span.")
    name = serializers.CharField(source="outcome.name")
    good = serializers.BooleanField(
        source="reading.is_good", allow_null=True, help_text="Null if it counts for neither."
    )
    reading = serializers.ChoiceField([each.value for each in Reading])
    score = serializers.FloatField(source="outcome.score", allow_null=True)
    scale = EndsSerializer(allow_null=True)
    comment = serializers.CharField(
        source="outcome.comment", help_text="For a correction, the user's words."
    )
    inferred = serializers.BooleanField(source="outcome.inferred")
    said_in = serializers.CharField(
        source="outcome.said_in.otel_id", allow_null=True, help_text="A correction's own trace."
    )
    at = serializers.DateTimeField(source="outcome.at")

    def get_fields(self) -> dict[str, Any]:
        """As attributes, these two would hide a serializer's own."""
        return super().get_fields() | {
            "label": serializers.CharField(source="outcome.label"),
            "source": serializers.ChoiceField(Outcome.Source.choices, source="outcome.source"),
        }


class GroupSerializer(serializers.Serializer[Any]):
    runs, bad, good = (serializers.IntegerField() for _ in range(3))

    def to_representation(self, instance: Group) -> dict[str, int]:
        return {"runs": len(instance.runs), "bad": len(instance.bad), "good": len(instance.good)}


class ComparisonSerializer(serializers.Serializer[Comparison]):
    name = serializers.CharField(help_text="Empty for users' corrections.")
    inferred = serializers.BooleanField()
    used = GroupSerializer(help_text="The runs that used the memory.")
    others = GroupSerializer(help_text="Comparable runs that did not.")
    verdict = serializers.ChoiceField([each.value for each in Verdict], help_text="A correlation.")
    p_value = serializers.FloatField(allow_null=True, help_text="By Fisher's exact test.")


class EffectSerializer(serializers.Serializer[Any]):
    service = serializers.CharField(source="sample.service", allow_null=True)
    since = serializers.DateTimeField(source="sample.since", allow_null=True)
    until = serializers.DateTimeField(source="sample.until", allow_null=True)
    sampled = serializers.BooleanField(source="sample.is_partial", default=False)
    comparisons = ComparisonSerializer(many=True)
    uncounted = serializers.IntegerField(help_text="Its runs' outcomes that count for neither.")


class RunsQuery(serializers.Serializer[Any]):
    name = serializers.CharField(default="", allow_blank=True, help_text="Empty for corrections.")
    group = serializers.ChoiceField(["used", "others"], default="used")
    went = serializers.ChoiceField(["bad", "good", "any"], default="any")


class ComparedRunSerializer(serializers.Serializer[Any]):
    trace_id = serializers.CharField(source="otel_id")
    started_at = serializers.DateTimeField()

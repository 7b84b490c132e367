from typing import Any

from rest_framework import serializers

from memoryadmin.core.api import StrictSerializer
from memoryadmin.replays.endpoints import LIMITS, MAX_KEY_LENGTH
from memoryadmin.replays.models import Endpoint, Opinion, Trial, Usage
from memoryadmin.replays.plans import MAX_RUNS, MIN_RUNS, RUNS
from memoryadmin.replays.verdict import Report, Tally, Verdict


def _amount(name: str) -> serializers.IntegerField:
    least, most = LIMITS[name]
    return serializers.IntegerField(min_value=least, max_value=most, required=False)


class NewEndpointSerializer(StrictSerializer):
    address = serializers.CharField(max_length=500, help_text="A base URL, usually ending in /v1.")
    model = serializers.CharField(max_length=200)
    key = serializers.CharField(
        max_length=MAX_KEY_LENGTH,
        required=False,
        allow_blank=True,
        help_text="Leave it out to keep the saved key, which a change of address removes.",
    )
    daily_calls = _amount("daily_calls")
    daily_tokens = _amount("daily_tokens")
    answer_tokens = _amount("answer_tokens")


class EndpointSerializer(serializers.ModelSerializer[Endpoint]):
    has_key = serializers.SerializerMethodField()
    waits_until = serializers.DateTimeField(allow_null=True, help_text="After a 429 or an outage.")

    class Meta:
        model = Endpoint
        fields = ["address", "model", "has_key", *LIMITS, "waits_until"]

    def get_has_key(self, endpoint: Endpoint) -> bool:
        return bool(endpoint.key)


class SpentSerializer(serializers.ModelSerializer[Usage]):
    class Meta:
        model = Usage
        fields = ["calls", "tokens"]


class LanguageModelSerializer(serializers.Serializer[Any]):
    endpoint = EndpointSerializer(allow_null=True, help_text="Null while it is off.")
    spent_today = SpentSerializer()


class NewDecisionReplaySerializer(StrictSerializer):
    memory = serializers.UUIDField(help_text="One of the decision's `influences`.")
    part = serializers.CharField(
        max_length=12, default="", allow_blank=True, help_text="Its `id`. By default, all parts."
    )
    runs = serializers.IntegerField(
        min_value=MIN_RUNS,
        max_value=MAX_RUNS,
        default=RUNS,
        help_text="With the memory, and as many without.",
    )


class TrialSerializer(serializers.ModelSerializer[Trial]):
    class Meta:
        model = Trial
        fields = ["state", "result", "answer", "error"]


class RunsSerializer(serializers.Serializer[Tally]):
    runs = serializers.IntegerField()
    same = serializers.IntegerField(help_text="Runs that repeated the action.")
    other_values = serializers.IntegerField(help_text="The same tool, with other values.")
    different = serializers.IntegerField()
    missing = serializers.IntegerField(help_text="Runs that gave no usable answer.")
    answers = TrialSerializer(source="trials", many=True)


class DecisionReplaySerializer(serializers.Serializer[Report]):
    id = serializers.UUIDField(source="replay.uid")
    memory = serializers.UUIDField(source="replay.memory_id")
    part = serializers.CharField(source="replay.part")
    model = serializers.CharField(source="replay.model")
    verdict = serializers.ChoiceField(
        [verdict.value for verdict in Verdict], allow_null=True, help_text="Null while it runs."
    )
    explanation = serializers.CharField()
    same_action = serializers.CharField(help_text="What counts as the same action.")
    as_recorded = RunsSerializer()
    without_memory = RunsSerializer()
    notes = serializers.ListField(source="replay.notes", child=serializers.CharField())
    created_at = serializers.DateTimeField(source="replay.created_at")
    finished_at = serializers.DateTimeField(source="replay.finished_at", allow_null=True)


class OpinionSerializer(serializers.ModelSerializer[Opinion]):
    id = serializers.UUIDField(source="uid")

    class Meta:
        model = Opinion
        fields = ["id", "state", "advice", "reason", "error", "model", "created_at"]

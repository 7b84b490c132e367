from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memoryadmin.accounts.api_access import ProjectAPIView
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.api import unpaged
from memoryadmin.review.models import PolicyVersion
from memoryadmin.review.policy.documents import PolicySerializer, WordField
from memoryadmin.review.policy.presets import PRESETS, preset_named
from memoryadmin.review.policy.replay import replay
from memoryadmin.review.policy.rules import Policy
from memoryadmin.review.policy.versions import WATCH_DAYS, in_force, save_policy, watch_only
from memoryadmin.review.queue import signal_stats


class VersionSerializer(serializers.ModelSerializer[PolicyVersion]):
    class Meta:
        model = PolicyVersion
        ref_name = "PolicyVersion"
        fields = ["number", "document", "watch_until", "created_at"]


class ChangeSerializer(serializers.Serializer[Any]):
    memory = serializers.UUIDField(source="write.memory_id")
    before = serializers.CharField(source="before.verdict")
    after = serializers.CharField(source="after.verdict")
    rule = serializers.CharField(source="after.name")


class ReplaySerializer(serializers.Serializer[Any]):
    writes = serializers.IntegerField()
    held_a_day_before = serializers.FloatField()
    held_a_day = serializers.FloatField()
    changed = serializers.IntegerField()
    changes = ChangeSerializer(many=True, help_text="The latest 50.")


class WatchSerializer(serializers.Serializer[Any]):
    days = serializers.IntegerField(min_value=0, max_value=90, default=WATCH_DAYS)
    until = serializers.DateTimeField(source="watch_until", read_only=True, allow_null=True)


class PresetSerializer(serializers.Serializer[Any]):
    name = WordField([preset.name for preset in PRESETS])
    title = serializers.CharField(source="label", read_only=True)
    summary = serializers.CharField(read_only=True)
    document = serializers.JSONField(source="as_document", read_only=True)


class StandingSerializer(serializers.Serializer[Any]):
    signal = serializers.CharField()
    decided = serializers.IntegerField()
    upheld = serializers.IntegerField(help_text="Rejected, or approved only with a change.")


class CurrentPolicy(ProjectAPIView[PolicyVersion]):
    """The policy in force, in the form of its file."""

    access = {"GET": Permission.VIEW, "PUT": Permission.ADMINISTER}
    serializer_class = PolicySerializer

    def get(self, request: Request) -> Response:
        return Response(in_force(self.actor.project).policy.as_document())

    def put(self, request: Request) -> Response:
        saved = save_policy(Policy.from_document(self.validated()), actor=self.actor)
        return Response(saved.policy.as_document())


class Presets(ProjectAPIView[PolicyVersion]):
    """Ready-made rules for a kind of agent. POST puts one in force, and keeps your tool lists."""

    access = {"GET": Permission.VIEW, "POST": Permission.ADMINISTER}
    serializer_class = PresetSerializer

    @extend_schema(responses=unpaged("Presets", PresetSerializer))
    def get(self, request: Request) -> Response:
        return Response({"results": PresetSerializer(PRESETS, many=True).data, "next": None})

    @extend_schema(responses=PolicySerializer)
    def post(self, request: Request) -> Response:
        current = in_force(self.actor.project)
        policy = preset_named(self.validated()["name"]).applied_to(current.policy)
        save_policy(policy, replacing=current.number, actor=self.actor)
        return Response(policy.as_document())


class Replay(ProjectAPIView[PolicyVersion]):
    """What this policy would have made of recent writes. Nothing is saved."""

    access = {"POST": Permission.ADMINISTER}
    serializer_class = PolicySerializer

    @extend_schema(responses=ReplaySerializer)
    def post(self, request: Request) -> Response:
        found = replay(Policy.from_document(self.validated()), self.actor.project)
        return Response(ReplaySerializer(found).data)


class Watch(ProjectAPIView[PolicyVersion]):
    """Start watch-only mode, or end it with zero days."""

    access = {"POST": Permission.ADMINISTER}
    serializer_class = WatchSerializer

    def post(self, request: Request) -> Response:
        days = self.validated()["days"]
        until = watch_only(days, actor=self.actor).watch_until
        return Response(WatchSerializer({"days": days, "watch_until": until}).data)


class Versions(ProjectAPIView[PolicyVersion], generics.ListAPIView[PolicyVersion]):
    access = {"GET": Permission.VIEW}
    queryset = PolicyVersion.objects.all()
    serializer_class = VersionSerializer


class Signals(ProjectAPIView[PolicyVersion]):
    """How often reviewers upheld each signal that they have met."""

    access = {"GET": Permission.VIEW}
    serializer_class = unpaged("Signals", StandingSerializer)

    def get(self, request: Request) -> Response:
        results = [found for found in signal_stats(self.actor.project).values() if found.decided]
        return self.unpaged_response(results)

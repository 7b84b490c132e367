from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memoryadmin.accounts.api_access import ProjectAPIView
from memoryadmin.accounts.roles import Permission
from memoryadmin.ledger.fields import IdField
from memoryadmin.retention.actions import remove_rule, set_max_age
from memoryadmin.retention.expiry import expirable
from memoryadmin.retention.models import Rule


class RuleSerializer(serializers.ModelSerializer[Rule]):
    store = serializers.CharField(source="store.name", allow_null=True, read_only=True)
    due = serializers.SerializerMethodField(help_text="How many memories it would expire now.")

    class Meta:
        model = Rule
        fields = ["id", "store", "max_age_days", "due", "expired", "ran_at"]

    def get_due(self, rule: Rule) -> int:
        return expirable(rule).count()


class NewRuleSerializer(serializers.ModelSerializer[Rule]):
    store = IdField(optional=True, help_text="A store's name. Without it, all stores.")
    dry_run = serializers.BooleanField(default=False, help_text="Only count what is due.")

    class Meta:
        model = Rule
        fields = ["store", "max_age_days", "dry_run"]


class Rules(ProjectAPIView[Rule], generics.ListAPIView[Rule]):
    access = {"GET": Permission.VIEW, "POST": Permission.ADMINISTER}
    queryset = Rule.objects.select_related("project", "store")

    def get_serializer_class(self) -> type[serializers.ModelSerializer[Rule]]:
        return NewRuleSerializer if self.request.method == "POST" else RuleSerializer

    @extend_schema(responses={200: RuleSerializer, 201: RuleSerializer})
    def post(self, request: Request) -> Response:
        data, project = self.validated(), self.actor.project
        store = project.stores.filter(name=data["store"], provisional=False).first()
        if data["store"] and store is None:
            raise serializers.ValidationError({"store": ["There is no store of this name."]})
        terms: dict[str, Any] = {"store": store, "max_age_days": data["max_age_days"]}
        if data["dry_run"]:
            return Response(RuleSerializer(Rule(project=project, **terms)).data)
        return Response(RuleSerializer(set_max_age(**terms, actor=self.actor)).data, status=201)


class OneRule(ProjectAPIView[Rule], generics.DestroyAPIView[Rule]):
    access = {"DELETE": Permission.ADMINISTER}
    queryset = Rule.objects.all()
    serializer_class = RuleSerializer

    def perform_destroy(self, instance: Rule) -> None:
        remove_rule(instance, actor=self.actor)

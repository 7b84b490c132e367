from typing import Any
from uuid import UUID

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memoryadmin.accounts.api_access import ProjectAPIView
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.api import StrictSerializer
from memoryadmin.core.errors import Refused
from memoryadmin.ledger.fields import IdField, SourceSerializer, TextField
from memoryadmin.ledger.words import Scope
from memoryadmin.review import actions
from memoryadmin.review.changes import MAX_REASON
from memoryadmin.review.merges import pending_merge
from memoryadmin.review.models import HeldPart, Promotion
from memoryadmin.review.policy.documents import MAX_DAYS
from memoryadmin.review.steps import Step, named, steps_of
from memoryadmin.review.withdrawals import withdraw_approval
from memoryadmin.stores.commands.api import CommandSerializer


class HeldPartSerializer(serializers.Serializer[HeldPart]):
    id = serializers.IntegerField(help_text="Its number in this promotion.")
    field = serializers.CharField(help_text="Empty for a line of a text.")
    old = serializers.JSONField(help_text="Null if the part is added.")
    new = serializers.JSONField(help_text="Null if the part is removed.")
    at_fault = serializers.BooleanField()
    reasons = serializers.ListField(child=serializers.CharField())
    source = SourceSerializer(allow_null=True)  # type: ignore[assignment]


class ClashSerializer(serializers.Serializer[Any]):
    field = serializers.CharField(source="change.name")
    proposed = serializers.JSONField(source="change.new")
    current = serializers.JSONField()


class PromotionSerializer(serializers.ModelSerializer[Promotion]):
    id = serializers.UUIDField(source="uid")
    memory = serializers.UUIDField(source="proposal.memory_id")
    store = serializers.CharField(source="proposal.store.name")
    subject = serializers.CharField(source="proposal.subject.external_id", allow_null=True)
    scope = serializers.CharField(source="proposal.scope")
    content = serializers.CharField(source="proposal.content")
    source = SourceSerializer(source="proposal.source", allow_null=True)  # type: ignore[assignment]
    reasons = serializers.ListField(child=serializers.CharField())
    signals = serializers.ListField(child=serializers.CharField())  # its keys
    parts = serializers.SerializerMethodField(help_text="Of a document, the changes that wait.")
    approvals = serializers.SerializerMethodField()
    created_at = serializers.DateTimeField(source="proposal.at")
    commands = serializers.SerializerMethodField(help_text="How the store took the verdict.")

    class Meta:
        model = Promotion
        fields = [
            *("id", "memory", "store", "subject", "scope", "content", "parts", "source", "live"),
            *("policy", "rule", "reasons", "signals", "risk", "group", "returns", "reviewers"),
            *("approvals", "changes", "reason", "state", "created_at", "decided_at", "commands"),
        ]

    @extend_schema_field(HeldPartSerializer(many=True))
    def get_parts(self, promotion: Promotion) -> Any:
        sources = (promotion.proposal.source or {}).get("parts", {})
        rows = [
            {"id": number, "field": change.name, "old": change.old, "new": change.new}
            | {
                "at_fault": is_at_fault,
                "reasons": [*signals.values()],
                "source": sources.get(change.key),
            }
            for number, (change, is_at_fault, signals) in enumerate(promotion.held_parts, 1)
        ]
        return HeldPartSerializer(rows, many=True).data  # type: ignore[arg-type]

    def get_approvals(self, promotion: Promotion) -> int:
        return len(promotion.approvals)

    @extend_schema_field(CommandSerializer(many=True))
    def get_commands(self, promotion: Promotion) -> Any:
        commands = list(promotion.result.commands.all()) if promotion.result else []
        return CommandSerializer(commands, many=True).data


class StepSerializer(serializers.Serializer[Step]):
    at = serializers.DateTimeField()
    act = serializers.CharField(help_text="Such as `held`, `edited`, `approved` or `restored`.")
    by = serializers.CharField(help_text="The member or key. Empty for the agent and the store.")
    text = serializers.CharField(source="sentence")
    reasons = serializers.ListField(child=serializers.CharField())
    trace_id = serializers.CharField()
    promotion = serializers.UUIDField(allow_null=True)
    moved_to = serializers.UUIDField(allow_null=True, help_text="The memory that it became.")


class PromotionDetailSerializer(PromotionSerializer):
    history = serializers.SerializerMethodField(help_text="Oldest first.")
    clashes = serializers.SerializerMethodField(help_text="Parts that have changed meanwhile.")
    overwrite = serializers.SerializerMethodField(help_text="Approve with this to win the clashes.")

    class Meta(PromotionSerializer.Meta):
        fields = [*PromotionSerializer.Meta.fields, "clashes", "overwrite", "history"]

    @extend_schema_field(StepSerializer(many=True))
    def get_history(self, promotion: Promotion) -> Any:
        return [StepSerializer(step).data for step in named(steps_of(promotion))]

    @extend_schema_field(ClashSerializer(many=True))
    def get_clashes(self, promotion: Promotion) -> Any:
        merge = pending_merge(promotion)
        return ClashSerializer(merge.clashes if merge else [], many=True).data

    def get_overwrite(self, promotion: Promotion) -> str | None:
        merge = pending_merge(promotion)
        return merge.revision if merge and merge.clashes else None


class ApprovalSerializer(StrictSerializer):
    parts = serializers.ListField(
        child=serializers.IntegerField(), required=False, help_text="The ids of those to approve."
    )
    overwrite = IdField(optional=True, help_text="The promotion's own, after a clash.")
    content = TextField(required=False, help_text="An edited text.")
    scope = serializers.ChoiceField([word.value for word in Scope], required=False)
    subject = IdField(optional=True, help_text="For a narrower scope. Default: the run's user.")
    tenant = IdField(optional=True)
    expire_days = serializers.IntegerField(min_value=1, max_value=MAX_DAYS, required=False)
    expire_on = serializers.DateField(
        required=False,
        allow_null=True,
        help_text="The last day to keep it, in UTC. Null removes an earlier reviewer's expiry.",
    )

    def validate(self, wanted: dict[str, Any]) -> dict[str, Any]:
        return wanted | {"no_expiry": wanted.get("expire_on", "") is None}


class RejectionSerializer(StrictSerializer):
    reason = TextField(max_length=MAX_REASON, default="")


class PromotionView(ProjectAPIView[Promotion]):
    queryset = Promotion.objects.select_related("proposal__store", "proposal__subject", "result")
    serializer_class: type[serializers.Serializer[Any]] = PromotionSerializer
    lookup_field = "uid"


class Promotions(PromotionView, generics.ListAPIView[Promotion]):
    access = {"GET": Permission.VIEW}
    queryset = (
        PromotionView.queryset.defer("exact_write")
        .order_by("-risk", "pk")
        .prefetch_related("result__commands__store", "result__commands__copy")
    )
    filterset_fields = ["state", "live", "group"]


class OnePromotion(PromotionView, generics.RetrieveAPIView[Promotion]):
    access = {"GET": Permission.VIEW}
    serializer_class = PromotionDetailSerializer


class Approve(PromotionView):
    """Have it written, with any changes. A sentence that changed meanwhile is `overtaken`."""

    access = {"POST": Permission.REVIEW, "DELETE": Permission.REVIEW}
    serializer_class = ApprovalSerializer

    @extend_schema(responses=PromotionSerializer)
    def post(self, request: Request, uid: UUID) -> Response:
        promotion = self.get_object()
        actions.approve_promotion(promotion, **self.validated(), actor=self.actor)
        return Response(PromotionSerializer(promotion).data)

    @extend_schema(request=None, responses={200: PromotionSerializer})
    def delete(self, request: Request, uid: UUID) -> Response:
        """Withdraw an approval that the store has not carried out. The write waits again."""
        promotion = self.get_object()
        withdraw_approval(promotion, actor=self.actor)
        return Response(PromotionSerializer(promotion).data)


class Reject(PromotionView):
    """Discard a held write, or quarantine a live one."""

    access = {"POST": Permission.REVIEW}
    serializer_class = RejectionSerializer

    @extend_schema(responses=PromotionSerializer)
    def post(self, request: Request, uid: UUID) -> Response:
        promotion = self.get_object()
        actions.reject_promotion(promotion, **self.validated(), actor=self.actor)
        return Response(PromotionSerializer(promotion).data)


class Claim(PromotionView):
    """Lead other reviewers past it for three minutes."""

    access = {"POST": Permission.REVIEW}

    @extend_schema(request=None, responses={204: None})
    def post(self, request: Request, uid: UUID) -> Response:
        if not actions.claim_promotion(self.get_object(), actor=self.actor):
            raise Refused("Another reviewer has it open, or it is decided.")
        return Response(status=204)

from typing import Any
from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memoryadmin.accounts.api_access import ProjectAPIView
from memoryadmin.accounts.roles import Permission
from memoryadmin.ingest.dialects.base import Message
from memoryadmin.ingest.dialects.values import text
from memoryadmin.ledger.fields import IdField, SourceSerializer, TextField
from memoryadmin.ledger.words import Scope, SourceType
from memoryadmin.review.actions import approve_promotion, reject_promotion
from memoryadmin.review.gate import Question, ask_gate
from memoryadmin.review.models import Promotion
from memoryadmin.review.policy import Verdict

MAX_CONTEXT_ITEMS = 500


class ContextItemSerializer(serializers.Serializer[Any]):
    id = IdField(optional=True)
    type = serializers.ChoiceField([word.value for word in SourceType])
    name = IdField(optional=True, help_text="The speaker or the tool.")
    text = TextField()


class QuestionSerializer(serializers.Serializer[Any]):
    store = IdField()
    content = TextField()
    subject = IdField(optional=True)
    user = IdField(optional=True, help_text="Whom the run serves, if not the subject.")
    tenant = IdField(optional=True)
    scope = serializers.ChoiceField([word.value for word in Scope], default=Scope.USER.value)
    record_id = IdField(optional=True)
    dry_run = serializers.BooleanField(default=False)
    write_id = IdField(optional=True, help_text="The same on a retry.")
    copy = IdField(optional=True, help_text="The copy of the store that an approval goes to.")
    address = serializers.JSONField(required=False, help_text="The store's own locator.")
    value = serializers.JSONField(required=False, help_text="Exactly what approval would write.")
    base_hash = IdField(optional=True, help_text="A hash of the value that it replaces.")
    at = serializers.DateTimeField(required=False, help_text="When it was written, if not now.")
    run_started_at = serializers.DateTimeField(required=False)

    def get_fields(self) -> dict[str, serializers.Field[Any, Any, Any, Any]]:
        # A serializer has a `context` of its own, so this one cannot be a class attribute.
        items = ContextItemSerializer()
        context = serializers.ListField(child=items, max_length=MAX_CONTEXT_ITEMS, default=list)
        return super().get_fields() | {"context": context}

    def validate_address(self, address: Any) -> str:
        return text(address) or ""


class AnswerSerializer(serializers.Serializer[Any]):
    verdict = serializers.ChoiceField([word.value for word in Verdict])
    reasons = serializers.ListField(child=serializers.CharField())
    source = SourceSerializer()  # type: ignore[assignment]
    promotion = serializers.UUIDField(allow_null=True)
    write_id = serializers.CharField(
        allow_null=True, help_text="For the span's `memoryadmin.write.id`. If null, send no span."
    )


class PromotionSerializer(serializers.ModelSerializer[Promotion]):
    id = serializers.UUIDField(source="uid")
    memory = serializers.UUIDField(source="proposal.memory_id")
    store = serializers.CharField(source="proposal.store.name")
    subject = serializers.CharField(source="proposal.subject.external_id", allow_null=True)
    content = serializers.CharField(source="proposal.content")
    source = SourceSerializer(source="proposal.source", allow_null=True)  # type: ignore[assignment]
    reasons = serializers.ListField(child=serializers.CharField())
    created_at = serializers.DateTimeField(source="proposal.at")

    class Meta:
        model = Promotion
        fields = [
            *("id", "memory", "store", "subject", "content", "source"),
            *("rule", "reasons", "state", "created_at", "decided_at"),
        ]


class Gate(ProjectAPIView[Promotion]):
    """Ask whether a memory may be written."""

    access = {"POST": Permission.ACT_AS_AGENT}
    serializer_class = QuestionSerializer

    @extend_schema(responses=AnswerSerializer)
    def post(self, request: Request) -> Response:
        data = self.validated()
        context = [Message(**item) for item in data.pop("context")]
        answer = ask_gate(Question(**data, context=context), actor=self.actor)
        return Response(AnswerSerializer(answer).data)


class PromotionView(ProjectAPIView[Promotion]):
    queryset = Promotion.objects.select_related("proposal__store", "proposal__subject")
    serializer_class = PromotionSerializer
    lookup_field = "uid"


class Promotions(PromotionView, generics.ListAPIView[Promotion]):
    access = {"GET": Permission.VIEW}
    filterset_fields = ["state"]


class OnePromotion(PromotionView, generics.RetrieveAPIView[Promotion]):
    access = {"GET": Permission.VIEW}


class Approve(PromotionView):
    """Have the held value written to its store."""

    access = {"POST": Permission.REVIEW}

    @extend_schema(request=None)
    def post(self, request: Request, uid: UUID) -> Response:
        promotion = self.get_object()
        approve_promotion(promotion, actor=self.actor)
        return Response(PromotionSerializer(promotion).data)


class Reject(PromotionView):
    """Discard the held value."""

    access = {"POST": Permission.REVIEW}

    @extend_schema(request=None)
    def post(self, request: Request, uid: UUID) -> Response:
        promotion = self.get_object()
        reject_promotion(promotion, actor=self.actor)
        return Response(PromotionSerializer(promotion).data)

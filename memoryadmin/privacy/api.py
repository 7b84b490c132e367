from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memoryadmin.accounts.api_access import ProjectAPIView
from memoryadmin.accounts.roles import Permission
from memoryadmin.commands.api import CommandSerializer
from memoryadmin.commands.models import Command
from memoryadmin.core.errors import Refused
from memoryadmin.ledger.fields import IdField, TextField
from memoryadmin.ledger.words import MAX_ID_LENGTH
from memoryadmin.privacy.actions import request_deletion
from memoryadmin.privacy.models import PrivacyRequest


class NewRequestSerializer(serializers.Serializer[Any]):
    type = serializers.ChoiceField(PrivacyRequest.Type.choices)
    subject = IdField()
    tenant = TextField(max_length=MAX_ID_LENGTH, allow_null=True, default=None)


class RequestSerializer(serializers.ModelSerializer[PrivacyRequest]):
    id = serializers.UUIDField(source="uid")
    receipt = serializers.SerializerMethodField(help_text="Null until it is completed.")
    waiting_for = serializers.SerializerMethodField()

    class Meta:
        model = PrivacyRequest
        fields = ["id", "type", "state", "created_at", "completed_at", "waiting_for", "receipt"]

    def get_receipt(self, request: PrivacyRequest) -> dict[str, Any] | None:
        return request.receipt if request.completed_at else None

    @extend_schema_field(CommandSerializer(many=True))
    def get_waiting_for(self, request: PrivacyRequest) -> Any:
        if request.state != PrivacyRequest.State.ERASING:
            return []
        pending = Command.objects.filter(step__request=request, state=Command.State.PENDING)
        return CommandSerializer(pending, many=True).data


class Requests(ProjectAPIView[PrivacyRequest], generics.ListAPIView[PrivacyRequest]):
    access = {"GET": Permission.PRIVACY, "POST": Permission.PRIVACY}
    queryset = PrivacyRequest.objects.all()
    filterset_fields = ["state"]

    def get_serializer_class(self) -> type[serializers.Serializer[Any]]:
        return NewRequestSerializer if self.request.method == "POST" else RequestSerializer

    @extend_schema(responses={201: RequestSerializer})
    def post(self, request: Request) -> Response:
        data = self.validated()
        try:
            opened = request_deletion(
                subject=data["subject"], tenant=data["tenant"], actor=self.actor
            )
        except Refused as refusal:
            raise serializers.ValidationError({"subject": [str(refusal)]}) from None
        return Response(RequestSerializer(opened).data, status=201)


class OneRequest(ProjectAPIView[PrivacyRequest], generics.RetrieveAPIView[PrivacyRequest]):
    access = {"GET": Permission.PRIVACY}
    queryset = PrivacyRequest.objects.all()
    serializer_class = RequestSerializer
    lookup_field = "uid"

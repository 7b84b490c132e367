from typing import Any
from uuid import UUID

from django.http.response import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memoryadmin.accounts.api_access import ProjectAPIView
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.api import refusal_as_error_of
from memoryadmin.ledger.fields import IdField, TextField
from memoryadmin.ledger.words import MAX_ID_LENGTH
from memoryadmin.privacy import actions, progress, store_steps
from memoryadmin.privacy.due_dates import Law
from memoryadmin.privacy.export.document import as_file, export_for, format_in
from memoryadmin.privacy.id_resolution import near_matches_of
from memoryadmin.privacy.models import PrivacyRequest, Referral, TraceReferral
from memoryadmin.privacy.part_erasure import OfferedPart, offered_parts
from memoryadmin.stores.commands.api import CommandSerializer
from memoryadmin.stores.commands.models import Command


def tenant_field() -> TextField:
    return TextField(max_length=MAX_ID_LENGTH, allow_null=True, default=None)


def _may_settle(serializer: serializers.BaseSerializer[Any]) -> bool:
    """Other people's ids and words are only for those who may."""
    actor = getattr(serializer.context.get("view"), "actor", None)
    return bool(actor and Permission.OVERSEE in actor.permissions)


class PersonSerializer(serializers.Serializer[Any]):
    subject = IdField()
    tenant = tenant_field()


class NewRequestSerializer(PersonSerializer):
    type = serializers.ChoiceField(PrivacyRequest.Type.values)
    identity = serializers.ChoiceField(["vouched", "unverified"], default="vouched")
    law = serializers.ChoiceField(Law.values, required=False)
    received_on = serializers.DateField(required=False)


class OfferedPartSerializer(serializers.Serializer[OfferedPart]):
    text = serializers.CharField()
    inferred = serializers.BooleanField(help_text="It names or quotes them, in another's words.")
    current = serializers.BooleanField(help_text="The document has it now.")


class ReferralSerializer(serializers.ModelSerializer[Referral]):
    memory = serializers.UUIDField(source="memory_id")
    parts = serializers.SerializerMethodField(help_text="What `erase_parts` would take out.")

    class Meta:
        model = Referral
        fields = ["memory", "why", "erase", "only_parts", "parts"]

    @extend_schema_field(OfferedPartSerializer(many=True))
    def get_parts(self, referral: Referral) -> Any:
        is_shown = referral.erase is None and _may_settle(self)
        return [part._asdict() for part in offered_parts(referral)] if is_shown else []


class TraceReferralSerializer(serializers.ModelSerializer[TraceReferral]):
    trace = serializers.CharField(source="trace.otel_id")

    class Meta:
        model = TraceReferral
        fields = ["trace", "why", "erase"]


class RequestSerializer(serializers.ModelSerializer[PrivacyRequest]):
    id = serializers.UUIDField(source="uid")
    due_on = serializers.DateField()
    days_late = serializers.IntegerField(help_text="Of its answer. 0 if in time or unanswered.")
    waits_for_a_member = serializers.SerializerMethodField()
    needs = serializers.ListField(child=serializers.CharField(), help_text="From a member.")
    reason = serializers.CharField(allow_null=True, help_text="For a refusal or an extension.")
    receipt = serializers.DictField(source="signed_receipt", allow_null=True)
    referrals = ReferralSerializer(many=True)
    trace_referrals = TraceReferralSerializer(many=True)
    near_matches = serializers.SerializerMethodField()
    waiting_for = serializers.SerializerMethodField()

    class Meta:
        model = PrivacyRequest
        fields = [
            *("id", "type", "state", "identity", "needs", "law", "received_on", "due_on"),
            *("extended", "reason", "created_at", "completed_at", "waiting_for", "referrals"),
            *("receipt", "rechecked_at", "returned", "trace_referrals", "near_matches"),
            *("days_late", "waits_for_a_member", "lifted_at"),
        ]

    def get_waits_for_a_member(self, request: PrivacyRequest) -> bool:
        return progress.waits_for_a_member(request)

    @extend_schema_field(PersonSerializer(many=True))
    def get_near_matches(self, request: PrivacyRequest) -> Any:
        near = near_matches_of(request) if _may_settle(self) else []
        return [{"subject": row.external_id, "tenant": row.tenant} for row in near]

    @extend_schema_field(CommandSerializer(many=True))
    def get_waiting_for(self, request: PrivacyRequest) -> Any:
        if request.state != PrivacyRequest.State.IN_STORES:
            return []
        pending = [c for c in store_steps.all_commands(request) if c.state == Command.State.PENDING]
        return CommandSerializer(pending, many=True).data


class SettlementSerializer(serializers.Serializer[Any]):
    do = serializers.ChoiceField(actions.SETTLEMENTS)
    tenant = tenant_field()
    match = TextField(
        max_length=MAX_ID_LENGTH,
        allow_null=True,
        default=None,
        help_text="To approve: the near match that is the same person, or an empty string.",
    )
    law = serializers.ChoiceField(Law.values, required=False, help_text="To amend.")
    received_on = serializers.DateField(required=False, help_text="To amend.")
    traces = serializers.ListField(
        child=IdField(), max_length=900, default=list, help_text="To erase or keep."
    )
    reason = TextField(default="", help_text="To refuse or extend.")
    memories = serializers.ListField(
        child=serializers.UUIDField(), max_length=900, default=list, help_text="To erase or keep."
    )


class RequestView(ProjectAPIView[PrivacyRequest]):
    queryset = PrivacyRequest.objects.prefetch_related("referrals", "trace_referrals__trace")
    serializer_class: type[serializers.Serializer[Any]] = RequestSerializer
    lookup_field = "uid"


class Requests(RequestView, generics.ListAPIView[PrivacyRequest]):
    access = {"GET": Permission.PRIVACY, "POST": Permission.PRIVACY}
    filterset_fields = ["state", "type"]
    post_serializer_class = NewRequestSerializer

    @extend_schema(responses={201: RequestSerializer})
    def post(self, request: Request) -> Response:
        with refusal_as_error_of("subject"):
            opened = actions.open_request(**self.validated(), actor=self.actor)
        return Response(RequestSerializer(opened, context={"view": self}).data, status=201)


class OneRequest(RequestView, generics.RetrieveAPIView[PrivacyRequest]):
    access = {"GET": Permission.PRIVACY}


class Export(RequestView):
    """The person's data, for 30 days after a request for access is completed."""

    access = {"GET": Permission.PRIVACY}

    @extend_schema(
        parameters=[OpenApiParameter("as", enum=["json", "html"], default="json")],
        responses=OpenApiTypes.OBJECT,
    )
    def get(self, request: Request, uid: UUID) -> HttpResponseBase:
        format = format_in(request)
        return as_file(export_for(self.get_object(), actor=self.actor), f"data-{uid}", format)


class Settle(RequestView):
    """What only a member may decide about a request."""

    access = {"POST": Permission.OVERSEE}
    serializer_class = SettlementSerializer

    @extend_schema(responses=RequestSerializer)
    def post(self, request: Request, uid: UUID) -> Response:
        actions.settle(self.get_object(), **self.validated(), actor=self.actor)
        return Response(RequestSerializer(self.get_object(), context={"view": self}).data)

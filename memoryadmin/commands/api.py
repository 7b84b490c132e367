from typing import Any
from uuid import UUID

from django.http import Http404
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.api_access import ProjectAPIView
from memoryadmin.accounts.roles import Permission
from memoryadmin.commands import actions, leasing
from memoryadmin.commands.models import Command, Copy
from memoryadmin.ledger import tombstones
from memoryadmin.ledger.ancestry import Person
from memoryadmin.ledger.fields import IdField, TextField
from memoryadmin.ledger.queries import find_memory
from memoryadmin.ledger.words import Layer
from memoryadmin_sdk.system import ABILITIES


class CopyNameSerializer(serializers.Serializer[Any]):
    store = IdField()
    copy = IdField()


class AbilitySerializer(serializers.Serializer[Any]):
    level = serializers.ChoiceField(["yes", "partly", "no"])
    note = TextField(max_length=1000, default="")


AbilitiesSerializer = type(
    "AbilitiesSerializer",
    (serializers.Serializer,),
    {name: AbilitySerializer() for name in ABILITIES},
)


class DeclarationSerializer(serializers.Serializer[Any]):
    abilities = AbilitiesSerializer()
    keeps_ids = serializers.BooleanField(default=True)
    leaves = TextField(max_length=1000, default="", help_text="What an erasure cannot remove.")
    tested = serializers.ChoiceField(["library", "fake", "unknown"], default="unknown")


class LeaseRequestSerializer(CopyNameSerializer):
    declaration = DeclarationSerializer(required=False)
    system = serializers.CharField(max_length=60, default="")
    layer = serializers.ChoiceField(list(Layer), default=Layer.LONG_TERM.value)
    ephemeral = serializers.BooleanField(default=False)
    abilities = serializers.ListField(child=IdField(), max_length=20, default=list)
    restricted = IdField(optional=True, help_text="The version of that list which it has.")


class OrderSerializer(serializers.Serializer[Command]):
    id = serializers.IntegerField()
    kind = serializers.ChoiceField(Command.Kind.choices)
    payload = serializers.DictField()


class RestrictedSerializer(serializers.Serializer[Any]):
    version = serializers.CharField()
    people = serializers.ListField(child=serializers.CharField(), help_text="Hashes of their ids.")


class LeaseSerializer(serializers.Serializer[Any]):
    restricted = RestrictedSerializer(allow_null=True, help_text="Null if it has not changed.")
    token = serializers.IntegerField()
    seconds = serializers.FloatField()
    commands = OrderSerializer(many=True)


class ResultSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField(min_value=1, max_value=2**63 - 1)
    outcome = serializers.ChoiceField(["done", "overtaken", "failed", "read"])
    value = serializers.JSONField(required=False, help_text="What the command was to hand back.")
    options = serializers.DictField(required=False, help_text="What a restore needs beside it.")
    freed = serializers.IntegerField(min_value=0, max_value=2**62, default=0)
    found = serializers.IntegerField(min_value=0, max_value=2**31 - 1, required=False)
    checked = TextField(max_length=2000, default="")
    error = TextField(max_length=1000, default="")

    def get_fields(self) -> dict[str, serializers.Field[Any, Any, Any, Any]]:
        # A serializer has a `partial` of its own, so this one cannot be a class attribute.
        return super().get_fields() | {"partial": serializers.BooleanField(default=False)}


class ReportSerializer(CopyNameSerializer):
    token = serializers.IntegerField(min_value=1, max_value=2**63 - 1)
    results = serializers.ListField(child=ResultSerializer(), max_length=leasing.LEASE_SIZE)


class CommandSerializer(serializers.ModelSerializer[Command]):
    store = serializers.CharField(source="store.name")
    moved_to = serializers.UUIDField(allow_null=True)
    copy = serializers.CharField(source="copy.name", allow_null=True, help_text="Null if manual.")

    class Meta:
        model = Command
        fields = "id kind store copy state created_at finished_at found checked error".split()  # noqa: SIM905
        fields += ["moved_to"]


class ErasureQuestionSerializer(serializers.Serializer[Any]):
    store = IdField()
    subject = IdField()
    tenant = IdField(optional=True)
    since = serializers.DateTimeField(allow_null=True, default=None, help_text="Null means ever.")


class ErasureAnswerSerializer(serializers.Serializer[Any]):
    erased = serializers.BooleanField()


def checked(serializer: type[serializers.Serializer[Any]], body: Any) -> dict[str, Any]:
    (given := serializer(data=body)).is_valid(raise_exception=True)
    return dict(given.validated_data)


def lease(data: dict[str, Any], actor: Actor) -> Any:
    known = data.pop("restricted")
    copy = leasing.hear_from(name=data.pop("copy"), **data, actor=actor)
    commands = leasing.lease_commands(copy, actor=actor)
    restricted = leasing.restricted_in(copy)  # after the commands, so that it covers them
    granted = {
        "restricted": None if restricted["version"] == known else restricted,
        "token": copy.token,
        "seconds": leasing.LEASE.total_seconds(),
        "commands": commands,
    }
    return LeaseSerializer(granted).data


def report(data: dict[str, Any], actor: Actor) -> None:
    results = [leasing.Result(**result) for result in data["results"]]
    copy = _named_copy(data, actor)
    leasing.report_results(copy, token=data["token"], results=results, actor=actor)


def _named_copy(data: dict[str, Any], actor: Actor) -> Copy:
    copy = leasing.find_copy(store=data["store"], name=data["copy"], actor=actor)
    if copy is None:
        raise Http404("No executor has announced this copy.")
    return copy


class AgentView(ProjectAPIView[Command]):
    access = {"POST": Permission.ACT_AS_AGENT}

    def validated(self) -> dict[str, Any]:
        data = super().validated()
        if data.get("copy") == Copy.CONNECTED:
            raise serializers.ValidationError({"copy": ["This name is the server's own."]})
        return data


class ErasureCheck(AgentView):
    """Whether a person was erased after some moment, so that state saved then must not resume."""

    serializer_class = ErasureQuestionSerializer

    @extend_schema(responses=ErasureAnswerSerializer)
    def post(self, request: Request) -> Response:
        data = self.validated()
        self.actor.require_store(data["store"])
        person = Person(data["tenant"], data["subject"])
        cutoffs = tombstones.cutoffs([tombstones.subject_digest(self.actor.project, person)])
        erased = any(not data["since"] or data["since"] <= at for at in cutoffs.values())
        return Response({"erased": erased})


class Lease(AgentView):
    """Announce a copy of a store, and take its due commands."""

    serializer_class = LeaseRequestSerializer

    @extend_schema(responses=LeaseSerializer)
    def post(self, request: Request) -> Response:
        return Response(lease(self.validated(), self.actor))


class Report(AgentView):
    """Report what was read back, and end the lease."""

    serializer_class = ReportSerializer

    @extend_schema(responses={204: None})
    def post(self, request: Request) -> Response:
        report(self.validated(), self.actor)
        return Response(status=204)


class Farewell(AgentView):
    """Retire a copy that lived only in the memory of a process that is ending."""

    serializer_class = CopyNameSerializer

    @extend_schema(responses={204: None})
    def post(self, request: Request) -> Response:
        actions.retire_copy(_named_copy(self.validated(), self.actor), actor=self.actor)
        return Response(status=204)


class Commands(ProjectAPIView[Command], generics.ListAPIView[Command]):
    access = {"GET": Permission.VIEW}
    queryset = Command.objects.select_related("store", "copy").defer("payload")
    serializer_class = CommandSerializer
    filterset_fields = ["state", "kind"]


class Attest(ProjectAPIView[Command]):
    """Say that a manual task was done."""

    access = {"POST": Permission.OPERATE}
    queryset = Command.objects.all()
    serializer_class = CommandSerializer

    @extend_schema(request=None)
    def post(self, request: Request, pk: int) -> Response:
        command = self.get_object()
        actions.attest_task(command, actor=self.actor)
        return Response(CommandSerializer(command).data)


class Restore(ProjectAPIView[Command]):
    """Put a quarantined memory back."""

    access = {"POST": Permission.REPAIR}

    @extend_schema(request=None, responses={204: None})
    def post(self, request: Request, uid: UUID) -> Response:
        actions.restore_memory(find_memory(self.actor.project, uid), actor=self.actor)
        return Response(status=204)


class Retire(ProjectAPIView[Copy]):
    """Declare that a copy of a store is gone, with all its data."""

    access = {"POST": Permission.OPERATE}

    @extend_schema(request=None, responses={204: None})
    def post(self, request: Request, pk: int) -> Response:
        copies = Copy.objects.filter(store__project=self.actor.project)
        actions.retire_copy(generics.get_object_or_404(copies, pk=pk), actor=self.actor)
        return Response(status=204)

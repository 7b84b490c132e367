from functools import cached_property
from typing import Any
from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memoryadmin.accounts.api_access import ProjectAPIView
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.api import StrictSerializer
from memoryadmin.core.errors import Refused
from memoryadmin.database.locks import write_lock
from memoryadmin.ledger.fields import TextField
from memoryadmin.repairs.actions import (
    affected_threads,
    commands_of,
    digest_of,
    order_repair,
    plan_repair,
    progress_of,
)
from memoryadmin.repairs.models import Repair
from memoryadmin.repairs.retirement import retire
from memoryadmin.repairs.selection import MAX_MEMORIES, REACHES, MemorySelection
from memoryadmin.repairs.withdrawal import withdraw_task, withdraw_tasks
from memoryadmin.stores.commands.actions import attest_tasks
from memoryadmin.stores.commands.api import CommandSerializer
from memoryadmin.stores.commands.models import Command


class NewRepairSerializer(StrictSerializer):
    action = serializers.ChoiceField(Repair.Action.choices)
    memory = serializers.UUIDField(required=False)
    reach = serializers.ChoiceField(
        list(REACHES.items()), default="one", help_text="From `memory`."
    )
    memories = serializers.ListField(
        child=serializers.UUIDField(), max_length=MAX_MEMORIES, required=False
    )
    finding = serializers.UUIDField(required=False)
    filters = serializers.DictField(
        child=TextField(), required=False, help_text="As for `memories`."
    )
    text = TextField(default="", help_text="To correct.")
    version = serializers.IntegerField(min_value=1, default=None, help_text="To roll back to.")
    part = TextField(default="", help_text="The id of one part of `memory`, to repair only that.")
    dry_run = serializers.BooleanField(default=False)
    previewed = TextField(
        default="", help_text="From a dry run. It is refused if that has changed."
    )


class PlannedSerializer(serializers.Serializer[Any]):
    memory = serializers.UUIDField(source="memory.uid")
    content = serializers.CharField(source="memory.content")
    text = serializers.CharField(help_text="What it becomes.")
    left_out = serializers.IntegerField(help_text="Removed parts that a rollback leaves out.")
    obstacle = serializers.CharField(help_text="Why it is left alone, if so.")


class CarrierSerializer(serializers.Serializer[Any]):
    thread, store = serializers.CharField(), serializers.CharField()
    checkpoints = serializers.IntegerField()


class RepairPreviewSerializer(serializers.Serializer[Any]):
    previewed = serializers.CharField()
    memories = PlannedSerializer(many=True)
    carriers = CarrierSerializer(many=True, help_text="Threads that likely still have the text.")


class RepairSerializer(serializers.ModelSerializer[Repair]):
    id = serializers.UUIDField(source="uid")
    commands = serializers.SerializerMethodField(help_text="How many are in each state.")

    class Meta:
        model = Repair
        fields = ["id", "action", "created_at", "commands"]

    def get_commands(self, repair: Repair) -> dict[str, int]:
        return self._progress[repair.pk]

    @cached_property
    def _progress(self) -> dict[int, dict[str, int]]:
        """Of a whole page at once."""
        shown: Any = self.parent.instance if self.parent else [self.instance]
        return progress_of(shown)


class RepairView(ProjectAPIView[Repair]):
    queryset = Repair.objects.all()
    serializer_class = RepairSerializer
    lookup_field = "uid"


class Repairs(RepairView, generics.ListAPIView[Repair]):
    access = {"GET": Permission.VIEW, "POST": Permission.REPAIR}
    post_serializer_class = NewRepairSerializer

    @extend_schema(responses={200: RepairPreviewSerializer, 201: RepairSerializer})
    def post(self, request: Request) -> Response:
        asked, actor = self.validated(), self.actor
        action, dry_run, previewed = (
            asked.pop(name) for name in ("action", "dry_run", "previewed")
        )
        edit = {name: asked.pop(name) for name in ("text", "version", "part")}
        with write_lock(actor.project_id, in_bulk=True):
            memories = MemorySelection(**asked).among(actor.project)
            plans = plan_repair(action, memories, **edit, actor=actor)
            if previewed not in ("", digest := digest_of(action, plans)):
                raise Refused("These memories changed since the preview.")
            if not dry_run:
                repair = order_repair(action, plans, actor=actor)
                return Response(RepairSerializer(repair).data, status=201)
        carriers = affected_threads([(plan.memory, plan.change) for plan in plans])
        preview = {"previewed": digest, "memories": plans, "carriers": carriers}
        return Response(RepairPreviewSerializer(preview).data)


class OneRepair(RepairView, generics.RetrieveAPIView[Repair]):
    access = {"GET": Permission.VIEW}


class AttestRepair(RepairView):
    """Say that all its manual tasks were done."""

    access = {"POST": Permission.OPERATE}

    @extend_schema(request=None)
    def post(self, request: Request, uid: UUID) -> Response:
        attest_tasks(commands_of(repair := self.get_object()), actor=self.actor)
        return Response(RepairSerializer(repair).data)


class WithdrawRepair(RepairView):
    """Withdraw those of its tasks that wait for a member, or that fail."""

    access = {"POST": Permission.REPAIR}

    @extend_schema(request=None)
    def post(self, request: Request, uid: UUID) -> Response:
        withdraw_tasks(commands_of(repair := self.get_object()), actor=self.actor)
        return Response(RepairSerializer(repair).data)


class WithdrawTask(ProjectAPIView[Command]):
    """Withdraw a manual task, or a repair's failing command. Its memory is as it was before."""

    access = {"POST": Permission.REPAIR}
    queryset = Command.objects.all()
    serializer_class = CommandSerializer

    @extend_schema(request=None)
    def post(self, request: Request, pk: int) -> Response:
        withdraw_task(command := self.get_object(), actor=self.actor)
        return Response(CommandSerializer(self.get_queryset().get(pk=command.pk)).data)


class RetirementSerializer(StrictSerializer):
    memory = serializers.UUIDField(help_text="Either side of one of the finding's occurrences.")
    part = TextField(default="", help_text="If that side is a part of a document.")


class Retire(RepairView):
    """Quarantines one side of a finding, unless either side has changed since it was found."""

    access = {"POST": Permission.REPAIR}
    post_serializer_class = RetirementSerializer

    @extend_schema(request=RetirementSerializer, responses={201: RepairSerializer})
    def post(self, request: Request, uid: UUID) -> Response:
        finding = generics.get_object_or_404(self.actor.project.findings.all(), uid=uid)
        repair = retire(finding, **self.validated(), actor=self.actor)
        return Response(RepairSerializer(repair).data, status=201)

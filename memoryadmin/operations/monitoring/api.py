from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memoryadmin.accounts.api_access import ProjectAPIView
from memoryadmin.accounts.roles import Permission
from memoryadmin.jobs.queue import retry_failed_jobs
from memoryadmin.operations.monitoring import status
from memoryadmin.stores.commands.models import StoreReplica

MAX_COPIES = 100


class QueueSerializer(serializers.Serializer[status.Queue]):
    name = serializers.CharField()
    last_beat = serializers.DateTimeField(allow_null=True)
    is_late = serializers.BooleanField()


class SilentCopySerializer(serializers.ModelSerializer[StoreReplica]):
    store = serializers.CharField(source="store.name")

    class Meta:
        model = StoreReplica
        fields = ["id", "store", "name", "heard_at"]


class OperationsSerializer(serializers.Serializer[Any]):
    queues = QueueSerializer(many=True)
    database_bytes = serializers.IntegerField()
    free_bytes = serializers.IntegerField(allow_null=True, help_text="Null on PostgreSQL.")
    has_model = serializers.BooleanField(
        help_text="Without its language model, the gate is weaker."
    )
    model_problem = serializers.CharField(help_text="The cause and the fix, or empty.")
    backlog = serializers.IntegerField()
    unchecked = serializers.IntegerField(help_text="Memories that await the quality checks.")
    failed_jobs = serializers.IntegerField(help_text="They kept failing, and were set aside.")
    waiting_promotions = serializers.IntegerField()
    pending_commands = serializers.IntegerField()
    oldest_command_at = serializers.DateTimeField(
        source="oldest_command.created_at", allow_null=True
    )
    open_requests = serializers.IntegerField()
    overdue_requests = serializers.IntegerField()
    silent_copies = SilentCopySerializer(many=True)
    journal_problems = serializers.ListField(
        child=serializers.CharField(), help_text="While there is one, no erasure completes."
    )


class Operations(ProjectAPIView[StoreReplica]):
    """What the status page shows."""

    access = {"GET": Permission.OPERATE}
    serializer_class = OperationsSerializer

    def get(self, request: Request) -> Response:
        whole = status.of_installation()
        found = vars(whole) | vars(status.of_project(self.actor.project))
        found["has_model"] = whole.has_model
        found["silent_copies"] = found["silent_copies"][:MAX_COPIES]
        return Response(OperationsSerializer(found).data)


class RetryJobs(ProjectAPIView[StoreReplica]):
    """Queues the jobs that were set aside again."""

    access = {"POST": Permission.OPERATE}

    @extend_schema(request=None, responses={204: None})
    def post(self, request: Request) -> Response:
        retry_failed_jobs(actor=self.actor)
        return Response(status=204)

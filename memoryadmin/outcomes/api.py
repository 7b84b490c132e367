from typing import Any
from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework import generics
from rest_framework.request import Request
from rest_framework.response import Response

from memoryadmin.accounts.api_access import ProjectAPIView
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.api import unpaged, validate
from memoryadmin.ledger.models import Trace
from memoryadmin.ledger.queries import find_memory
from memoryadmin.outcomes.comparisons import effect_of, runs_behind
from memoryadmin.outcomes.feedback import give_feedback
from memoryadmin.outcomes.models import Outcome, Scale
from memoryadmin.outcomes.queries import OutcomeFilter, listed, with_readings
from memoryadmin.outcomes.scales import scales_of, set_scale
from memoryadmin.outcomes.serializers import (
    ComparedRunSerializer,
    EffectSerializer,
    FeedbackSerializer,
    OutcomeSerializer,
    RunsQuery,
    ScaleSerializer,
)

ScaleList = unpaged("ScaleList", ScaleSerializer)


class Outcomes(ProjectAPIView[Outcome], generics.ListAPIView[Outcome]):
    """A POST replaces the run's earlier feedback of the same name, so a retry changes nothing."""

    access = {"GET": Permission.VIEW, "POST": Permission.GIVE_FEEDBACK}
    queryset = listed(Outcome.objects.all())
    serializer_class = OutcomeSerializer
    post_serializer_class = FeedbackSerializer
    filterset_class = OutcomeFilter

    def paginate_queryset(self, queryset: Any) -> list[Any]:
        return with_readings(self.actor.project, super().paginate_queryset(queryset) or ())

    @extend_schema(responses={200: OutcomeSerializer, 201: OutcomeSerializer})
    def post(self, request: Request) -> Response:
        outcome, is_new = give_feedback(**self.validated(), actor=self.actor)
        [shown] = with_readings(self.actor.project, [outcome])
        return Response(OutcomeSerializer(shown).data, status=201 if is_new else 200)


class Scales(ProjectAPIView[Scale]):
    """How to read the scores that come without a scale. A PUT sets that of one name."""

    access = {"GET": Permission.VIEW, "PUT": Permission.ADMINISTER}
    serializer_class = ScaleSerializer

    @extend_schema(responses=ScaleList)
    def get(self, request: Request) -> Response:
        rows = [{"name": n, "scale": scale} for n, scale in scales_of(self.actor.project).items()]
        return Response(ScaleList({"results": rows, "next": None}).data)

    def put(self, request: Request) -> Response:
        set_scale(**(asked := self.validated()), actor=self.actor)
        return Response(ScaleSerializer(asked).data)


class MemoryOutcomes(ProjectAPIView[Outcome]):
    """How the runs that used a memory went, against comparable runs. It is a correlation."""

    access = {"GET": Permission.VIEW}
    serializer_class = EffectSerializer

    def get(self, request: Request, uid: UUID) -> Response:
        return Response(EffectSerializer(effect_of(find_memory(self.actor.project, uid))).data)


class MemoryRuns(ProjectAPIView[Trace]):
    """The runs behind one count of a memory's outcomes."""

    access = {"GET": Permission.VIEW}
    serializer_class = unpaged("ComparedRunList", ComparedRunSerializer)

    @extend_schema(parameters=[RunsQuery])
    def get(self, request: Request, uid: UUID) -> Response:
        memory = find_memory(self.actor.project, uid)
        asked = validate(RunsQuery, request.query_params)
        pks = runs_behind(effect_of(memory), **asked)
        runs = Trace.objects.only("otel_id", "started_at").in_bulk(pks)
        return self.unpaged_response([runs[pk] for pk in pks if pk in runs])

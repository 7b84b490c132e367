from typing import Any
from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from memoryadmin.accounts.api_access import ProjectAPIView
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.api import refusal_as_error_of, unpaged
from memoryadmin.decisions.models import Decision
from memoryadmin.findings.models import Finding
from memoryadmin.replays import budget, endpoints
from memoryadmin.replays.actions import ask_opinion, start_replay
from memoryadmin.replays.models import Endpoint
from memoryadmin.replays.panels import standing_opinion
from memoryadmin.replays.serializers import (
    DecisionReplaySerializer,
    LanguageModelSerializer,
    NewDecisionReplaySerializer,
    NewEndpointSerializer,
    OpinionSerializer,
)
from memoryadmin.replays.verdict import Report
from memoryadmin.review.models import Promotion


class LanguageModel(ProjectAPIView[Endpoint]):
    """The OpenAI-compatible endpoint to which replays and second opinions send stored text."""

    access = dict.fromkeys(("GET", "PUT", "DELETE"), Permission.ADMINISTER)
    queryset = Endpoint.objects.all()
    serializer_class = NewEndpointSerializer

    @extend_schema(responses=LanguageModelSerializer)
    def get(self, request: Request) -> Response:
        spent = budget.spent_today(self.actor.project_id)
        state = {"endpoint": self.get_queryset().first(), "spent_today": spent}
        return Response(LanguageModelSerializer(state).data)

    @extend_schema(responses=LanguageModelSerializer)
    def put(self, request: Request) -> Response:
        with (
            refusal_as_error_of("address", endpoints.BadAddress),
            refusal_as_error_of("key", endpoints.BadKey),
        ):
            endpoints.set_endpoint(**self.validated(), actor=self.actor)
        return self.get(request)

    @extend_schema(responses={204: None})
    def delete(self, request: Request) -> Response:
        for endpoint in self.get_queryset():
            endpoints.remove_endpoint(endpoint, actor=self.actor)
        return Response(status=204)


class LanguageModelTest(ProjectAPIView[Endpoint]):
    """Send the model a greeting. If it does not answer, the status is 409, with the cause."""

    access = {"POST": Permission.ADMINISTER}

    @extend_schema(request=None, responses={204: None})
    def post(self, request: Request) -> Response:
        endpoints.try_endpoint(actor=self.actor)
        return Response(status=204)


class Replays(ProjectAPIView[Any]):
    """A decision's replays, the newest first. If one cannot be made, 409 gives the cause."""

    access = {"GET": Permission.VIEW, "POST": Permission.REPAIR}
    queryset = Decision.objects.select_related("trace__project")
    lookup_field = "uid"
    serializer_class = DecisionReplaySerializer
    post_serializer_class = NewDecisionReplaySerializer

    @extend_schema(responses=DecisionReplaySerializer(many=True))
    def get(self, request: Request, uid: UUID) -> Response:
        replays: Any = self.actor.project.replays.filter(decision=self.get_object().uid)
        rows: Any = self.paginate_queryset(replays.prefetch_related("trials"))
        return self.get_paginated_response(
            [DecisionReplaySerializer(Report(row)).data for row in rows]
        )

    @extend_schema(responses={201: DecisionReplaySerializer})
    def post(self, request: Request, uid: UUID) -> Response:
        replay = start_replay(self.get_object(), **self.validated(), actor=self.actor)
        return Response(DecisionReplaySerializer(Report(replay)).data, status=201)


class OpinionView(ProjectAPIView[Any]):
    lookup_field = "uid"
    serializer_class = unpaged("OpinionList", OpinionSerializer)

    def get(self, request: Request, uid: UUID) -> Response:
        """The latest second opinion, unless the texts have changed since."""
        return self.unpaged_response(filter(None, [standing_opinion(self.get_object())]))

    @extend_schema(request=None, responses={201: OpinionSerializer})
    def post(self, request: Request, uid: UUID) -> Response:
        """Ask the project's language model. Its answer is advice, and decides nothing."""
        opinion = ask_opinion(self.get_object(), actor=self.actor)
        return Response(OpinionSerializer(opinion).data, status=201)


class FindingOpinion(OpinionView):
    access = {"GET": Permission.VIEW, "POST": Permission.REPAIR}
    queryset = Finding.objects.exclude(state=Finding.State.SUSPECTED)


class PromotionOpinion(OpinionView):
    access = {"GET": Permission.VIEW, "POST": Permission.REVIEW}
    queryset = Promotion.objects.all()

"""An agent's key can use none of these routes, because saved conversations are people's data."""

from uuid import UUID

from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import generics
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from memoryadmin.accounts.api_access import ProjectAPIView
from memoryadmin.accounts.roles import Permission
from memoryadmin.audit import log as audit
from memoryadmin.core.api import unpaged
from memoryadmin.suites import serializers
from memoryadmin.suites.actions import add_case, edit_case, remove_case, remove_suite
from memoryadmin.suites.drafts import draft_of, trace_to_save
from memoryadmin.suites.judging import Extraction
from memoryadmin.suites.models import Case, Run, Suite
from memoryadmin.suites.runs import cases_to_run, record_run, releases_of

BY_SUITE = OpenApiParameter("suite", description="Its name.")


class SuiteView(ProjectAPIView[Suite]):
    queryset = Suite.objects.order_by("name")
    serializer_class = serializers.SuiteSerializer
    lookup_field = "uid"


class Suites(SuiteView, generics.ListAPIView[Suite]):
    access = {"GET": Permission.VIEW}


class OneSuite(SuiteView, generics.RetrieveAPIView[Suite]):
    access = {"GET": Permission.VIEW, "DELETE": Permission.REPAIR}

    @extend_schema(responses={204: None})
    def delete(self, request: Request, uid: UUID) -> Response:
        remove_suite(self.get_object(), actor=self.actor)
        return Response(status=204)


class Releases(ProjectAPIView[Suite]):
    """The latest run of each of the last 100 releases."""

    access = {"GET": Permission.VIEW}
    queryset = Suite.objects.all()
    serializer_class = unpaged("SuiteReleases", serializers.SuiteReleaseSerializer)
    lookup_field = "uid"

    def get(self, request: Request, uid: UUID) -> Response:
        return self.unpaged_response(releases_of(self.get_object()))


class CaseView(ProjectAPIView[Case]):
    queryset = Case.objects.select_related("suite", "trace")
    serializer_class = serializers.CaseSerializer
    lookup_field = "uid"


@extend_schema(methods=["GET"], parameters=[BY_SUITE])
class Cases(CaseView, generics.ListAPIView[Case]):
    access = {"GET": Permission.VIEW, "POST": Permission.REPAIR}
    post_serializer_class = serializers.NewCaseSerializer

    def get_queryset(self) -> QuerySet[Case]:
        queryset = super().get_queryset()
        name = self.request.query_params.get("suite")
        return queryset.filter(suite__name=name) if name else queryset

    @extend_schema(responses={201: serializers.CaseSerializer})
    def post(self, request: Request) -> Response:
        fields = self.validated()
        trace = trace_to_save(self.actor.project, fields["trace"]) if "trace" in fields else None
        fields = (draft_of(trace) if trace else {}) | fields
        if missing := {"name", "messages"} - fields.keys():
            raise ValidationError({name: ["Give this, or a trace."] for name in sorted(missing)})
        case = add_case(fields["suite"], fields, trace=trace, actor=self.actor)
        return Response(serializers.CaseSerializer(case).data, status=201)


class OneCase(CaseView, generics.RetrieveAPIView[Case]):
    access = {"GET": Permission.VIEW, "PATCH": Permission.REPAIR, "DELETE": Permission.REPAIR}

    @extend_schema(request=serializers.CaseFieldsSerializer)
    def patch(self, request: Request, uid: UUID) -> Response:
        case = self.get_object()
        fields = serializers.CaseFieldsSerializer(case, data=request.data, partial=True)
        fields.is_valid(raise_exception=True)
        case = edit_case(case, fields.validated_data, actor=self.actor)
        return Response(serializers.CaseSerializer(case).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, uid: UUID) -> Response:
        remove_case(self.get_object(), actor=self.actor)
        return Response(status=204)


class RunView(ProjectAPIView[Run]):
    queryset = Run.objects.select_related("suite")
    lookup_field = "uid"


class PlanRun(RunView):
    """The conversations to give to the extractor. It checks a file's cases, and stores nothing."""

    access = {"POST": Permission.REPAIR}
    serializer_class = serializers.SuitePlanSerializer

    @extend_schema(responses=serializers.PlannedRunSerializer)
    def post(self, request: Request) -> Response:
        asked = self.validated()
        cases = cases_to_run(asked["suite"], asked["cases"], actor=self.actor)
        if asked["cases"] is None:  # only a GET is audited by itself
            audit.record("viewed.suite-cases", self.actor, id=cases[0].suite.uid)
        return Response(serializers.PlannedRunSerializer({"cases": cases}).data)


@extend_schema(methods=["GET"], parameters=[BY_SUITE, OpenApiParameter("release")])
class Runs(RunView, generics.ListAPIView[Run]):
    access = {"GET": Permission.VIEW, "POST": Permission.REPAIR}
    serializer_class = serializers.SuiteRunSerializer
    post_serializer_class = serializers.NewRunSerializer

    def get_queryset(self) -> QuerySet[Run]:
        queryset = super().get_queryset()
        asked, columns = self.request.query_params, {"suite": "suite__name", "release": "release"}
        return queryset.filter(**{columns[k]: asked[k] for k in columns if k in asked})

    @extend_schema(responses={201: serializers.WholeSuiteRunSerializer})
    def post(self, request: Request) -> Response:
        asked = self.validated()
        results = {r["case"]: Extraction(r["memories"], r["error"]) for r in asked.pop("results")}
        name, cases = asked.pop("suite"), asked.pop("cases")
        run = record_run(name, results, file_cases=cases, **asked, actor=self.actor)
        return Response(serializers.WholeSuiteRunSerializer(run).data, status=201)


class OneRun(RunView, generics.RetrieveAPIView[Run]):
    access = {"GET": Permission.VIEW}
    serializer_class = serializers.WholeSuiteRunSerializer

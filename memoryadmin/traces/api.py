import io

from django.conf import settings
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import generics
from rest_framework.request import Request
from rest_framework.response import Response

from memoryadmin.accounts.api_access import ListAndAddView, ProjectAPIView, RemoveView
from memoryadmin.accounts.roles import Permission
from memoryadmin.audit import log as audit
from memoryadmin.core.api import unpaged
from memoryadmin.traces import actions, bodies, serializers
from memoryadmin.traces.coverage import describe_services, service_names
from memoryadmin.traces.file_import import import_file
from memoryadmin.traces.mapping_preview import preview
from memoryadmin.traces.models import Import, MaskPattern, SpanCount, StorePattern, ToolMapping
from memoryadmin.traces.samples import recent_calls
from memoryadmin.traces.tool_suggestions import survey

MAX_SERVICES = 100


class Services(ProjectAPIView[SpanCount]):
    """What each service has sent, and what its spans do not show."""

    access = {"GET": Permission.VIEW}
    serializer_class = unpaged("Services", serializers.ServiceSerializer)

    def get(self, request: Request) -> Response:
        project = self.actor.project
        names = service_names(project)
        services = describe_services(project, [row["service"] for row in names[:MAX_SERVICES]])
        return self.unpaged_response(services)


class Tools(ProjectAPIView[ToolMapping]):
    """The tools that recent runs called, with those that look like memory first."""

    access = {"GET": Permission.VIEW}
    serializer_class = unpaged("Tools", serializers.ToolSerializer)

    def get(self, request: Request) -> Response:
        project = self.actor.project
        return self.unpaged_response(survey(project, recent_calls(project)))


class ToolMappings(ListAndAddView[ToolMapping]):
    access = {"GET": Permission.VIEW, "POST": Permission.OPERATE}
    queryset = ToolMapping.objects.all()
    serializer_class = serializers.ToolMappingSerializer
    add = staticmethod(actions.map_tool)


class MappingPreview(ProjectAPIView[ToolMapping]):
    """What a mapping would make of the tool's latest calls."""

    access = {"POST": Permission.OPERATE}
    serializer_class = serializers.ToolMappingSerializer
    pagination_class = None
    filter_backends = []

    @extend_schema(responses=serializers.PreviewSerializer(many=True))
    def post(self, request: Request) -> Response:
        calls = preview(self.actor.project, ToolMapping(**self.validated()))
        audit.record("viewed.tools", self.actor)
        return Response(serializers.PreviewSerializer(calls, many=True).data)


class OneToolMapping(RemoveView[ToolMapping]):
    access = {"DELETE": Permission.OPERATE}
    queryset = ToolMapping.objects.all()
    remove = staticmethod(actions.unmap_tool)


class StorePatterns(ListAndAddView[StorePattern]):
    access = {"GET": Permission.VIEW, "POST": Permission.OPERATE}
    queryset = StorePattern.objects.all()
    serializer_class = serializers.StorePatternSerializer
    add = staticmethod(actions.group_stores)


class OneStorePattern(RemoveView[StorePattern]):
    access = {"DELETE": Permission.OPERATE}
    queryset = StorePattern.objects.all()
    remove = staticmethod(actions.ungroup_stores)


class MaskPatterns(ListAndAddView[MaskPattern]):
    access = {"GET": Permission.ADMINISTER, "POST": Permission.ADMINISTER}
    queryset = MaskPattern.objects.all()
    serializer_class = serializers.MaskPatternSerializer
    add = staticmethod(actions.add_mask)


class OneMaskPattern(RemoveView[MaskPattern]):
    access = {"DELETE": Permission.ADMINISTER}
    queryset = MaskPattern.objects.all()
    remove = staticmethod(actions.remove_mask)


class Imports(ProjectAPIView[Import], generics.ListAPIView[Import]):
    access = {"GET": Permission.OPERATE, "POST": Permission.OPERATE}
    queryset = Import.objects.all()
    serializer_class = serializers.ImportSerializer

    @extend_schema(
        request={"application/octet-stream": OpenApiTypes.BINARY},
        parameters=[OpenApiParameter("name", description="The file's name.")],
        responses={201: serializers.ImportSerializer},
    )
    def post(self, request: Request) -> Response:
        """Import the file that is the request's body."""
        try:
            body = bodies.read_within(request._request, settings.MAX_OTLP_BYTES)
        except bodies.TooLarge as error:
            return Response({"detail": str(error)}, status=413)
        name = request.query_params.get("name", "(unnamed)")
        job = import_file(io.BytesIO(body), name=name, actor=self.actor)
        return Response(serializers.ImportSerializer(job).data, status=201)

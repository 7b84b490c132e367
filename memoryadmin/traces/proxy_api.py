"""What the SDK's MCP proxy asks, with an agent's key."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memoryadmin.accounts.api_access import ProjectAPIView
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.api import unpaged
from memoryadmin.traces.models import ToolMapping
from memoryadmin.traces.serializers import ToolMappingSerializer
from memoryadmin.traces.tools import is_memory_tool
from memoryadmin.traces.tools.names import op_named

MAX_TOOLS = 5000


class ToolNamesSerializer(serializers.Serializer[Any]):
    tools = serializers.ListField(child=serializers.CharField(), max_length=MAX_TOOLS)


class LookedUpMappingSerializer(ToolMappingSerializer):
    does = serializers.CharField(help_text="As in a mapping, or observe: its arguments decide.")

    class Meta(ToolMappingSerializer.Meta):
        fields = [name for name in ToolMappingSerializer.Meta.fields if name != "id"]


_MAPPINGS = unpaged("LookedUpMappings", LookedUpMappingSerializer)


class MappingLookup(ProjectAPIView[ToolMapping]):
    """How these tools are read: by a saved mapping, or else by a name such as `save_memory`."""

    access = {"POST": Permission.ACT_AS_AGENT}
    serializer_class = ToolNamesSerializer

    @extend_schema(responses=_MAPPINGS)
    def post(self, request: Request) -> Response:
        names = self.validated()["tools"]
        known = [name for name in names if is_memory_tool(name, {})]
        found = {name: ToolMapping(tool=name, does=op_named(name) or "observe") for name in known}
        found |= {m.tool: m for m in self.actor.project.tool_mappings.filter(tool__in=names)}
        return Response(_MAPPINGS({"results": found.values(), "next": None}).data)

from typing import Any

from django_filters.utils import translate_validation
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memoryadmin.accounts.api_access import ProjectAPIView
from memoryadmin.accounts.roles import Permission
from memoryadmin.findings.quality.shares import ALL, MEASURED, UNJUDGED, Shares
from memoryadmin.ledger.models import Memory
from memoryadmin.ledger.queries import MemoryFilter


class CohortSerializer(serializers.Serializer[Any]):
    store = serializers.CharField()
    release = serializers.CharField(allow_null=True)
    week = serializers.DateField(help_text="The Monday before the current text was written.")
    memories = serializers.IntegerField(help_text="Those that agents can recall now.")
    unjudged = serializers.IntegerField(help_text="Their support is unknown.")
    unsupported, conflicting = serializers.IntegerField(), serializers.IntegerField()
    duplicated, stale = serializers.IntegerField(), serializers.IntegerField()
    unused = serializers.IntegerField()


class QualitySerializer(serializers.Serializer[Any]):
    cohorts = CohortSerializer(many=True)


class Quality(ProjectAPIView[Memory]):
    """Takes the filters of `memories`, where `flaw=` lists the rows behind each count."""

    access = {"GET": Permission.VIEW}

    @extend_schema(responses=QualitySerializer)
    def get(self, request: Request) -> Response:
        filters = MemoryFilter(request.query_params, self.actor.project.memories.all())
        if not filters.is_valid():
            raise translate_validation(filters.errors)
        groups = Shares.of(filters.qs).by(lambda each: (each.store, each.release, each.week))
        cohorts = [
            dict(zip(("store", "release", "week"), key, strict=True))
            | {name: counts[name] for name in (ALL, UNJUDGED, *MEASURED)}
            for key, counts in groups.items()
        ]
        return Response(QualitySerializer({"cohorts": cohorts}).data)

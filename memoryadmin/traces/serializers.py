from typing import Any

from rest_framework import serializers

from memoryadmin.traces.dialects.values import text
from memoryadmin.traces.mapping_preview import PreviewedCall
from memoryadmin.traces.models import Import, MaskPattern, SpanCount, StorePattern, ToolMapping


class TallySerializer(serializers.ModelSerializer[SpanCount]):
    class Meta:
        model = SpanCount
        fields = ["label", "count", "last_at"]


class ShortfallSerializer(serializers.Serializer[Any]):
    gap = serializers.CharField(help_text="content, user, ids, writes, tools, scrubbing or context")
    extent = serializers.CharField()
    advice = serializers.ListField(child=serializers.CharField())


class ServiceSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    received = TallySerializer(many=True)
    cut = TallySerializer(many=True)
    rejected = TallySerializer(many=True)
    shortfalls = ShortfallSerializer(many=True)
    steps_to_govern = serializers.ListField(
        child=serializers.CharField(), help_text="Empty once it is governed."
    )


class ToolSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    calls = serializers.IntegerField()
    is_read = serializers.BooleanField(help_text="Its calls are read as memory events.")
    is_reported = serializers.BooleanField(help_text="Its store's own spans show what it does.")
    does = serializers.CharField(help_text="The suggested mapping, if any.")
    content_path = serializers.CharField()
    id_path = serializers.CharField()
    hits_path = serializers.CharField()
    because = serializers.CharField()


class ToolMappingSerializer(serializers.ModelSerializer[ToolMapping]):
    class Meta:
        model = ToolMapping
        fields = ["id", "tool", "does", "content_path", "id_path", "hits_path"]


class PreviewedEventSerializer(serializers.Serializer[Any]):
    op = serializers.CharField()
    outcome = serializers.CharField()
    record_id = serializers.CharField()
    content = serializers.CharField(allow_null=True)


class PreviewSerializer(serializers.Serializer[Any]):
    arguments = serializers.SerializerMethodField()
    result = serializers.SerializerMethodField()
    events = PreviewedEventSerializer(many=True)

    def get_arguments(self, shown: PreviewedCall) -> str | None:
        return text(shown.call.arguments)

    def get_result(self, shown: PreviewedCall) -> str | None:
        return text(shown.call.result)


class StorePatternSerializer(serializers.ModelSerializer[StorePattern]):
    class Meta:
        model = StorePattern
        fields = ["id", "pattern", "store", "names_subject"]


class MaskPatternSerializer(serializers.ModelSerializer[MaskPattern]):
    class Meta:
        model = MaskPattern
        fields = ["id", "label", "regex"]


class ImportSerializer(serializers.ModelSerializer[Import]):
    class Meta:
        model = Import
        fields = ["id", "name", "finished", "percent", "spans", "new_spans", "problems"]

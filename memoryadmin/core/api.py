"""The REST API's conventions for bodies and lists."""

from collections.abc import Mapping
from typing import IO, Any

import orjson
from rest_framework import serializers
from rest_framework.exceptions import ParseError
from rest_framework.pagination import CursorPagination
from rest_framework.parsers import JSONParser

MAX_NESTING = 100


class BoundedJSONParser(JSONParser):
    def parse(
        self,
        stream: IO[Any],
        media_type: str | None = None,
        parser_context: Mapping[str, Any] | None = None,
    ) -> Any:
        try:
            value = orjson.loads(stream.read())
        except orjson.JSONDecodeError as error:
            raise ParseError(f"The body is not valid JSON: {error}") from None
        if _nested_deeper(value, MAX_NESTING):
            raise ParseError(f"The body is nested deeper than the limit of {MAX_NESTING} levels.")
        return value


def _nested_deeper(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_nested_deeper(child, levels - 1) for child in children)


class Strict(serializers.Serializer[Any]):
    def to_internal_value(self, data: Any) -> Any:
        """A misspelt condition that was ignored would make its rule fit everything."""
        if isinstance(data, dict) and (unknown := data.keys() - self.fields.keys()):
            known = f"This is not a field. There are {', '.join(self.fields)}."
            raise serializers.ValidationError({name: [known] for name in sorted(unknown)})
        return super().to_internal_value(data)


class Pages(CursorPagination):
    ordering: tuple[str, ...] = ("-pk",)
    page_size = 100
    page_size_query_param = "limit"
    max_page_size = 1000

"""The REST API's conventions for bodies and lists."""

import re
from collections.abc import Mapping
from typing import IO, Any

import orjson
from rest_framework import serializers
from rest_framework.exceptions import ParseError, ValidationError
from rest_framework.pagination import BasePagination
from rest_framework.parsers import JSONParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from memoryadmin.core.paging import BadCursor, page_of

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


class Pages(BasePagination):
    """In the order of the view's rows, or else the newest first."""

    size, max_size = 100, 1000

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> list[Any]:
        limit = request.query_params.get("limit") or str(self.size)
        if not re.fullmatch("[0-9]{1,18}", limit) or not int(limit):
            raise ValidationError({"limit": [f"Give a number from 1 to {self.max_size:,}."]})
        cursor, self._url = request.query_params.get("cursor", ""), request.build_absolute_uri()
        try:
            self._page = page_of(queryset, cursor, min(int(limit), self.max_size))
        except BadCursor:
            raise ValidationError({"cursor": ["This is no cursor of this list."]}) from None
        return self._page.rows

    def get_paginated_response(self, data: Any) -> Response:
        cursor = self._page.next
        url = replace_query_param(self._url, "cursor", cursor) if cursor else None
        return Response({"results": data, "next": url})

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        fields = {"results": schema, "next": {"type": "string", "format": "uri", "nullable": True}}
        return {"type": "object", "required": list(fields), "properties": fields}

    def get_schema_operation_parameters(self, view: Any) -> list[dict[str, Any]]:
        limit = {"type": "integer", "minimum": 1, "maximum": self.max_size, "default": self.size}
        schemas = {"limit": limit, "cursor": {"type": "string"}}
        return [{"name": name, "in": "query", "schema": each} for name, each in schemas.items()]

"""Every list is {"results": [...], "next": URL or null}."""

from typing import Any

from rest_framework import serializers
from rest_framework.pagination import BasePagination
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from chat import limits
from memory.values import clean


class LimitQuery(serializers.Serializer[Any]):
    limit = serializers.IntegerField(
        min_value=1, default=50, help_text=f"More than {limits.LIST_RESULTS} gives that many."
    )

    def validate_limit(self, value: int) -> int:
        return min(value, limits.LIST_RESULTS)


class OffsetQuery(LimitQuery):
    offset = serializers.IntegerField(min_value=0, max_value=2**31, default=0)


def read_query(request: Request, kind: type[serializers.Serializer[Any]]) -> dict[str, Any]:
    """Check the request's query parameters and return them. An empty one counts as not given."""
    given = {name: clean(value) for name, value in request.query_params.dict().items() if value}
    query = kind(data=given)
    query.is_valid(raise_exception=True)
    return dict(query.validated_data)


def rows_needed(query: dict[str, Any]) -> int:
    """Count the rows up to an OffsetQuery's last, and one more, which shows whether there is a next page."""
    return int(query["offset"] + query["limit"] + 1)


def page_response(request: Request, results: Any, parameter: str, next_value: object) -> Response:
    """Answer with a page. Its `next` link sets `parameter` to `next_value`, unless that is empty."""
    link = replace_query_param(request.build_absolute_uri(), parameter, str(next_value)) if next_value else None
    return Response({"results": results, "next": link})


class Pages(BasePagination):
    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> list[Any]:
        query = read_query(request, OffsetQuery)
        offset = query["offset"]
        limit = query["limit"]
        found = list(queryset[offset : rows_needed(query)])
        self.request = request
        self.next_offset = offset + limit if len(found) > limit else None
        return found[:limit]

    def get_paginated_response(self, data: Any) -> Response:
        return page_response(self.request, data, "offset", self.next_offset)

    def get_paginated_response_schema(self, schema: Any) -> dict[str, Any]:
        properties = {"results": schema, "next": {"type": "string", "format": "uri", "nullable": True}}
        return {"type": "object", "required": ["results", "next"], "properties": properties}

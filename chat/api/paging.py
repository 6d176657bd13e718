"""Every list is {"results": [...], "next": URL or null}."""

from typing import Any

from rest_framework import serializers
from rest_framework.pagination import BasePagination
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from chat import limits
from memory.parts import clean


class LimitQuery(serializers.Serializer[Any]):
    limit = serializers.IntegerField(
        min_value=1, default=50, help_text=f"More than {limits.LIST_RESULTS} gives that many."
    )

    def validate_limit(self, value: int) -> int:
        return min(value, limits.LIST_RESULTS)


class OffsetQuery(LimitQuery):
    offset = serializers.IntegerField(min_value=0, max_value=2**31, default=0)


def read_query(request: Request, kind: type[serializers.Serializer[Any]]) -> dict[str, Any]:
    query = kind(data={name: clean(value) for name, value in request.query_params.dict().items() if value})
    query.is_valid(raise_exception=True)
    return dict(query.validated_data)


def page(request: Request, results: Any, **following: object) -> Response:
    """`following` is the query parameter that leads to the next page, empty if there is none."""
    links = (replace_query_param(request.build_absolute_uri(), name, str(at)) for name, at in following.items() if at)
    return Response({"results": results, "next": next(links, None)})


class Pages(BasePagination):
    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> list[Any]:
        query = read_query(request, OffsetQuery)
        end = query["offset"] + query["limit"]
        found = list(queryset[query["offset"] : end + 1])
        self.request, self.following = request, end if len(found) > query["limit"] else None
        return found[: query["limit"]]

    def get_paginated_response(self, data: Any) -> Response:
        return page(self.request, data, offset=self.following)

    def get_paginated_response_schema(self, schema: Any) -> dict[str, Any]:
        properties = {"results": schema, "next": {"type": "string", "format": "uri", "nullable": True}}
        return {"type": "object", "required": ["results", "next"], "properties": properties}

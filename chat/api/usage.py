"""What the caller has spent."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from chat.api.base import View
from chat.api.paging import OffsetQuery, read_query
from chat.api.schema import Shape
from chat.usage import budgets, spending
from memory.models import ModelCall


class UsageQuery(OffsetQuery):
    to = serializers.DateField(required=False, help_text="The last day, in UTC.")

    def get_fields(self) -> dict[str, serializers.Field]:
        since = serializers.DateField(required=False, help_text="The first day. By default, that of this month.")
        return {"from": since} | super().get_fields()  # which cannot be an attribute's name


class DayOfUsage(Shape):
    day = serializers.DateField()
    agent = serializers.CharField(source="agent__slug", allow_null=True, help_text="Null for search by meaning.")
    calls = serializers.IntegerField()
    input_tokens = serializers.IntegerField(source="input", help_text="With those that were read from the cache.")
    cache_read_tokens = serializers.IntegerField(source="read")
    output_tokens = serializers.IntegerField(source="output")
    embedded_tokens = serializers.IntegerField(source="embedded")
    cost_usd = serializers.FloatField(source="paid", allow_null=True)
    saved_usd = serializers.FloatField(source="saved", allow_null=True)
    calls_without_price = serializers.IntegerField(source="unpriced")


class Usage(View):
    serializer_class = DayOfUsage

    @extend_schema(parameters=[UsageQuery], responses=DayOfUsage(many=True))
    def get(self, request: Request) -> Response:
        """By day and agent, oldest first. It includes the caller's end users."""
        query = read_query(request, UsageQuery)
        calls = ModelCall.objects.paid_by(self.user).filter(day__gte=query.get("from", budgets.this_month()))
        if "to" in query:
            calls = calls.filter(day__lte=query["to"])
        return self.list_response(spending.grouped(calls, "day", "agent__slug"))

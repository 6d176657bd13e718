"""What agents remember."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from chat import limits
from chat.agents.lookup import get_agent
from chat.api.base import View
from chat.api.paging import OffsetQuery, read_query, rows_needed
from chat.api.schema import Shape
from chat.conversations import chats
from memory import search
from memory.models import Message
from memory.parts import text_of
from memory.values import Json


class MemoryQuery(OffsetQuery):
    agent = serializers.SlugField()
    chat = serializers.CharField(required=False)
    q = serializers.CharField(default="", allow_blank=True, max_length=limits.QUERY_CHARACTERS)


class Recalled(Shape):
    chat = serializers.CharField()
    message = serializers.CharField(help_text="The message's id.")
    key = serializers.CharField(help_text="The message's metadata.key, which other routes take.")
    role = serializers.CharField()
    text = serializers.CharField()
    created_at = serializers.DateTimeField()


class MemorySearch(View):
    @extend_schema(parameters=[MemoryQuery], responses=Recalled(many=True))
    def get(self, request: Request) -> Response:
        """What the agent's search_memory tool finds, best first."""
        query = read_query(request, MemoryQuery)
        scope = chats.scope_of(self.user, get_agent(self.user, query["agent"]), query.get("chat", ""))
        found = search.recall(scope, query["q"], rows_needed(query))
        return self.get_paginated_response([_recalled(message) for message in self.page_of(found)])


def _recalled(message: Message) -> Json:
    return {
        "chat": message.chat.session_id,
        "message": message.client_id,
        "key": message.key,
        "role": message.role,
        "text": text_of(message.parts),
        "created_at": message.created_at,
    }

"""What agents remember."""

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from chat import limits
from chat.agents.lookup import get_agent
from chat.api.base import View
from chat.api.notes import NoteSerializer
from chat.api.paging import OffsetQuery, read_query, rows_needed
from chat.api.schema import Shape, Text
from chat.conversations import chats, remembering
from chat.embedding import queries
from memory import search, vectors
from memory.models import Message, User
from memory.parts import text_of
from memory.scope import Scope
from memory.values import Json


class AgentQuery(Shape):
    agent = serializers.SlugField()


class ScopeQuery(AgentQuery):
    chat = serializers.CharField(required=False)


class ResetQuery(AgentQuery):
    delete_notes = serializers.BooleanField(default=False)


class MemoryQuery(ScopeQuery, OffsetQuery):
    q = serializers.CharField(default="", allow_blank=True, max_length=limits.QUERY_CHARACTERS)
    since = serializers.DateField(required=False, help_text="The first day, in UTC.")
    until = serializers.DateField(required=False, help_text="The last day, in UTC.")


class Recalled(Shape):
    chat = serializers.CharField()
    message = serializers.CharField(help_text="The message's id.")
    key = serializers.CharField(help_text="The message's metadata.key, which other routes take.")
    role = serializers.CharField()
    text = serializers.CharField()
    created_at = serializers.DateTimeField()


class RecalledPage(Shape):
    results = Recalled(many=True)
    next = serializers.URLField(allow_null=True)
    pending = serializers.IntegerField(help_text="How many of the user's messages wait to be embedded.")


class ShelvedDocument(Shape):
    id = serializers.CharField()
    name = serializers.CharField()
    whole = serializers.BooleanField(help_text="If not, it is searched by passage.")


class Context(Shape):
    instructions = serializers.CharField()
    notes = NoteSerializer(many=True)
    documents = serializers.SerializerMethodField()
    summary = serializers.CharField()
    summary_version = serializers.IntegerField(help_text="Changes whenever the summary does.")
    summary_pending = serializers.BooleanField(source="summary_is_pending", help_text="A newer one is coming.")
    messages = serializers.IntegerField(source="message_count")
    tokens = serializers.IntegerField(source="total_tokens", help_text="An estimate, before the new message.")

    @extend_schema_field(ShelvedDocument(many=True))
    def get_documents(self, preview: remembering.Preview) -> list[Json]:
        shelf = preview.shelf
        return [{"id": each.key, "name": each.name, "whole": each.pk in shelf.whole} for each in shelf.documents]


class SummaryText(Shape):
    text = Text(allow_blank=True)
    version = serializers.IntegerField(required=False, help_text="With it, a summary that has changed since gives 409.")


class MemorySearch(View):
    @extend_schema(parameters=[MemoryQuery], responses=RecalledPage)
    def get(self, request: Request) -> Response:
        """What the agent's search_memory tool finds, best first."""
        query = read_query(request, MemoryQuery)
        scope = _scope(self.user, query)
        pending = vectors.pending_messages(self.user)  # first, so that 0 is true of these results
        asked = queries.of(self.user, [query["q"]], scope.agent.project_id)
        found = search.recall(scope, asked, rows_needed(query), search.Days(query.get("since"), query.get("until")))
        response = self.get_paginated_response([_recalled(each.message) for each in self.page_of(found)])
        response.data["pending"] = pending
        return response


class NextRequest(View):
    @extend_schema(parameters=[ScopeQuery], responses=Context)
    def get(self, request: Request) -> Response:
        """What the next request to this agent will carry."""
        scope = _scope(self.user, read_query(request, ScopeQuery))
        return Response(Context(remembering.preview(scope)).data)


class OwnSummary(View):
    @extend_schema(parameters=[ScopeQuery], request=SummaryText, responses=Context)
    def put(self, request: Request) -> Response:
        """Correct the summary, or clear it with an empty text."""
        scope = _scope(self.user, read_query(request, ScopeQuery))
        given = self.read_body(SummaryText)
        remembering.rewrite_summary(scope, given["text"], given.get("version"))
        return Response(Context(remembering.preview(scope)).data)


class Reset(View):
    @extend_schema(parameters=[ResetQuery], request=None, responses={204: None})
    def post(self, request: Request) -> Response:
        """Start afresh: the agent forgets the user's chats so far. None is deleted."""
        query = read_query(request, ResetQuery)
        remembering.start_afresh(_scope(self.user, query), query["delete_notes"])
        return Response(status=204)


def _scope(user: User, query: Json) -> Scope:
    return chats.scope_of(user, get_agent(user, query["agent"]), query.get("chat", ""))


def _recalled(message: Message) -> Json:
    return {
        "chat": message.chat.session_id,
        "message": message.client_id,
        "key": message.key,
        "role": message.role,
        "text": text_of(message.parts),
        "created_at": message.created_at,
    }

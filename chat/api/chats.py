from typing import Any

from django.db.models import prefetch_related_objects
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from chat import limits
from chat.agents import editing as agents
from chat.api.paging import LimitQuery, OffsetQuery, page, read_query
from chat.api.schema import Shape, UIMessage
from chat.api.views import View
from chat.conversations import chats
from chat.moderation import actions as moderation
from chat.streams import stream
from memory import search
from memory.models import Chat
from memory.models.chats import TITLE_LENGTH
from memory.parts import clean, text_of
from memory.scope import Scope


class Text(serializers.CharField):
    """Where a message's rule holds: NUL and lone surrogates are mended, not refused."""

    def to_internal_value(self, data: Any) -> str:
        return super().to_internal_value(clean(data) if isinstance(data, str) else data)


class ChatSerializer(serializers.ModelSerializer[Chat]):
    id = serializers.CharField(source="session_id")
    agent = serializers.CharField(source="agent.slug")

    class Meta:
        model = Chat
        fields = ["id", "title", "agent", "pinned", "archived", "locked", "created_at", "updated_at"]


class ChatChange(Shape):
    title = Text(max_length=TITLE_LENGTH)
    pinned = serializers.BooleanField()
    archived = serializers.BooleanField()
    agent = serializers.SlugField()
    branch = serializers.SlugField(help_text="A key from a message's metadata.branches, to show that branch.")


class ChatQuery(OffsetQuery):
    agent = serializers.CharField(required=False)
    pinned = serializers.BooleanField(required=False)
    archived = serializers.BooleanField(required=False)
    q = serializers.CharField(required=False, allow_blank=True, max_length=limits.QUERY_CHARACTERS)
    cursor = serializers.CharField(default="")


class MessageQuery(LimitQuery):
    before = serializers.IntegerField(required=False, min_value=0, max_value=2**31 - 1)


class MemoryQuery(OffsetQuery):
    agent = serializers.SlugField()
    chat = serializers.CharField(required=False)
    q = serializers.CharField(default="", allow_blank=True, max_length=limits.QUERY_CHARACTERS)


class Recalled(Shape):
    chat = serializers.CharField()
    message = serializers.CharField()
    role = serializers.CharField()
    text = serializers.CharField()
    created_at = serializers.DateTimeField()


class NewReport(Shape):
    message = serializers.SlugField(help_text="The reply's metadata.key.")
    reason = Text(max_length=moderation.REASON_CHARACTERS)


class Chats(View):
    @extend_schema(operation_id="chats_list", parameters=[ChatQuery], responses=ChatSerializer(many=True))
    def get(self, request: Request) -> Response:
        """Newest first. With `q`: matching titles, then the best matches in text."""
        query = read_query(request, ChatQuery)
        names = {"agent": "agent__slug", "pinned": "pinned", "archived": "archived"}
        own = Chat.objects.kept_by(self.user).filter(**{names[name]: query[name] for name in names if name in query})
        if not query.get("q"):
            found, cursor = chats.newest(own, query["limit"], chats.read_cursor(query["cursor"]))
            return page(request, ChatSerializer(found, many=True).data, cursor=cursor)
        matches = search.find_chats(self.user, own, query["q"], query["offset"] + query["limit"] + 1)
        found = [match.chat for match in self.paginate_queryset(matches) or ()]
        prefetch_related_objects(found, "agent")
        return self.get_paginated_response(ChatSerializer(found, many=True).data)

    @extend_schema(
        operation_id="chats_destroy_all",
        parameters=[OpenApiParameter("all", enum=["true"], required=True)],
        responses={204: None},
    )
    def delete(self, request: Request) -> Response:
        """Delete all of the user's chats. It needs `?all=true`, so that an empty id cannot do this by accident."""
        if request.query_params.get("all") != "true":
            raise serializers.ValidationError("To delete every chat, add ?all=true.")
        chats.delete(self.user.chats.all())
        return Response(status=204)


class OneChat(View):
    serializer_class = ChatSerializer

    def get(self, request: Request, id: str) -> Response:
        return Response(ChatSerializer(chats.get(self.user, id)).data)

    @extend_schema(request=ChatChange)
    def patch(self, request: Request, id: str) -> Response:
        chat = chats.get(self.user, id)
        chats.update(self.user, chat, **self.read(ChatChange, chat))
        return Response(ChatSerializer(chat).data)

    def delete(self, request: Request, id: str) -> Response:
        chats.delete(Chat.objects.filter(pk=chats.get(self.user, id, temporary_too=True).pk))
        return Response(status=204)


class Messages(View):
    @extend_schema(parameters=[MessageQuery], responses=UIMessage(many=True))
    def get(self, request: Request, id: str) -> Response:
        """The newest messages of the shown branch, oldest first. `next` leads to older ones."""
        chat, query = chats.get(self.user, id), read_query(request, MessageQuery)
        shown = chats.transcript(chat, query["limit"], query.get("before"))
        results = []
        for message in shown.messages:
            if not message.hidden:
                results.append(stream.ui_message(Scope(self.user, chat.agent, chat), message))
                if branches := shown.alternatives.get(message.pk):
                    results[-1]["metadata"]["branches"] = branches
        return page(request, results, before=shown.older)


class Stop(View):
    @extend_schema(request=None, responses={204: None})
    def post(self, request: Request, id: str) -> Response:
        chats.stop(chats.get(self.user, id, temporary_too=True))
        return Response(status=204)


class Reports(View):
    @extend_schema(request=NewReport, responses={204: None})
    def post(self, request: Request, id: str) -> Response:
        """Report a reply to the moderators."""
        chat = chats.get(self.user, id)
        given = self.read(NewReport)
        moderation.report(chat, given["message"], given["reason"])
        return Response(status=204)


class MemorySearch(View):
    @extend_schema(parameters=[MemoryQuery], responses=Recalled(many=True))
    def get(self, request: Request) -> Response:
        """What the agent's search_memory tool finds, best first."""
        query = read_query(request, MemoryQuery)
        scope = chats.scope_of(self.user, agents.get(self.user, query["agent"]), query.get("chat", ""))
        found: Any = search.recall(scope, query["q"], query["offset"] + query["limit"] + 1)
        results = [
            {"chat": m.chat.session_id, "message": m.client_id, "role": m.role, "text": text_of(m.parts)}
            | {"created_at": m.created_at}
            for m in self.paginate_queryset(found) or ()
        ]
        return self.get_paginated_response(results)

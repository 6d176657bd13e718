from django.db.models import QuerySet, prefetch_related_objects
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from chat import limits
from chat.api.base import View, hold_headers
from chat.api.paging import LimitQuery, OffsetQuery, page_response, read_query, rows_needed
from chat.api.schema import Shape, Text, UIMessage
from chat.conversations import changing, chats, deleting, listing
from chat.embedding import queries
from chat.moderation import ratings, reports
from chat.rendering import viewing
from memory import finding
from memory.models import Chat
from memory.models.chats import TITLE_LENGTH
from memory.scope import Scope

_FILTERS = {"agent": "agent__slug", "folder": "folder__key", "pinned": "pinned", "archived": "archived"}


class ChatSerializer(serializers.ModelSerializer[Chat]):
    id = serializers.CharField(source="session_id")
    agent = serializers.CharField(source="agent.slug")
    folder = serializers.CharField(source="folder.key", allow_null=True)

    class Meta:
        model = Chat
        fields = [
            "id",
            "title",
            "agent",
            "folder",
            "model",
            "effort",
            "pinned",
            "archived",
            "locked",
            "via",
            "created_at",
            "updated_at",
        ]


class ChatChange(Shape):
    title = Text(max_length=TITLE_LENGTH)
    pinned = serializers.BooleanField()
    archived = serializers.BooleanField()
    agent = serializers.SlugField()
    folder = serializers.SlugField(allow_null=True, allow_blank=True, help_text="A folder's id, or null for none.")
    model = serializers.CharField(allow_blank=True, help_text="One of GET /models, or empty for the agent's own.")
    effort = serializers.CharField(allow_blank=True)
    branch = serializers.SlugField(help_text="A key from a message's metadata.branches, to show that branch.")


class ChatQuery(OffsetQuery):
    agent = serializers.CharField(required=False)
    folder = serializers.CharField(required=False)
    pinned = serializers.BooleanField(required=False)
    archived = serializers.BooleanField(required=False)
    from_apps = serializers.BooleanField(required=False, help_text="Whether it was begun through /v1.")
    q = serializers.CharField(required=False, allow_blank=True, max_length=limits.QUERY_CHARACTERS)
    cursor = serializers.CharField(default="")


class MessageQuery(LimitQuery):
    before = serializers.IntegerField(required=False, min_value=0, max_value=2**31 - 1)


class DeletionQuery(Shape):
    keep_notes = serializers.BooleanField(default=False, help_text="Make the notes that came from it the user's own.")


class NewReport(Shape):
    message = serializers.SlugField(help_text="The reply's metadata.key.")
    reason = Text(max_length=limits.REPORT_CHARACTERS)


class NewRating(Shape):
    message = serializers.SlugField(help_text="The reply's metadata.key.")
    rating = serializers.ChoiceField([ratings.UP, ratings.DOWN], allow_null=True, help_text="Null takes it back.")


class Chats(View):
    @extend_schema(operation_id="chats_list", parameters=[ChatQuery], responses=ChatSerializer(many=True))
    def get(self, request: Request) -> Response:
        """Newest first. With `q`: matching titles, then the best matches in text, or else the closest in meaning."""
        query = read_query(request, ChatQuery)
        filters = {column: query[name] for name, column in _FILTERS.items() if name in query}
        if "from_apps" in query:
            filters["via__isnull"] = not query["from_apps"]
        own = Chat.objects.kept_by(self.user).filter(**filters)
        if not query.get("q"):
            newest = listing.newest_chats(own, query["limit"], query["cursor"])
            return page_response(request, ChatSerializer(newest.chats, many=True).data, "cursor", newest.next_cursor)
        matches = finding.chats_with(self.user, own, query["q"], rows_needed(query))
        if not matches and (meaning := queries.one(self.user, query["q"]).meaning):
            matches = finding.chats_close_to(self.user, own, query["q"], meaning, rows_needed(query))
        found = [match.chat for match in self.page_of(matches)]
        prefetch_related_objects(found, "agent", "folder")
        return self.get_paginated_response(ChatSerializer(found, many=True).data)

    @extend_schema(
        operation_id="chats_destroy_all",
        parameters=[OpenApiParameter("all", enum=["true"], required=True), DeletionQuery],
        responses={204: None},
    )
    def delete(self, request: Request) -> Response:
        """Delete all of the user's chats. It needs `?all=true`, so that an empty id cannot do this by accident."""
        if request.query_params.get("all") != "true":
            raise serializers.ValidationError("To delete every chat, add ?all=true.")
        return _delete(request, self.user.chats.all())


class OneChat(View):
    serializer_class = ChatSerializer

    def get(self, request: Request, id: str) -> Response:
        return Response(ChatSerializer(chats.get(self.user, id)).data)

    @extend_schema(request=ChatChange)
    def patch(self, request: Request, id: str) -> Response:
        chat = chats.get(self.user, id)
        given = self.read_body(ChatChange, chat)
        if "folder" in given:
            given["folder"] = given["folder"] or ""
        changing.update(self.user, chat, **given)
        return Response(ChatSerializer(chat).data)

    @extend_schema(parameters=[DeletionQuery])
    def delete(self, request: Request, id: str) -> Response:
        return _delete(request, self.user.chats.filter(pk=chats.get(self.user, id, lone_turns_too=True).pk))


def _delete(request: Request, own: QuerySet[Chat]) -> Response:
    headers = hold_headers(own)
    deleting.delete_chats(own, **read_query(request, DeletionQuery))
    return Response(status=204, headers=headers)


class Messages(View):
    @extend_schema(parameters=[MessageQuery], responses=UIMessage(many=True))
    def get(self, request: Request, id: str) -> Response:
        """The newest messages of the shown branch, oldest first. `next` leads to older ones."""
        chat = chats.get(self.user, id)
        query = read_query(request, MessageQuery)
        transcript = listing.transcript(chat, query["limit"], query.get("before"))
        scope = Scope(self.user, chat.agent, chat)
        thumbs = ratings.of(transcript.messages)
        results = []
        for message in transcript.messages:
            if message.hidden:
                continue
            ui_message = viewing.as_seen(scope, message).as_ui_message()
            if branches := transcript.alternatives.get(message.pk):
                ui_message["metadata"]["branches"] = branches
            if message.pk in thumbs:
                ui_message["metadata"]["rating"] = thumbs[message.pk]
            results.append(ui_message)
        return page_response(request, results, "before", transcript.older)


class Stop(View):
    @extend_schema(request=None, responses={204: None})
    def post(self, request: Request, id: str) -> Response:
        chats.stop(chats.get(self.user, id, lone_turns_too=True))
        return Response(status=204)


class Reports(View):
    @extend_schema(request=NewReport, responses={204: None})
    def post(self, request: Request, id: str) -> Response:
        """Report a reply to the moderators."""
        chat = chats.get(self.user, id)
        given = self.read_body(NewReport)
        reports.file_report(chat, given["message"], given["reason"])
        return Response(status=204)


class Ratings(View):
    @extend_schema(request=NewRating, responses={204: None})
    def post(self, request: Request, id: str) -> Response:
        """Give a reply a thumb up or down."""
        chat = chats.get(self.user, id)
        given = self.read_body(NewRating)
        ratings.rate(chat, given["message"], given["rating"])
        return Response(status=204)

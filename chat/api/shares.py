from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from chat import wording
from chat.api.base import View
from chat.api.paging import OffsetQuery
from chat.api.schema import Shape
from chat.conversations import chats
from chat.errors import NotFound
from chat.transfer import sharing
from memory.models import Share


class NewShare(Shape):
    public = serializers.BooleanField(default=False, help_text="Needs no sign-in. RAWI_PUBLIC_SHARES must allow it.")
    attachments = serializers.BooleanField(default=False)


class ShareSerializer(serializers.ModelSerializer[Share]):
    id = serializers.CharField(source="key")
    url = serializers.SerializerMethodField()
    chat = serializers.CharField(source="chat.session_id")
    title = serializers.CharField(source="chat.title")
    attachments = serializers.BooleanField(source="with_files")

    class Meta:
        model = Share
        fields = ["id", "url", "chat", "title", "public", "attachments", "created_at"]

    def get_url(self, link: Share) -> str:
        return str(self.context["request"].build_absolute_uri(link.get_absolute_url()))


class SharesOfChat(View):
    serializer_class = ShareSerializer

    @extend_schema(request=NewShare)
    def post(self, request: Request, id: str) -> Response:
        """Make a link to the shown branch as it is now."""
        chat = chats.get(self.user, id)
        given = self.read_body(NewShare)
        link = sharing.share(chat, public=given["public"], with_files=given["attachments"])
        return Response(self.get_serializer(link).data)

    def delete(self, request: Request, id: str) -> Response:
        """Revoke all of this chat's links."""
        sharing.revoke(self.user, chats.get(self.user, id).shares.all())
        return Response(status=204)


class Shares(View):
    serializer_class = ShareSerializer

    @extend_schema(parameters=[OffsetQuery], responses=ShareSerializer(many=True))
    def get(self, request: Request) -> Response:
        return self.list_response(sharing.made_by(self.user))


class OneShare(View):
    serializer_class = ShareSerializer

    def delete(self, request: Request, id: str) -> Response:
        if not sharing.revoke(self.user, Share.objects.filter(key=id)):
            raise NotFound(wording.NO_SUCH_SHARE, "share_not_found")
        return Response(status=204)

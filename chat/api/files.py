"""Attachments, import and export."""

from django.http import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.authentication import SessionAuthentication
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from chat import audit
from chat.accounts import rights
from chat.api.authentication import BearerAuthentication
from chat.api.base import View
from chat.api.schema import Shape
from chat.conversations import chats
from chat.documents import library
from chat.errors import NotFound
from chat.transfer import importing
from chat.web import downloads
from memory import storage
from memory.models import Attachment, Document


class Import(Shape):
    file = serializers.FileField()
    agent = serializers.SlugField()
    own_agents = serializers.BooleanField(default=False, help_text="Return Rawi's chats to the agents that they had.")


class Failure(Shape):
    chat = serializers.CharField()
    reason = serializers.CharField()


class LeftOut(Shape):
    reason = serializers.CharField()
    count = serializers.IntegerField()


class ImportCounts(Shape):
    imported = serializers.IntegerField()
    skipped = serializers.IntegerField()
    failed = serializers.IntegerField()
    notes = serializers.IntegerField()
    failures = Failure(many=True)
    left_out = LeftOut(many=True)


class File(View):
    authentication_classes = (BearerAuthentication, SessionAuthentication)  # pages show images with the cookie

    @extend_schema(
        parameters=[OpenApiParameter("preview", bool, description="For an image, the scaled copy that the model saw.")],
        responses={(200, "*/*"): OpenApiTypes.BINARY},
    )
    def get(self, request: Request, key: str) -> HttpResponseBase:
        preview = "preview" in request.query_params
        unused_column = "data" if preview else "image"
        file = Attachment.objects.filter(key=key).select_related("message").defer(unused_column).first()
        if file is None or not self._admit_and_audit(file):
            raise NotFound("There is no such file.", "file_not_found")
        if preview and file.image_type:
            return downloads.from_bytes(bytes(file.image), file.name, file.image_type, inline=True)
        storage.after_moving(len(file.data))
        return downloads.from_bytes(bytes(file.data), file.name, file.media_type)

    def _admit_and_audit(self, file: Attachment) -> bool:
        """Say whether the user may open this file. Staff who may read its owner's chats may too, which is recorded."""
        if file.message is None:
            return library.readable_by(self.user).filter(key=file.key).exists() or self._admit_staff(file)
        return (file.message.user_id == self.user.pk and not file.message.hidden) or self._admit_staff(file)

    def _admit_staff(self, file: Attachment) -> bool:
        owner_id = file.message.user_id if file.message else None
        owner_id = owner_id or Document.objects.filter(key=file.key).values_list("user", flat=True).first()
        if owner_id and rights.has(self.user, "read_transcript") and rights.reaches(self.user, owner_id):
            audit.record(self.user, "read", file, owner_id)
            return True
        return False


class ImportChats(View):
    parser_classes = (MultiPartParser,)

    @extend_schema(request=Import, responses=ImportCounts)
    def post(self, request: Request) -> Response:
        """Import an export of ChatGPT, Claude, Open WebUI, LibreChat or Rawi, as a zip or as JSON."""
        given = self.read_body(Import)
        counts = importing.import_upload(self.user, given["agent"], given["file"], given["own_agents"])
        return Response(counts.as_json())


class Export(View):
    @extend_schema(responses={(200, "application/zip"): OpenApiTypes.BINARY})
    def get(self, request: Request) -> HttpResponseBase:
        """All of the user's data, as a zip that /import reads."""
        return downloads.export_of(self.user)


class ExportChat(View):
    @extend_schema(responses={(200, "text/markdown"): OpenApiTypes.STR})
    def get(self, request: Request, id: str) -> HttpResponseBase:
        """The shown branch, as Markdown."""
        return downloads.markdown_of(chats.get_to_export(self.user, id))

"""Shapes that several routes share. `Send` is for the OpenAPI schema alone: chat.web.chat_request reads those."""

from typing import Any

from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import OpenApiResponse
from rest_framework import serializers

from memory.values import ID_PATTERN, clean

ID = f"^{ID_PATTERN}$"


class Shape(serializers.Serializer[Any]):
    pass


class Text(serializers.CharField):
    """Text in which NUL and lone surrogates are mended, as they are in a message, and not refused."""

    def to_internal_value(self, data: Any) -> str:
        return super().to_internal_value(clean(data) if isinstance(data, str) else data)


class ErrorDetail(Shape):
    code = serializers.CharField(help_text="Stable, for programs.")
    message = serializers.CharField(help_text="A sentence that names the cause.")


class Error(Shape):
    error = ErrorDetail()


class UIMessage(Shape):
    id = serializers.RegexField(ID)
    role = serializers.ChoiceField(["user", "assistant", "system"])
    metadata = serializers.DictField(required=False)
    parts = serializers.ListField(
        child=serializers.DictField(),
        help_text='A user sends {"type": "text", "text"} and {"type": "file", "filename", "mediaType", "url"}, whose '
        "url is a data URL. A reply also has step-start, reasoning, tool-NAME and source-document parts.",
    )


class Send(Shape):
    id = serializers.RegexField(ID, required=False, help_text="The chat. A session or linked agent needs it.")
    messages = UIMessage(many=True, help_text="The last is new, and the one before it names its parent.")
    trigger = serializers.ChoiceField(["submit-message", "regenerate-message"], required=False)
    messageId = serializers.RegexField(ID, required=False, help_text="The message to edit, or whose calls to approve.")
    locale = serializers.CharField(required=False)
    timeZone = serializers.CharField(required=False)
    temporary = serializers.BooleanField(
        default=False, help_text="With a chat's first message: keep it for a day only."
    )
    folder = serializers.SlugField(required=False, help_text="With a chat's first message: its folder's id.")
    model = serializers.CharField(required=False, help_text="One of GET /models, if the agent has model_choice.")
    effort = serializers.CharField(required=False, help_text="One that the model lists. The chat keeps both.")
    stream = serializers.BooleanField(default=True)


class SchemaWithErrors(AutoSchema):
    def _get_response_bodies(self, direction: Any = "response") -> Any:
        error = self._get_response_for_code(OpenApiResponse(Error, "What went wrong."), "default")
        return super()._get_response_bodies(direction) | {"default": error}

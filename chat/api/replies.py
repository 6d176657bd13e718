from typing import Any

from django.http import HttpResponseBase
from drf_spectacular.utils import OpenApiExample, OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from chat.accounts.credentials import Credential
from chat.api import protocol
from chat.api.base import View
from chat.api.schema import Send, UIMessage
from chat.conversations import sending
from chat.web import chat_request
from memory.models import DEFAULT_AGENT
from memory.values import clean

_EVENT = {
    "type": "object",
    "description": "One event of an AI SDK UI message stream.",
    "properties": {"data": {"type": "string", "description": "A chunk as JSON, or `[DONE]` at the end."}},
}
_STREAM = {(200, "text/event-stream"): _EVENT}
_SLUG = OpenApiParameter("slug", location="path", examples=[OpenApiExample("The default agent", DEFAULT_AGENT)])
_GREETING = {"id": "first-message", "role": "user", "parts": [{"type": "text", "text": "Hello"}]}
_FILE = {"type": "file", "filename": "list.txt", "mediaType": "text/plain", "url": "data:text/plain;base64,VGVh"}
_QUESTION = {"id": "with-a-file", "role": "user", "parts": [_FILE, {"type": "text", "text": "What is on my list?"}]}
_EXAMPLES = [
    OpenApiExample("A message", {"id": "first-chat", "messages": [_GREETING], "stream": False}, request_only=True),
    OpenApiExample("A file, streamed", {"id": "second-chat", "messages": [_QUESTION]}, request_only=True),
]


class SendMessage(View):
    @extend_schema(
        request=Send,
        parameters=[_SLUG],
        examples=_EXAMPLES,
        responses={**_STREAM, (200, "application/json"): UIMessage},
    )
    def post(self, request: Request, slug: str) -> HttpResponseBase:
        """The `api` of the AI SDK's DefaultChatTransport."""
        body: Any = request.data
        asked = chat_request.parse(body, options=body)
        streamed = chat_request.wants_a_stream(body)
        followed = sending.send(self.user, slug, asked)
        body.clear()  # or its files would stay in memory for as long as the reply runs
        assert isinstance(request.auth, Credential)
        if streamed:
            return protocol.event_stream(followed, request.auth)
        return protocol.finished_message(followed)


class Resume(View):
    @extend_schema(responses={**_STREAM, 204: None})
    def get(self, request: Request, slug: str, id: str) -> HttpResponseBase:
        """Replay and follow the running reply. 204 if there is none."""
        followed = sending.resume(self.user, slug, clean(id))
        assert isinstance(request.auth, Credential)
        return protocol.event_stream(followed, request.auth) if followed else Response(status=204)

"""How bodies are read and streams are written."""

import json
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import IO, Any

from django.db import connection
from django.http import StreamingHttpResponse
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.parsers import JSONParser

from chat.accounts import lapses
from chat.accounts.credentials import Credential
from chat.conversations.exchange import ReplyToFollow
from chat.streams import stream
from chat.web import bodies
from memory.values import Json

SILENT_SECONDS_PER_COMMENT = 10  # a comment keeps proxies from closing a quiet stream
_HEADERS = {"cache-control": "no-cache", "x-accel-buffering": "no"}


class BoundedJSONParser(JSONParser):
    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None) -> Any:
        return bodies.load_json(stream.read())


class AnyAccept(DefaultContentNegotiation):
    """Each route has one kind of answer, and DRF would refuse `Accept: text/event-stream`."""

    def select_renderer(self, request: Any, renderers: Any, format_suffix: str | None = None) -> Any:
        return renderers[0], renderers[0].media_type


def event_stream(followed: ReplyToFollow, credential: Credential) -> StreamingHttpResponse:
    connection.close()  # or it would be held from the pool for as long as the model writes
    headers = _HEADERS | {"x-vercel-ai-ui-message-stream": "v1"}
    return StreamingHttpResponse(_events(followed, credential), "text/event-stream", headers=headers)


def finished_message(followed: ReplyToFollow) -> StreamingHttpResponse:
    async def body() -> AsyncIterator[str]:
        yield json.dumps(await stream.finished(followed))

    connection.close()
    return StreamingHttpResponse(body(), "application/json", headers=_HEADERS)


async def _events(followed: ReplyToFollow, credential: Credential) -> AsyncIterator[str]:
    silent_seconds = 0
    with lapses.watching(credential, followed.scope.user) as lapse:
        async with aclosing(stream.chunks(followed)) as batches:
            async for batch in batches:
                if lapse.refusal:
                    yield _event({"type": "error", "errorText": str(lapse.refusal)})
                    break
                if batch:
                    yield "".join(map(_event, batch))
                    continue
                silent_seconds += 1
                if silent_seconds % SILENT_SECONDS_PER_COMMENT == 0:
                    yield ": waiting\n\n"
        yield "data: [DONE]\n\n"


def _event(chunk: Json) -> str:
    return f"data: {json.dumps(chunk, separators=(',', ':'))}\n\n"

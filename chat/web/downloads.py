"""Responses that the browser saves, and never runs."""

from collections.abc import AsyncIterator
from typing import IO

from django.http import HttpResponse, StreamingHttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from chat.runtime import threads
from chat.transfer import exporting
from memory.models import Chat, User

CHUNK_BYTES = 256 * 1024
NAME_CHARACTERS = 60


def from_bytes(content: bytes | str, name: str, media_type: str, inline: bool = False) -> HttpResponse:
    return HttpResponse(content, content_type=media_type, headers=_headers(name, inline))


def from_file(file: IO[bytes], name: str, media_type: str) -> StreamingHttpResponse:
    """Send a file that has just been written, and close it. FileResponse would read all of it first, under ASGI."""

    async def chunks() -> AsyncIterator[bytes]:
        with file:
            while chunk := await threads.in_thread(file.read, CHUNK_BYTES):
                yield chunk

    headers = _headers(name) | {"Content-Length": str(file.tell())}
    file.seek(0)
    return StreamingHttpResponse(chunks(), media_type, headers=headers)


def export_of(user: User) -> StreamingHttpResponse:
    return from_file(exporting.everything(user), "rawi-export.zip", "application/zip")


def markdown_of(chat: Chat) -> HttpResponse:
    name = slugify(chat.title, allow_unicode=True)[:NAME_CHARACTERS] or "chat"
    return from_bytes(exporting.as_markdown(chat), f"{name}.md", "text/markdown; charset=utf-8")


def _headers(name: str, inline: bool = False) -> dict[str, str]:
    return {
        "Content-Disposition": str(content_disposition_header(as_attachment=not inline, filename=name)),
        "Content-Security-Policy": "sandbox; default-src 'none'",
        "Cache-Control": "private, no-store",
    }

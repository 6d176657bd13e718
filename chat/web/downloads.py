"""Responses that the browser saves, and never runs."""

from collections.abc import AsyncIterator
from typing import IO

from django.http import HttpResponse, StreamingHttpResponse
from django.utils.http import content_disposition_header

from chat.runtime import threads as runtime


def _headers(name: str, inline: bool = False) -> dict[str, str]:
    return {
        "Content-Disposition": str(content_disposition_header(not inline, name)),
        "Content-Security-Policy": "sandbox; default-src 'none'",
        "Cache-Control": "private, no-store",
    }


def from_bytes(content: bytes | str, name: str, media_type: str, inline: bool = False) -> HttpResponse:
    return HttpResponse(content, content_type=media_type, headers=_headers(name, inline))


def from_file(file: IO[bytes], name: str, media_type: str) -> StreamingHttpResponse:
    """Takes over the file, which has just been written. FileResponse would read all of it first, under ASGI."""

    async def chunks() -> AsyncIterator[bytes]:
        with file:
            while chunk := await runtime.slowly(file.read, 256 * 1024):
                yield chunk

    headers = _headers(name) | {"Content-Length": str(file.tell())}
    file.seek(0)
    return StreamingHttpResponse(chunks(), media_type, headers=headers)

"""Reads a provider's server-sent events. Raw lines cost a third of the SDKs' typed events."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from django.conf import settings


async def batches(response: Any) -> AsyncIterator[str]:
    """Yield the events that arrive together, as the JSON of a list.

    As objects they take several times the memory, which each of a crowd's streams would hold while it waits.
    """
    arriving = response.aiter_bytes()
    unfinished_line = b""
    while data := await _next_bytes(arriving):
        batch, unfinished_line = _split(unfinished_line + data)
        if batch:
            yield batch


async def _next_bytes(arriving: AsyncIterator[bytes]) -> bytes:
    # aiohttp times silence too, but stops when it cannot make sense of the stream, and then tells its reader nothing.
    async with asyncio.timeout(settings.RAWI_PROVIDER_TIMEOUT or None):
        return await anext(arriving, b"")


def _split(data: bytes) -> tuple[str, bytes]:
    *lines, unfinished_line = data.split(b"\n")  # as bytes, since str also splits at U+2028
    payloads = (line.removeprefix(b"data:").strip() for line in lines if line.startswith(b"data:"))
    events = b",".join(payload for payload in payloads if payload not in (b"", b"[DONE]"))
    return f"[{events.decode(errors='replace')}]" if events else "", unfinished_line

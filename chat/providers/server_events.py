"""Reads a provider's server-sent events. Raw lines cost a third of the SDKs' typed events."""

from collections.abc import AsyncIterator
from typing import Any


async def batches(response: Any) -> AsyncIterator[str]:
    """Yield the events that arrive together, as the JSON of a list.

    As objects they take several times the memory, which each of a crowd's streams would hold while it waits.
    """
    unfinished_line = b""
    async for data in response.aiter_bytes():
        batch, unfinished_line = _split(unfinished_line + data)
        if batch:
            yield batch


def _split(data: bytes) -> tuple[str, bytes]:
    *lines, unfinished_line = data.split(b"\n")  # as bytes, since str also splits at U+2028
    payloads = (line.removeprefix(b"data:").strip() for line in lines if line.startswith(b"data:"))
    events = b",".join(payload for payload in payloads if payload not in (b"", b"[DONE]"))
    return f"[{events.decode(errors='replace')}]" if events else "", unfinished_line

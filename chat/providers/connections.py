"""The HTTP clients that the SDKs are given.

They use aiohttp, which hands over all of a stream that has arrived. The SDKs' default takes it token by token, at
twice the cost, and its pool looks at every connection whenever a request begins or ends.
"""

import asyncio
from types import ModuleType
from typing import Any

from django.conf import settings

IDLE_SECONDS = 5  # for which a connection is kept for the next request
NO_LIMIT = 0

_open: set[Any] = set()  # since aiohttp logs an error for a client that is dropped unclosed


def client_for(sdk: ModuleType) -> Any:
    import httpx2

    class Client(sdk.DefaultAioHttpClient):  # type: ignore[name-defined]
        async def send(self, *args: Any, **kwargs: Any) -> Any:
            # aiohttp counts silence only once a request is out, and a server that hangs may never take all of it.
            to_send_and_to_wait = 2 * settings.RAWI_PROVIDER_TIMEOUT
            async with asyncio.timeout(to_send_and_to_wait or None):
                return await super().send(*args, **kwargs)

        async def aclose(self) -> None:
            _open.discard(self)
            await super().aclose()

    limits = httpx2.Limits(max_connections=NO_LIMIT, keepalive_expiry=IDLE_SECONDS)
    client = Client(limits=limits, event_hooks={"request": [_drop_password_from_url]})
    _open.add(client)
    return client


async def _drop_password_from_url(request: Any) -> None:
    """It is in a header by now, and aiohttp refuses a request that has it in both."""
    if request.url.userinfo:
        request.url = request.url.copy_with(userinfo=b"")


async def close_all() -> None:
    """Call it on the event loop that used them, before that ends."""
    for client in list(_open):
        await client.aclose()

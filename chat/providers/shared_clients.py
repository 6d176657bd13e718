"""Spreads a provider's streams over several of its SDK's clients.

A client's pool looks at every connection whenever a request begins or ends, so one alone would crawl in a crowd.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

STREAMS_PER_CLIENT = 100


class SharedClients:
    def __init__(self, new_client: Callable[[], Any], first: Any = None) -> None:
        self._new_client = new_client
        self._open_streams: dict[Any, int] = {} if first is None else {first: 0}

    @contextmanager
    def for_a_stream(self) -> Iterator[Any]:
        with_room = (client for client, count in self._open_streams.items() if count < STREAMS_PER_CLIENT)
        client = next(with_room, None) or self._new_client()
        self._open_streams[client] = self._open_streams.get(client, 0) + 1
        try:
            yield client
        finally:
            self._open_streams[client] -= 1

    async def close(self) -> None:
        for client in list(self._open_streams):
            await client.close()

"""The one interface that the adapters share, and the reading of a server-sent stream."""

import asyncio
import json
import random
import threading
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from django.conf import settings

from chat.providers import failures
from chat.providers.failures import ProviderError
from chat.runtime import threads as runtime
from memory.cache import CacheRules, Marks
from memory.parts import Json
from memory.prompt import Prompt

RATE_LIMIT_PATIENCE = 120
RETRIES = 2

_importing = threading.Lock()


@dataclass(frozen=True)
class Request:
    prompt: Prompt
    marks: Marks
    long_cache: bool
    cache_key: str  # the same for all of an agent's users, so that they share its prefix
    user_hash: str
    max_output_tokens: int | None = None


@dataclass
class Report:
    """What a provider has said about a call so far. None means that it has not said."""

    input_tokens: int | None = None  # including those read from and written to the cache
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    output_tokens: int | None = None
    finish: str | None = None  # "stop", "length" or "content-filter"


class Sink(Protocol):
    def write(self, kind: str, delta: str) -> None:
        """Add to the open block of "text" or "reasoning"."""

    def end_block(self, kind: str, opaque: Json | None = None) -> None:
        """Close it, with whatever the provider needs back."""

    def call(self, call_id: str, name: str, arguments: str, opaque: Json | None = None) -> None: ...

    def step_is_blank(self) -> bool: ...


class Reader(ABC):
    """Turns one protocol's events into calls on a sink, and into a report."""

    def __init__(self, sink: Sink, report: Report) -> None:
        self.sink, self.report = sink, report

    @abstractmethod
    def read(self, event: Json) -> None: ...

    def close(self) -> None:  # noqa: B027
        """The stream has ended properly."""


class Provider(ABC):
    label = ""
    fallback_model = ""
    sees_images = False
    price_list: str | None = None  # its id in genai-prices

    def __init__(self, name: str, url: str, key: str, model: str) -> None:
        self.name, self.url, self.key = name, url, key
        self.default_model = model or self.fallback_model
        self._client: Any = None

    @abstractmethod
    def cache_rules(self, model: str, long_cache: bool) -> CacheRules: ...

    @abstractmethod
    def body(self, request: Request) -> Json: ...

    @abstractmethod
    def _connect(self, **options: Any) -> Any:
        """Import the SDK and make its client."""

    @abstractmethod
    def _open(self, client: Any, body: Json) -> AbstractAsyncContextManager[Any]: ...

    @abstractmethod
    def _reader(self, request: Request, sink: Sink, report: Report) -> Reader: ...

    def context_tokens(self, model: str) -> int | None:
        """How much the model can read, where the provider knows better than the price list."""
        return None

    async def choose_model(self) -> str:
        return self.default_model

    async def ready(self) -> None:
        if self._client is None:
            await runtime.slowly(self._load)

    async def stream(self, request: Request, sink: Sink, report: Report, began: Callable[[], None]) -> None:
        """Make one call, retrying while it has written nothing. Raises ProviderError."""
        await self.ready()
        body, waited, attempt = self.body(request), 0.0, 0
        while True:
            reader, events = self._reader(request, sink, report), 0
            try:
                async with self._open(self._client, body) as response:
                    async for batch in _events(response):
                        if not events:
                            began()
                        events += len(batch)
                        for event in batch:
                            reader.read(event)
                if report.finish is None:
                    raise ProviderError("cut-off")
                return reader.close()
            except Exception as error:
                failure = failures.explain(error, self.key, began=bool(events))
                pause = max(failure.retry_after or 0, min(8, 0.4 * 2**attempt)) * random.uniform(1, 1.2)
                patient = failure.code == "rate-limited" or (failure.code in failures.PASSING and attempt < RETRIES)
                if not (patient and sink.step_is_blank()) or waited + pause > RATE_LIMIT_PATIENCE:
                    raise failure from error
            await asyncio.sleep(pause)
            waited, attempt = waited + pause, attempt + 1

    def _load(self) -> None:
        with _importing:
            if self._client is None:
                import httpx2

                timeout = httpx2.Timeout(settings.RAWI_PROVIDER_TIMEOUT or None, connect=10)
                self._client = self._connect(base_url=self.url or None, max_retries=0, timeout=timeout)


async def _events(response: Any) -> AsyncIterator[list[Json]]:
    """Raw lines cost a third of the SDKs' typed events. Bytes, because str.splitlines() also splits at U+2028."""
    rest = b""
    async for data in response.http_response.aiter_bytes():
        *lines, rest = (rest + data).split(b"\n")
        payloads = (
            line[5:] for line in lines if line.startswith(b"data:") and line[5:].strip() not in (b"[DONE]", b"")
        )
        if batch := [json.loads(payload.decode(errors="replace")) for payload in payloads]:
            yield batch

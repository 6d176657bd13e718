"""The one interface that the adapters share, and the streaming and retrying behind it."""

import asyncio
import json
import logging
import random
import threading
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, replace
from http import HTTPStatus
from typing import Any, Literal

import pydantic_core
from django.conf import settings

from chat.providers import failures, server_events
from chat.providers.failures import ProviderError
from chat.providers.prices import CachePricing
from chat.providers.sink import Sink
from chat.providers.stop_sequences import StoppingSink
from chat.runtime import threads
from memory.cache import CacheRules, Marks
from memory.prompt import Prompt
from memory.values import Json

RETRIES = 2  # of a passing failure; a rate limit is waited out for as long as MAX_WAIT_SECONDS allows
MAX_WAIT_SECONDS = 120
FIRST_PAUSE_SECONDS = 0.4
MAX_PAUSE_SECONDS = 8
LIST_SECONDS = 10

Finish = Literal["stop", "length", "content-filter"]

logger = logging.getLogger("rawi.providers")
_importing_an_sdk = threading.Lock()


@dataclass(frozen=True)
class Request:
    prompt: Prompt
    marks: Marks
    long_cache: bool
    cache_key: str  # the same for all of an agent's users, so that they share its prefix
    user_hash: str
    max_output_tokens: int | None = None
    effort: str = ""
    has_efforts: bool | None = None  # if staff or the provider's list say so
    session_hash: str = ""  # the same for all of a conversation's calls
    without: frozenset[str] = frozenset()  # those of the adapter's `options` that this model refuses
    long_prefix: bool = False  # whether the prefix has the long lifetime, even without `long_cache`
    stop: tuple[str, ...] = ()  # at any of which the text ends


@dataclass
class Report:
    """What a provider has said about a call so far. None means that it has not said."""

    input_tokens: int | None = None  # including those read from and written to the cache
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    long_write_tokens: int | None = None  # those of them that have the long lifetime
    output_tokens: int | None = None
    cost: float | None = None  # in US dollars
    searches: int = 0  # of the web, that the provider made itself and charges for
    finish: Finish | None = None
    is_paused: bool = False  # whether the model goes on if it is sent what it has written
    refused_options: frozenset[str] = frozenset()  # that it turned out to need leaving out
    has_output: bool = False  # that a reader could see, as the sink's owner tells it

    def forget_counts(self) -> None:
        vars(self).update(vars(Report(refused_options=self.refused_options)))


class Reader(ABC):
    """Turns one protocol's events into calls on a sink, and into a report."""

    def __init__(self, sink: Sink, report: Report) -> None:
        self.sink = sink
        self.report = report

    @abstractmethod
    def read(self, event: Json) -> None: ...

    def close(self) -> None:  # noqa: B027
        """Hand over what was held back, now that the stream has ended properly."""


class Provider(ABC):
    """An adapter for one wire protocol. Outside this package, its facts are read through a ModelDescription."""

    label = ""  # the name of its ready-made agent
    fallback_model = ""
    is_small = False
    may_embed = False  # whether it may have a /v1/embeddings
    may_transcribe = False  # or a /v1/audio/transcriptions
    may_moderate = False  # or a /v1/moderations
    moderation_model = ""  # its usual one
    can_search = False  # the web, by a tool of its own
    may_cut_requests = False
    options: tuple[str, ...] = ()  # of a request, which some accounts and servers refuse, and Rawi can do without
    models_path = "/models"
    stream_path: str

    def __init__(self, name: str, url: str, key: str, model: str) -> None:
        self.name = name
        self.url = url
        self.key = key
        self.default_model = model or self.fallback_model
        self._client: Any = None

    @abstractmethod
    def cache_rules(self, model: str, long_cache: bool) -> CacheRules: ...

    @abstractmethod
    def price_list_lookup(self) -> dict[str, str] | None:
        """Return the arguments by which genai-prices knows this provider, or None if it has no prices."""

    @abstractmethod
    def body(self, request: Request) -> Json:
        """Write the request as this protocol's JSON."""

    @abstractmethod
    def _connect(self, **options: Any) -> Any:
        """Import the SDK and make its client."""

    @abstractmethod
    def _reader(self, request: Request, sink: Sink, report: Report) -> Reader: ...

    def efforts(self, model: str) -> tuple[str, ...] | None:
        """Return the reasoning efforts that this model takes, or None if its name does not tell."""
        return None

    def sees_images(self, model: str) -> bool:
        return True

    def keeps_long_entries_in_reach(self) -> bool:
        """Say whether a request after a long pause goes to where its cache is."""
        return True

    def cache_pricing(self, model: str) -> CachePricing:
        return CachePricing()

    def context_tokens(self, model: str) -> int | None:
        """Say how much the model can read, where the provider knows better than the price list."""
        return None

    async def choose_model(self) -> str:
        """Name the model for an agent that names none."""
        return self.default_model

    async def ready(self) -> None:
        """Wait until a call can be made."""
        if self._client is None:
            await threads.in_thread(self._make_client)

    async def list_models(self) -> list[Json]:
        """Return the entries of the provider's own list, each with an `id`. Raises ProviderError."""
        listed = await self._get(self.models_path)
        entries = listed.get("data") if isinstance(listed, dict) else listed
        if not isinstance(entries, list | None):
            raise ProviderError("unreadable")
        return [entry for entry in entries or () if isinstance(entry, dict) and isinstance(entry.get("id"), str)]

    async def check_key(self) -> None:  # noqa: B027
        """Raise ProviderError for a bad key, where `list_models` would not."""

    async def close(self) -> None:
        if self._client:
            await self._client.close()

    async def _get(self, path: str) -> Any:
        await self.ready()
        try:
            return json.loads(await self._client.get(path, cast_to=bytes, options={"timeout": LIST_SECONDS}))
        except Exception as error:
            raise failures.explain(error, self.key, began=False) from error

    async def embed(self, model: str, texts: list[str]) -> bytes:
        """Return the body of the answer from /v1/embeddings, if it `may_embed`. Raises ProviderError."""
        await self.ready()
        # Not by embeddings.create, which would turn every number into an object while on the event loop.
        return await self._post("/embeddings", {"model": model, "input": texts, "encoding_format": "base64"})

    async def transcribe(self, model: str, name: str, audio: bytes) -> Json:
        """Return the answer from /v1/audio/transcriptions, if it `may_transcribe`. Raises ProviderError."""
        await self.ready()
        try:
            route = self._client.audio.transcriptions.with_raw_response
            response = await route.create(model=model, file=(name, audio), response_format="json")
            answer = json.loads(response.http_response.content)
        except Exception as error:
            raise failures.explain(error, self.key, began=False) from error
        if not (isinstance(answer, dict) and isinstance(answer.get("text"), str)):
            raise ProviderError("unreadable")
        return answer

    async def moderate(self, model: str, what: str | list[Json]) -> list[str]:
        """Return the categories that /v1/moderations finds, if it `may_moderate`. Raises ProviderError."""
        await self.ready()
        answer = await self._post("/moderations", {"model": model, "input": what})
        try:
            return [name for name, is_found in json.loads(answer)["results"][0]["categories"].items() if is_found]
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise ProviderError("unreadable") from error

    async def stream(self, request: Request, sink: Sink, report: Report, began: Callable[[], None]) -> None:
        """Make one call, retrying while it has written nothing. Raises ProviderError."""
        await self.ready()
        retries = 0
        waited = 0.0
        while True:
            try:
                writing_to = StoppingSink(sink, request.stop) if request.stop else sink
                return await self._attempt(self.body(request), self._reader(request, writing_to, report), began)
            except ProviderError as failure:
                self._log(request, failure)
                if not sink.step_is_blank():
                    raise
                if refused := self._refused_options(request, failure):
                    report.refused_options |= refused
                    request = replace(request, without=request.without | refused)
                    continue
                pause = _pause_after(failure, retries)
                if not _may_pass(failure, retries) or waited + pause > MAX_WAIT_SECONDS:
                    raise
                sink.wait_for(failure.code)
            report.forget_counts()
            await asyncio.sleep(pause)
            retries += 1
            waited += pause

    async def warm(self, request: Request, sink: Sink, report: Report, began: Callable[[], None]) -> None:
        """Have a request read, with as little output as can be. It is tried once, since a late one would be a write."""
        await self.ready()
        try:
            await self._warm(request, sink, report, began)
        except ProviderError as failure:
            self._log(request, failure)
            raise

    async def _warm(self, request: Request, sink: Sink, report: Report, began: Callable[[], None]) -> None:
        request = replace(request, max_output_tokens=1)
        await self._attempt(self.body(request), self._reader(request, sink, report), began)

    async def _post(self, path: str, body: Json) -> bytes:
        try:
            return bytes(await self._client.post(path, body=body, cast_to=bytes))
        except Exception as error:
            raise failures.explain(error, self.key, began=False) from error

    async def _usage_of(self, path: str, body: Json) -> Json:
        """Send a request that is not streamed, and return its answer's counts."""
        answer = await self._post(path, body)
        try:
            return dict(json.loads(answer)["usage"])
        except (ValueError, LookupError, TypeError) as error:
            raise ProviderError("unreadable") from error

    def _refused_options(self, request: Request, failure: ProviderError) -> frozenset[str]:
        named = {option for option in self.options if failure.code == "refused" and option in failure.about}
        return frozenset(named) - request.without

    def _log(self, request: Request, failure: ProviderError) -> None:
        """Its words are left out, since they may quote a message."""
        fields = {"model": request.prompt.prefix.origin, "status": failure.status or "none", "cause": failure.code}
        logger.warning("the provider failed", extra={"fields": fields})

    @asynccontextmanager
    async def _open(self, body: Json) -> AsyncIterator[Any]:
        """Send it as bytes. The SDKs' typed methods would walk a long history, and hold up the loop meanwhile."""
        import httpx2

        content = pydantic_core.to_json(body | {"stream": True})
        response = await self._client.post(self.stream_path, content=content, cast_to=httpx2.Response, stream=True)
        async with aclosing(response):
            yield response

    async def _attempt(self, body: Json, reader: Reader, began: Callable[[], None]) -> None:
        has_begun = False
        stopping = reader.sink if isinstance(reader.sink, StoppingSink) else None
        try:
            async with self._open(body) as response:
                async for batch in server_events.batches(response):
                    if not has_begun:
                        has_begun = True
                        began()
                    had_output = reader.report.has_output
                    for event in json.loads(batch):
                        reader.read(event)
                    if reader.report.has_output and not had_output:
                        await asyncio.sleep(0)  # so that the first words go out before more is read
                    if stopping and stopping.has_waited_enough:
                        break
            if stopping and stopping.has_stopped:
                reader.report.finish = "stop"
            if reader.report.finish is None:
                raise ProviderError("cut-off")
            reader.close()
            if stopping:
                stopping.flush()
        except ProviderError as failure:
            failure.status = HTTPStatus.OK.value
            if self.key:
                failure.detail = failure.detail.replace(self.key, "…")
            raise
        except Exception as error:
            raise failures.explain(error, self.key, began=has_begun) from error

    def _make_client(self) -> None:
        with _importing_an_sdk:
            if self._client is None:
                import httpx2

                timeout = httpx2.Timeout(settings.RAWI_PROVIDER_TIMEOUT or None, connect=10)
                self._client = self._connect(base_url=self.url or None, max_retries=0, timeout=timeout)


def _may_pass(failure: ProviderError, retries: int) -> bool:
    if failure.code == "rate-limited":
        return True
    return failure.code in failures.PASSING and retries < RETRIES


def _pause_after(failure: ProviderError, retries: int) -> float:
    backoff = min(MAX_PAUSE_SECONDS, FIRST_PAUSE_SECONDS * 2**retries)
    jitter = random.uniform(1, 1.2)
    return max(failure.retry_after or 0, backoff) * jitter

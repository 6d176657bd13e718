"""The built-in model: a supervised child process, reached through the Chat Completions adapter."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from django.utils.translation.trans_null import gettext_noop  # the usual one needs settings, which a child may lack

from chat.providers.base import Reader, Report, Request
from chat.providers.chat_completions import ChatCompletions
from chat.providers.failures import ProviderError
from chat.providers.local import smollm, source
from chat.providers.local.supervisor import Supervisor
from chat.providers.sink import Sink
from chat.runtime import tasks
from memory.cache import CacheRules
from memory.values import Json

DEFAULT_OUTPUT_TOKENS = 1024


class LocalModel(ChatCompletions):
    label = gettext_noop("Built-in model")
    is_small = True
    may_embed = False
    may_transcribe = False
    may_moderate = False
    may_cut_requests = False

    def __init__(self, name: str, url: str, key: str, model: str) -> None:
        self.source = source.parse(model)
        self._child = Supervisor(self.source.name, {"model": model})
        super().__init__(name, url, self._child.key, self.source.name)
        self._serving_since = time.time()
        self._warming: asyncio.Task[None] | None = None

    @property
    def state(self) -> Json:
        return self._child.state

    def cache_rules(self, model: str, long_cache: bool) -> CacheRules:
        return CacheRules(minimum=0, lifetime=math.inf, emptied_at=self._serving_since)  # it lives as long as the child

    def price_list_lookup(self) -> None:
        return None

    def context_tokens(self, model: str) -> int | None:
        return source.CONTEXT_TOKENS - DEFAULT_OUTPUT_TOKENS

    def body(self, request: Request) -> Json:
        body = {"max_tokens": DEFAULT_OUTPUT_TOKENS} | super().body(request)
        if not self.source.is_smollm:
            return body
        # Not both: after a second system message, it no longer calls tools.
        fitted = smollm.with_tools_as_text(body) if "tools" in body else smollm.with_context_apart(body)
        return fitted | {"temperature": 0.2, "top_p": 0.9}

    async def ready(self) -> None:
        """Wait for the download, and for the warm-up that the first call can then read back."""
        while not self.url or self._is_warming_for_others():
            if self.state["stage"] == "failed":
                raise ProviderError("local-failed", self.state["reason"])
            await asyncio.sleep(0.2)
        await super().ready()

    async def supervise(self, warm_up: Callable[[], Awaitable[None]]) -> None:
        self._child.state = {"stage": "loading"}
        try:
            await self._child.keep_running(partial(self._serve_at, warm_up))
        finally:  # so that a reply which waits for it ends
            self._serve_at(warm_up, "")
            self._child.state = {"stage": "failed", "reason": "it has given way to a provider"}

    def _reader(self, request: Request, sink: Sink, report: Report) -> Reader:
        if self.source.is_smollm and request.prompt.prefix.tools:
            return smollm.TaggedCallReader(sink, report)
        return super()._reader(request, sink, report)

    def _is_warming_for_others(self) -> bool:
        """Say whether the warm-up is running. It is a call itself, and must not wait for its own end."""
        return self._warming is not None and self._warming is not asyncio.current_task()

    def _serve_at(self, warm_up: Callable[[], Awaitable[None]], url: str) -> None:
        self.url = url
        if url:
            if self._client:  # kept, since calls may be using it
                self._client.base_url = url
            self._serving_since = time.time()
            self._warming = tasks.spawn(self._warm_up(warm_up))

    async def _warm_up(self, warm_up: Callable[[], Awaitable[None]]) -> None:
        try:
            with suppress(ProviderError):
                await warm_up()
        finally:
            self._warming = None

"""The built-in model: a supervised child process, reached through the Chat Completions adapter."""

import asyncio
import json
import logging
import math
import os
import secrets
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from django.conf import settings

from chat.providers.base import Reader, Report, Request, Sink
from chat.providers.chat_completions import ChatCompletions
from chat.providers.failures import ProviderError
from chat.providers.local import smollm, source
from chat.runtime import threads as runtime
from memory.cache import CacheRules
from memory.parts import Json

DEFAULT_OUTPUT_TOKENS = 1024

logger = logging.getLogger("rawi.local")


class LocalModel(ChatCompletions):
    label = "Built-in model"

    def __init__(self, name: str, url: str, key: str, model: str) -> None:
        self.setting, self.source = model, source.parse(model)
        super().__init__(name, url, secrets.token_urlsafe(24), self.source.name)
        self.state: Json = {"stage": "loading"}
        self._serving_since = time.time()
        self._logged: object = None
        self._warming: asyncio.Task[None] | None = None

    def cache_rules(self, model: str, long_cache: bool) -> CacheRules:
        return CacheRules(0, math.inf, emptied_at=self._serving_since)  # its cache lives as long as the child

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
        """A message waits for the download, and for the warm-up that its first call can then read back."""
        while not self.url or self._warming not in (None, asyncio.current_task()):
            if self.state["stage"] == "failed":
                raise ProviderError("local-failed", self.state["reason"])
            await asyncio.sleep(0.2)
        await super().ready()

    async def supervise(self, warm_up: Callable[[], Awaitable[None]]) -> None:
        """Keep the child running. A new one resumes a download that broke."""
        pause = 2
        while True:
            await self._run_child(warm_up)
            self.url, self._client = "", None
            if self.state["stage"] != "failed":
                self._show({"stage": "failed", "reason": "its process ended"})
            await asyncio.sleep(pause)
            pause = min(60, pause * 2)

    def _reader(self, request: Request, sink: Sink, report: Report) -> Reader:
        tagged = self.source.is_smollm and request.prompt.static.tools
        return smollm.TaggedCallReader(sink, report) if tagged else super()._reader(request, sink, report)

    async def _run_child(self, warm_up: Callable[[], Awaitable[None]]) -> None:
        child = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "chat.providers.local.child"),
            env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[3])},
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,  # llama.cpp may print a prompt
        )
        assert child.stdin and child.stdout
        orders = {"model": self.setting, "folder": str(settings.RAWI_DATA_DIR / "models"), "key": self.key}
        child.stdin.write(json.dumps(orders).encode() + b"\n")
        try:
            async for line in child.stdout:
                with suppress(ValueError):
                    self._show(json.loads(line))
                if self.state["stage"] == "ready" and not self.url:
                    self.url, self._serving_since = f"{self.state.pop('url')}/v1", time.time()
                    self._warming = runtime.spawn(self._warm(warm_up))
        finally:
            child.stdin.close()

    async def _warm(self, warm_up: Callable[[], Awaitable[None]]) -> None:
        try:
            with suppress(ProviderError):
                await warm_up()
        finally:
            self._warming = None

    def _show(self, state: Json) -> None:
        self.state = state
        twentieth = 20 * state.get("done", 0) // (state.get("total") or 1)
        if self._logged != (state["stage"], twentieth):
            self._logged = (state["stage"], twentieth)
            size = f" {state['done'] / 1e9:.2f} of {state['total'] / 1e9:.2f} GB" if "done" in state else ""
            reason = f": {state['reason']}. Trying again." if "reason" in state else ""
            logger.info("Built-in model %s: %s%s%s", self.source.name, state["stage"], size, reason)

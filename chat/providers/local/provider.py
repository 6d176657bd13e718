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
from django.utils.translation.trans_null import gettext_noop  # the usual one needs settings, which a child may lack

from chat.providers.base import Reader, Report, Request, Sink
from chat.providers.chat_completions import ChatCompletions
from chat.providers.failures import ProviderError
from chat.providers.local import smollm, source
from chat.runtime import tasks
from memory.cache import CacheRules
from memory.values import Json

DEFAULT_OUTPUT_TOKENS = 1024
MAX_RESTART_PAUSE_SECONDS = 60
LOGGED_DOWNLOAD_STEPS = 20

logger = logging.getLogger("rawi.local")


class LocalModel(ChatCompletions):
    label = gettext_noop("Built-in model")
    is_small = True

    def __init__(self, name: str, url: str, key: str, model: str) -> None:
        self.setting = model
        self.source = source.parse(model)
        super().__init__(name, url, secrets.token_urlsafe(24), self.source.name)
        self.state: Json = {"stage": "loading"}  # as the child last reported it
        self._serving_since = time.time()
        self._logged: object = None
        self._warming: asyncio.Task[None] | None = None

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
        """Keep the child running. A new one resumes a download that broke."""
        pause = 2
        while True:
            await self._run_child(warm_up)
            self.url = ""
            self._client = None
            if self.state["stage"] != "failed":
                self._set_state({"stage": "failed", "reason": "its process ended"})
            await asyncio.sleep(pause)
            pause = min(MAX_RESTART_PAUSE_SECONDS, pause * 2)

    def _reader(self, request: Request, sink: Sink, report: Report) -> Reader:
        if self.source.is_smollm and request.prompt.prefix.tools:
            return smollm.TaggedCallReader(sink, report)
        return super()._reader(request, sink, report)

    def _is_warming_for_others(self) -> bool:
        """Say whether the warm-up is running. It is a call itself, and must not wait for its own end."""
        return self._warming is not None and self._warming is not asyncio.current_task()

    async def _run_child(self, warm_up: Callable[[], Awaitable[None]]) -> None:
        child = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "chat.providers.local.child"),
            env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[3])},
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,  # llama.cpp may print a prompt
        )
        assert child.stdin
        assert child.stdout
        orders = {"model": self.setting, "folder": str(settings.RAWI_DATA_DIR / "models"), "key": self.key}
        child.stdin.write(json.dumps(orders).encode() + b"\n")
        try:
            async for line in child.stdout:
                with suppress(ValueError):
                    self._set_state(json.loads(line))
                if self.state["stage"] == "ready" and not self.url:
                    self.url = f"{self.state.pop('url')}/v1"
                    self._serving_since = time.time()
                    self._warming = tasks.spawn(self._warm(warm_up))
        finally:
            child.stdin.close()

    async def _warm(self, warm_up: Callable[[], Awaitable[None]]) -> None:
        try:
            with suppress(ProviderError):
                await warm_up()
        finally:
            self._warming = None

    def _set_state(self, state: Json) -> None:
        """Take the child's new state, and log each stage and each step of a download."""
        self.state = state
        step = LOGGED_DOWNLOAD_STEPS * state.get("done", 0) // (state.get("total") or 1)
        progress = (state["stage"], step)
        if progress == self._logged:
            return
        self._logged = progress
        size = f" {state['done'] / 1e9:.2f} of {state['total'] / 1e9:.2f} GB" if "done" in state else ""
        reason = f": {state['reason']}. Trying again." if "reason" in state else ""
        logger.info("Built-in model %s: %s%s%s", self.source.name, state["stage"], size, reason)

"""Runs the embedding model that the site has chosen, and works through the queue with it."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress

from chat.embedding import engine
from chat.embedding.batches import Batches
from chat.embedding.engine import Engine
from chat.providers import embedders, registry
from chat.providers.failures import DETAIL_CHARACTERS, ProviderError
from chat.runtime import tasks, threads
from memory import vectors
from memory.models import Embedding
from memory.storage import writing

FOLLOW_SECONDS = 2
IDLE_SECONDS = 0.5
MOST_PAUSE_SECONDS = 60
MOST_WAIT_FOR_QUERIES_SECONDS = 2
PAUSE_FOR_REPLIES = 3  # times as long as the last request took
MANY_STEPS = 100

logger = logging.getLogger("rawi.embedding")


async def follow_the_choice(has_replies: Callable[[], bool]) -> None:
    """Start, change or end this process's model, whenever the site's is another."""
    followed = ("", 0)
    work: asyncio.Task[None] | None = None
    while True:
        with suppress(*threads.DATABASE_OUTAGE):
            site = await threads.query(Embedding.get)
            if (site.model, site.generation) != followed:
                followed = (site.model, site.generation)
                engine.running = None
                if work:
                    work.cancel()
                work = tasks.spawn(_run(site, has_replies)) if site.model else None
            elif engine.running:
                _set_price(engine.running, site)
        if engine.running and engine.running.space:
            engine.running.space.stored.forget_the_old()
        await asyncio.sleep(FOLLOW_SECONDS)


async def _run(site: Embedding, has_replies: Callable[[], bool]) -> None:
    model = Engine(embedders.named(site.model), site.generation)
    await threads.query_retrying(registry.refresh)  # its provider may be as new as the choice
    await threads.in_thread(model.load)
    _set_price(model, site)
    engine.running = model
    await asyncio.gather(model.embedder.keep_running(), _Worker(model, has_replies).forever())


def _set_price(model: Engine, site: Embedding) -> None:
    if model.embedder.is_billed:
        model.price = model.listed_price if site.price is None else site.price


class _Worker:
    def __init__(self, model: Engine, has_replies: Callable[[], bool]) -> None:
        self._model = model
        self._has_replies = has_replies
        self._batches = Batches(model, self._give_way)
        self._resumed_at = time.monotonic()
        self._steps_in_a_row = 0

    async def forever(self) -> None:
        failures = 0
        while not tasks.draining:
            try:
                has_worked = await self._step()
            except threads.DATABASE_OUTAGE:
                has_worked = False
            except Exception as error:
                failures += 1
                await self._pause_after(error, failures)
                continue
            failures = 0
            if not has_worked:
                await asyncio.sleep(IDLE_SECONDS)

    async def _step(self) -> bool:
        if self._model.embedder.loading:
            return False
        self._resumed_at = time.monotonic()
        has_worked = await self._batches.do_next()
        if has_worked:
            self._steps_in_a_row += 1
            await threads.query(_record_fault, self._model.generation, "")
        else:
            steps, self._steps_in_a_row = self._steps_in_a_row, 0
            if steps >= MANY_STEPS:
                await threads.in_thread(vectors.tidy_after_many)
        return has_worked

    async def _pause_after(self, error: Exception, failures: int) -> None:
        if not isinstance(error, ProviderError):
            logger.error("embedding failed", exc_info=error)
            error = ProviderError("internal")
        logger.warning("the embedding model failed", extra={"fields": {"cause": error.code}})
        # The provider's own sentence is left out, since it may quote a user's text.
        detail = error.detail[:DETAIL_CHARACTERS] if error.code == "local-failed" else ""
        if error.code != "rate-limited":  # which is how a large backlog is expected to go
            with suppress(*threads.DATABASE_OUTAGE):
                await threads.query(_record_fault, self._model.generation, f"{error.code} {detail}".strip())
        backoff = 2 ** min(failures - 1, 10)
        await asyncio.sleep(min(MOST_PAUSE_SECONDS, max(backoff, error.retry_after or 0)))

    async def _give_way(self) -> None:
        """Let queries go first, and take at most a quarter of the time while replies are being written."""
        if self._has_replies():
            await asyncio.sleep(min(MOST_PAUSE_SECONDS, PAUSE_FOR_REPLIES * (time.monotonic() - self._resumed_at)))
        if self._model.queries_under_way:
            await asyncio.wait(self._model.queries_under_way, timeout=MOST_WAIT_FOR_QUERIES_SECONDS)
        self._resumed_at = time.monotonic()


def _record_fault(generation: int, fault: str) -> None:
    outdated = Embedding.objects.filter(generation=generation).exclude(fault=fault)
    if outdated.exists():
        with writing():
            outdated.update(fault=fault)

"""Embeds the next batch of the queue. One process of a site does so at a time."""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from chat.embedding import bills
from chat.embedding.engine import Engine
from chat.providers.failures import ProviderError
from chat.runtime import claims, threads
from chat.usage import budgets
from memory import vectors, yardstick
from memory.models import Embedding
from memory.storage import writing
from memory.vectors import Text

if TYPE_CHECKING:
    from memory.meaning import Array

PIECES = 32
CLAIM_SECONDS = 9
TRIES_ALONE = 3
# Servers answer a text that they cannot take in all these ways. "overloaded" is any 500.
MAY_BE_THE_TEXT = ("refused", "too-long", "overloaded", "unreadable")


class Batches:
    def __init__(self, engine: Engine, give_way: Callable[[], Awaitable[None]]) -> None:
        self.engine = engine
        self._give_way = give_way
        self._site = Embedding.objects.filter(generation=engine.generation)

    async def do_next(self) -> bool:
        """Take a step, and say whether there was one to take. Raises ProviderError."""
        if self.engine.space is None:
            await threads.query(self._load_space)
        is_due = self.engine.space is None or await threads.query(vectors.has_work)
        if not is_due or not await threads.query(self._claim):
            return False
        try:
            with claims.kept(lambda: self._claim_until(time.time() + CLAIM_SECONDS), CLAIM_SECONDS):
                await self._step()
        finally:
            await threads.query(self._claim_until, 0)
        return True

    async def _step(self) -> None:
        if self.engine.space is None:
            measured = await self._embed([bills.Payer(None, None, list(yardstick.SENTENCES))])
            await threads.query_retrying(self._store_yardstick, measured.tobytes())
        elif not await threads.in_thread(vectors.queue_more):  # all is queued first, or the newest would not be known
            await self._embed_batch(await threads.in_thread(self._next_batch))

    def _claim(self) -> bool:
        with writing():
            free = self._site.filter(claimed_until__lt=time.time())
            return bool(free.update(claimed_until=time.time() + CLAIM_SECONDS))

    def _claim_until(self, until: float) -> None:
        with writing():
            Embedding.objects.update(claimed_until=until)

    def _load_space(self) -> None:
        from memory.meaning import Space

        if stored := self._site.values_list("yardstick", flat=True).first():
            self.engine.space = Space(self.engine.generation, bytes(stored))

    def _store_yardstick(self, measured: bytes) -> None:
        with writing():
            self._site.filter(yardstick=b"").update(yardstick=measured)

    def _next_batch(self) -> list[Text]:
        waiting = vectors.newest_waiting(PIECES)
        payers = {(text.user_id, text.project_id) for text in waiting} if self.engine.price else set()
        unable = {payer for payer in payers if budgets.cost_is_used_up(*payer)}
        batch = []
        pieces = 0
        for text in waiting:
            if text.is_hidden:
                vectors.hold(text)
            elif (text.user_id, text.project_id) in unable:
                vectors.hold_with_its_like(text)
            elif (pieces := pieces + len(text.pieces)) <= PIECES:
                batch.append(text)
        return batch

    async def _embed_batch(self, batch: list[Text]) -> None:
        try:
            await self._embed_and_store(batch)
        except ProviderError as error:
            await self._raise_unless_about_a_text(error)
            for text in batch:
                await self._embed_alone(text)

    async def _embed_alone(self, text: Text) -> None:
        """Embed a text, or leave it with no vector if the model keeps refusing it, so that it holds up no other."""
        for _ in range(TRIES_ALONE):
            try:
                return await self._embed_and_store([text])
            except ProviderError as error:
                await self._raise_unless_about_a_text(error)
        await threads.query_retrying(vectors.store, self.engine.generation, {text.row.pk: (b"", b"")})

    async def _raise_unless_about_a_text(self, error: ProviderError) -> None:
        if error.code in MAY_BE_THE_TEXT:
            with suppress(ProviderError):
                await self._embed([bills.Payer(None, None, [yardstick.SENTENCES[0]])])
                return
        raise error

    async def _embed_and_store(self, batch: list[Text]) -> None:
        assert self.engine.space
        packed = {text.row.pk: (b"", b"") for text in batch}
        if worded := [text for text in batch if text.pieces]:
            left = await self._embed([bills.Payer(text.user_id, text.project_id, text.pieces) for text in worded])
            for text in worded:
                own, left = left[: len(text.pieces)], left[len(text.pieces) :]
                packed[text.row.pk] = self.engine.space.packed(text.row.source_id, own)
        await threads.query_retrying(vectors.store, self.engine.generation, packed)

    async def _embed(self, payers: list[bills.Payer]) -> "Array":
        bill = await threads.query(self.engine.bill, payers)
        return await self.engine.embed([text for payer in payers for text in payer.texts], bill, self._give_way)

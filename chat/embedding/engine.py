"""The embedding model as this process runs it, and the calls to it. numpy is loaded only once there is one."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from importlib import import_module
from typing import TYPE_CHECKING

from chat.embedding import bills
from chat.providers.embedders import Embedder
from chat.providers.failures import ProviderError
from chat.runtime import threads
from memory.models import ModelCall

if TYPE_CHECKING:
    from memory.meaning import Array, Space

REST_SECONDS = 10
OTHER_DIMENSIONS = "other-dimensions"

running: "Engine | None" = None  # chat.embedding.background sets it


class Engine:
    def __init__(self, embedder: Embedder, generation: int) -> None:
        self.embedder = embedder
        self.generation = generation
        self.space: Space | None = None  # once the yardstick has been embedded
        self.price: float | None = None  # of a million tokens
        self.listed_price: float | None = None
        self.queries_under_way: set[asyncio.Task[None]] = set()
        self.query_fault = ""  # of the last query, if no call has gone well since
        self._rests_until = 0.0

    @property
    def takes_queries(self) -> bool:
        return self.space is not None and not self.embedder.loading and time.monotonic() > self._rests_until

    def rest(self, fault: str) -> None:
        """Have searches go by words for a while, so that they do not each wait for a model that is down."""
        self.query_fault = fault
        self._rests_until = time.monotonic() + REST_SECONDS

    def load(self) -> None:
        """Load what is slow to. Call it in a thread."""
        import_module("memory.meaning")
        self.listed_price = self.embedder.listed_price()

    def bill(self, payers: list[bills.Payer]) -> list[ModelCall]:
        """Enter a call in the ledger before it is made."""
        return bills.enter(payers) if self.embedder.is_billed else []

    async def embed(
        self, texts: list[str], bill: list[ModelCall], before_each: Callable[[], Awaitable[None]] | None = None
    ) -> "Array":
        """Return a unit vector for each text, and settle the bill. Raises ProviderError."""
        vectors: list[bytes] = []
        reported: list[int | None] = []
        step = self.embedder.texts_per_request
        try:
            for start in range(0, len(texts), step):
                if before_each:
                    await before_each()
                embedded = await self.embedder.embed(texts[start : start + step])
                vectors += embedded.vectors
                reported.append(embedded.tokens)
        except ProviderError as error:
            await asyncio.shield(self._settle(bill, bills.Ending(reported, error.code)))
            raise
        await asyncio.shield(self._settle(bill, bills.Ending(reported)))
        units = self._checked(vectors)
        self._rests_until = 0
        self.query_fault = ""
        return units

    async def _settle(self, bill: list[ModelCall], ending: bills.Ending) -> None:
        if bill:
            await threads.query_retrying(bills.settle, bill, ending, self.price)

    def _checked(self, vectors: list[bytes]) -> "Array":
        from memory import meaning

        try:
            units = meaning.unit_vectors(vectors)
        except ValueError as error:
            raise ProviderError("unreadable") from error
        if self.space and units.shape[1] != self.space.dimensions:
            raise ProviderError(OTHER_DIMENSIONS)
        return units

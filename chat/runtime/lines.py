"""Lines in which heavy requests wait for their turn. One that waits holds no thread, and its body stays on disk."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import ExitStack, asynccontextmanager

from chat import errors


class Line:
    """It lives on the event loop."""

    def __init__(self, places: int, places_each: int, most_waiting: int) -> None:
        self._places = asyncio.Semaphore(places)
        self._places_each = places_each
        self._most = places + most_waiting
        self._present: Counter[Hashable] = Counter()
        self._own_places: dict[Hashable, asyncio.Semaphore] = {}

    @asynccontextmanager
    async def turn(self, whose: Hashable = None) -> AsyncIterator[Callable[[], None]]:
        """Wait, and yield the function that ends the turn early. Raises Unavailable if the line is full.

        Only a few of anyone's requests stand in the common line, so one sender's sixty do not hold up the rest.
        """
        if self._present.total() >= self._most:
            raise errors.busy()
        with ExitStack() as leaving:
            self._present[whose] += 1
            leaving.callback(self._forget, whose)
            for places in (self._own_places.setdefault(whose, asyncio.Semaphore(self._places_each)), self._places):
                await places.acquire()
                leaving.callback(places.release)
            yield leaving.close

    def _forget(self, whose: Hashable) -> None:
        self._present[whose] -= 1
        if not self._present[whose]:
            del self._present[whose], self._own_places[whose]


# allauth counts an attempt as failed until its password is checked, so many right ones at once would be throttled too.
PASSWORDS = Line(places=2, places_each=2, most_waiting=1000)
FILES = Line(places=3, places_each=2, most_waiting=500)

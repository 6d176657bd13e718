"""Ends a model's text at a client's stop sequence. Not every provider takes them, or all of them."""

import time

from chat.providers.sink import Sink
from memory.parts import Kind
from memory.values import Json

LINGER_SECONDS = 0.5  # after a stop, in case the provider's own counts are about to come


class StoppingSink:
    """Passes on what comes before the first stop sequence, and nothing after it."""

    def __init__(self, sink: Sink, stops: tuple[str, ...]) -> None:
        self._sink = sink
        self._stops = stops
        self._held = ""  # which may be the start of one
        self._stopped_at: float | None = None

    @property
    def has_stopped(self) -> bool:
        return self._stopped_at is not None

    @property
    def has_waited_enough(self) -> bool:
        return self._stopped_at is not None and time.monotonic() > self._stopped_at + LINGER_SECONDS

    def write(self, kind: Kind, delta: str) -> None:
        if self.has_stopped:
            return
        if kind is not Kind.TEXT:
            self.flush()
            self._sink.write(kind, delta)
            return
        text = self._held + delta
        found = [place for stop in self._stops if (place := text.find(stop)) >= 0]
        self._stopped_at = time.monotonic() if found else None
        end = min(found) if found else max(0, len(text) + 1 - max(map(len, self._stops)))
        self._held = "" if found else text[end:]
        self._sink.write(kind, text[:end])

    def end_block(self, kind: Kind, opaque: Json | None = None) -> None:
        if not self.has_stopped:
            self.flush()
            self._sink.end_block(kind, opaque)

    def call(self, call_id: str, name: str, arguments: str, opaque: Json | None = None) -> None:
        if not self.has_stopped:
            self.flush()
            self._sink.call(call_id, name, arguments, opaque)

    def begin_search(self, search_id: str, name: str, arguments: Json) -> None:
        if not self.has_stopped:
            self.flush()
            self._sink.begin_search(search_id, name, arguments)

    def end_search(self, search_id: str, sources: list[Json], failure: str = "") -> None:
        self._sink.end_search(search_id, sources, failure)

    def cite(self, url: str, title: str) -> None:
        if not self.has_stopped:
            self._sink.cite(url, title)

    def step_is_blank(self) -> bool:
        return self._sink.step_is_blank()

    def wait_for(self, cause: str) -> None:
        self._sink.wait_for(cause)

    def flush(self) -> None:
        self._sink.write(Kind.TEXT, self._held)
        self._held = ""

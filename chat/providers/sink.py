"""Where an adapter puts what a model writes."""

from typing import Protocol

from memory.parts import Kind
from memory.values import Json


class Sink(Protocol):
    """`opaque` is whatever the provider needs back with it."""

    def write(self, kind: Kind, delta: str) -> None:
        """Add to the open block of text or reasoning."""

    def end_block(self, kind: Kind, opaque: Json | None = None) -> None:
        """Close that block."""

    def call(self, call_id: str, name: str, arguments: str, opaque: Json | None = None) -> None:
        """Add a whole tool call."""

    def begin_search(self, search_id: str, name: str, arguments: Json) -> None:
        """Show that the provider is using the web itself."""

    def end_search(self, search_id: str, sources: list[Json], failure: str = "") -> None:
        """Show what came of that."""

    def cite(self, url: str, title: str) -> None:
        """List a page that the text just closed has cited."""

    def step_is_blank(self) -> bool:
        """Say whether this call has written nothing yet."""

    def wait_for(self, cause: str) -> None:
        """Say why the call is held up before it has written anything. An empty cause ends that."""

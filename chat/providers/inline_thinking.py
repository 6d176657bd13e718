"""Takes apart an answer that opens with <think>…</think>, as Qwen and others write it where no server does that."""

from chat.providers.base import Sink
from memory.parts import Kind

OPENINGS = {f"<{tag}>": f"</{tag}>" for tag in ("think", "thinking", "thought")}


class InlineThinking:
    """A tag may be split across chunks, so what could be the start of one is held back."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._held = ""
        self._closing = ""  # the tag that is waited for, while it is thinking
        self._has_thought = False
        self._is_answering = False

    def write(self, delta: str) -> None:
        if self._is_answering:
            self._sink.write(Kind.TEXT, delta)
            return
        self._held += delta
        if not self._closing and not self._has_thought and self._may_yet_open():
            return
        if self._closing:
            self._think()
        if not self._closing:
            self._begin_answer()

    def close(self) -> None:
        self._sink.write(Kind.REASONING if self._closing else Kind.TEXT, self._held)
        self._held = ""

    def _may_yet_open(self) -> bool:
        """Take an opening tag if it is there, and say whether more is needed to tell."""
        start = self._held.lstrip()
        for opening, closing in OPENINGS.items():
            if start.startswith(opening):
                self._held = start.removeprefix(opening)
                self._closing = closing
                return False
        return any(opening.startswith(start) for opening in OPENINGS)

    def _think(self) -> None:
        thought, closed, answer = self._held.partition(self._closing)
        # Blank lines wait too, so that a model which was told not to think leaves no empty part.
        certain = (thought if closed else _without_start_of(self._closing, thought)).rstrip()
        self._sink.write(Kind.REASONING, certain if self._has_thought else certain.lstrip())
        self._has_thought = self._has_thought or bool(certain or closed)
        self._held = answer if closed else thought[len(certain) :]
        if closed:
            self._sink.end_block(Kind.REASONING)
            self._closing = ""

    def _begin_answer(self) -> None:
        answer = self._held.lstrip() if self._has_thought else self._held
        self._held = ""
        self._is_answering = bool(answer)
        self._sink.write(Kind.TEXT, answer)


def _without_start_of(tag: str, text: str) -> str:
    before, bracket, after = text.rpartition("<")
    return before if bracket and tag.startswith(bracket + after) else text

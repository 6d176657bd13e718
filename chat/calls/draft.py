"""The parts that a model is writing. Their changes go out in numbered batches, for viewers to put together again."""

import asyncio
import hashlib
import json
import secrets
from collections.abc import Callable, Iterable

from chat.runtime.topics import Change, ReplyGrew
from memory import parts, tool_calls, web
from memory.parts import Kind, Part
from memory.values import Json, canonical, clean, is_valid_id

TOOL_NAME_CHARACTERS = 100


class Draft:
    """The Sink that adapters write to. It lives on the event loop."""

    def __init__(
        self,
        so_far: Iterable[Part] = (),
        revision: int = 0,
        publish: Callable[[ReplyGrew], None] = lambda event: None,
        batch_seconds: Callable[[], float] = lambda: 1,
    ) -> None:
        self.parts = list(so_far)
        self.revision = revision
        self.on_next_output: Callable[[], None] | None = None

        self._publish = publish
        self._batch_seconds = batch_seconds
        self._batch_timer: asyncio.TimerHandle | None = None
        self._unpublished: list[Change] = []

        self._open_kind: Kind | None = None  # of the last part, while it is being written
        self._deltas: list[str] = []  # of that part, not yet joined to its text

        # Of the current step.
        self._origin = ""
        self._fingerprint = ""
        self._tool_names: dict[str, str] = {}

    def begin_step(self, origin: str, fingerprint: str, tool_names: dict[str, str]) -> None:
        """Begin a model call. `fingerprint` is its request's, and `tool_names` maps the model's names to Rawi's."""
        self._origin = origin
        self._fingerprint = fingerprint
        self._tool_names = tool_names
        if not self._ends_in_step_start():  # a second try goes on in the same step
            self.add(parts.step_start())

    def write(self, kind: Kind, delta: str) -> None:
        if not delta:
            return
        if not isinstance(delta, str):
            raise TypeError("a provider's delta is not text")
        self._note_output()
        if kind is self._open_kind:
            self._deltas.append(delta)
            self._flush_later()
            return
        self._close_open_part()
        self._open_kind = kind
        self.add({"type": kind.value, "text": "", "state": parts.STREAMING})
        self._deltas.append(delta)
        self.flush()  # the first words wait for no batch

    def end_block(self, kind: Kind, opaque: Json | None = None) -> None:
        if kind is self._open_kind:
            self._close_open_part(opaque)
        elif kind is Kind.REASONING and opaque:  # a signature with no text
            self._close_open_part()
            self.add(self._replayable({"type": kind.value, "text": "", "state": parts.DONE}, opaque))

    def call(self, call_id: str, name: str, arguments: str, opaque: Json | None = None) -> None:
        self._note_output()
        self._close_open_part()
        is_taken = any(part.get("toolCallId") == call_id for part in self.parts)
        if is_taken or not is_valid_id(call_id):
            call_id = f"call_{secrets.token_hex(8)}"
        name = self._tool_names.get(name) or clean(name)[:TOOL_NAME_CHARACTERS] or "unnamed"
        parsed = _json_object(arguments)
        call = tool_calls.new(name, call_id, parsed or {})
        if parsed is None:
            call = tool_calls.fail(call, "The arguments were not a valid JSON object.")
        self.add(self._replayable(call, opaque))

    def begin_search(self, search_id: str, name: str, arguments: Json) -> None:
        self._note_output()
        self._close_open_part()
        self.add(tool_calls.by_the_provider(tool_calls.new(name, _call_id_of(search_id), canonical(arguments))))

    def end_search(self, search_id: str, sources: list[Json], failure: str = "") -> None:
        for index, part in enumerate(self.parts):
            if part.get("toolCallId") == _call_id_of(search_id) and part["state"] == tool_calls.State.REQUESTED:
                ended = tool_calls.fail(part, failure) if failure else tool_calls.succeed(part, {"sources": sources})
                self.replace(index, ended)

    def cite(self, url: str, title: str) -> None:
        if web.is_address(url) and not any(part.get("url") == url for part in self.parts):
            self._close_open_part()
            self.add(web.as_part(url, title))

    def step_is_blank(self) -> bool:
        return not self.parts or self._ends_in_step_start()

    def is_waiting(self) -> bool:
        return self._ends_in_step_start() and "waiting" in self.parts[-1]

    def wait_to_begin(self, cause: str) -> None:
        """Say why the next call cannot be made yet."""
        if not self._ends_in_step_start():
            self.add(parts.step_start())
        self.wait_for(cause)

    def wait_for(self, cause: str) -> None:
        if self._ends_in_step_start() and self.parts[-1].get("waiting", "") != cause:
            start = parts.step_start()
            self.replace(len(self.parts) - 1, start | {"waiting": cause} if cause else start)

    def add(self, part: Part) -> None:
        self.wait_for("")
        self.parts.append(part)
        self.replace(len(self.parts) - 1, part)

    def replace(self, index: int, part: Part) -> None:
        self.parts[index] = part
        self._unpublished.append([index, part])
        self._flush_later()

    def close_all(self, reason: str = tool_calls.NOT_RUN) -> None:
        """End the text that is being written, and fail each open tool call with this reason."""
        self._close_open_part()
        for index, closed in enumerate(tool_calls.close_all(self.parts, reason)):
            if closed is not self.parts[index]:
                self.replace(index, closed)

    def snapshot(self) -> list[Part]:
        """Publish what is waiting, and return the parts as of `revision`, so that later events apply to them."""
        self.flush()
        return list(self.parts)

    def flush(self) -> None:
        self._join_deltas()
        if self._batch_timer:
            self._batch_timer.cancel()
            self._batch_timer = None
        if self._unpublished:
            self.revision += 1
            event: ReplyGrew = {"revision": self.revision, "changes": self._unpublished}
            self._unpublished = []
            self._publish(event)

    def _ends_in_step_start(self) -> bool:
        return bool(self.parts) and parts.kind_of(self.parts[-1]) is Kind.STEP_START

    def _flush_later(self) -> None:
        if self._batch_timer is None:
            self._batch_timer = asyncio.get_running_loop().call_later(self._batch_seconds(), self.flush)

    def _note_output(self) -> None:
        if self.on_next_output:
            self.on_next_output()
            self.on_next_output = None

    def _join_deltas(self, more_may_follow: bool = True) -> None:
        if not self._deltas:
            return
        text = "".join(self._deltas)
        self._deltas = []
        ends_in_half_an_emoji = "\ud800" <= text[-1] <= "\udbff"
        if ends_in_half_an_emoji and more_may_follow:
            self._deltas = [text[-1]]
            text = text[:-1]
        if text := clean(text):
            part = self.parts[-1]
            self._unpublished.append([len(self.parts) - 1, len(part["text"]), text])
            self.parts[-1] = part | {"text": part["text"] + text}

    def _close_open_part(self, opaque: Json | None = None) -> None:
        if self._open_kind is None:
            return
        self._join_deltas(more_may_follow=False)
        self._open_kind = None
        done = self.parts[-1] | {"state": parts.DONE}
        self.replace(len(self.parts) - 1, self._replayable(done, opaque))

    def _replayable(self, part: Part, opaque: Json | None) -> Part:
        if not opaque:
            return part
        replay: parts.Replay = {"origin": self._origin, "prefix": self._fingerprint, "data": canonical(opaque)}
        return parts.with_replay_data(part, replay)


def _call_id_of(search_id: str) -> str:
    return f"search_{hashlib.blake2b(ascii(search_id).encode(), digest_size=8).hexdigest()}"


def _json_object(arguments: str) -> Json | None:
    try:
        parsed = canonical(json.loads(arguments.strip() or "{}"))
    except (ValueError, RecursionError):
        return None
    return parsed if isinstance(parsed, dict) else None

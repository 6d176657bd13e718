"""The reply being written. Its changes go out in numbered batches, which a Replica puts together again."""

import asyncio
import json
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from memory import parts as p
from memory.models import Status
from memory.parts import Json, Part


@dataclass(frozen=True)
class ReplyState:
    parts: list[Part]
    status: str = Status.STREAMING
    metadata: Json = field(default_factory=dict)
    revision: int = 0


class Draft:
    """A Sink for the adapters. A change is `[index, part]`, or `[index, offset, text]` for text added to a part."""

    def __init__(
        self,
        state: ReplyState,
        publish: Callable[[Json], None] = lambda event: None,
        interval: Callable[[], float] = lambda: 1,
    ) -> None:
        self.parts, self.metadata, self.revision = list(state.parts), state.metadata, state.revision
        self.wrote: Callable[[], None] | None = None  # called at the next piece of output
        self._publish, self._interval = publish, interval
        self._changes: list[list[Any]] = []
        self._open_kind = ""
        self._pending: list[str] = []
        self._timer: asyncio.TimerHandle | None = None
        self._origin = self._prefix = ""
        self._tool_names: dict[str, str] = {}

    def begin_step(self, origin: str, prefix: str, tool_names: dict[str, str]) -> None:
        """`prefix` is the fingerprint of the request, and `tool_names` maps the model's names to ours."""
        self._origin, self._prefix, self._tool_names = origin, prefix, tool_names
        if not self.parts or self.parts[-1]["type"] != "step-start":
            self._append({"type": "step-start"})

    def write(self, kind: str, delta: str) -> None:
        if not delta:
            return
        if not isinstance(delta, str):
            raise TypeError("a provider's delta is not text")
        self._note_output()
        if kind == self._open_kind:
            self._pending.append(delta)
            self._flush_later()
            return
        self._close()
        self._open_kind = kind
        self._append({"type": kind, "text": "", "state": "streaming"})
        self._pending.append(delta)
        self.flush()

    def end_block(self, kind: str, opaque: Json | None = None) -> None:
        if kind == self._open_kind:
            self._close(opaque)
        elif kind == "reasoning" and opaque:
            self._close()
            self._append(self._replayable({"type": kind, "text": "", "state": "done"}, opaque))

    def call(self, call_id: str, name: str, arguments: str, opaque: Json | None = None) -> None:
        self._note_output()
        self._close()
        if not p.is_valid_id(call_id) or any(part.get("toolCallId") == call_id for part in self.parts):
            call_id = f"call_{secrets.token_hex(8)}"
        name = self._tool_names.get(name, p.clean(name)[:100] or "unnamed")
        part = {"type": f"tool-{name}", "toolCallId": call_id, "state": "input-available", "providerExecuted": True}
        try:
            if not isinstance(parsed := p.canonical(json.loads(arguments.strip() or "{}")), dict):
                raise ValueError
            part["input"] = parsed
        except (ValueError, RecursionError):
            part = p.with_error(part | {"input": {}}, "The arguments were not a valid JSON object.")
        self._append(self._replayable(part, opaque))

    def step_is_blank(self) -> bool:
        return not self.parts or self.parts[-1]["type"] == "step-start"

    def replace(self, index: int, part: Part) -> None:
        self.parts[index] = part
        self._changes.append([index, part])
        self._flush_later()

    def close_all(self, *reason: str) -> None:
        self._close()
        for index, part in enumerate(p.closed(self.parts, *reason)):
            if part is not self.parts[index]:
                self.replace(index, part)

    def state(self) -> ReplyState:
        """As of the last event, so that later events apply to it."""
        self.flush()
        return ReplyState(list(self.parts), Status.STREAMING, self.metadata, self.revision)

    def flush(self) -> None:
        self._take_pending()
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if self._changes:
            changes, self._changes, self.revision = self._changes, [], self.revision + 1
            self._publish({"revision": self.revision, "changes": changes})

    def _flush_later(self) -> None:
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(self._interval(), self.flush)

    def _note_output(self) -> None:
        if self.wrote:
            self.wrote()
            self.wrote = None

    def _append(self, part: Part) -> None:
        self.parts.append(part)
        self.replace(len(self.parts) - 1, part)

    def _take_pending(self, last: bool = False) -> None:
        if not self._pending:
            return
        text, self._pending = "".join(self._pending), []
        if not last and "\ud800" <= text[-1] <= "\udbff":  # half of an emoji, whose other half may follow
            text, self._pending = text[:-1], [text[-1]]
        if text := p.clean(text):
            part = self.parts[-1]
            self._changes.append([len(self.parts) - 1, len(part["text"]), text])
            self.parts[-1] = part | {"text": part["text"] + text}

    def _close(self, opaque: Json | None = None) -> None:
        if self._open_kind:
            self._take_pending(last=True)
            self._open_kind = ""
            self.replace(len(self.parts) - 1, self._replayable(self.parts[-1] | {"state": "done"}, opaque))

    def _replayable(self, part: Part, opaque: Json | None) -> Part:
        if not opaque:
            return part
        return p.with_replay_data(part, {"origin": self._origin, "prefix": self._prefix, "data": p.canonical(opaque)})


class Replica:
    """A viewer's copy, which survives events that are lost, repeated or out of order."""

    def __init__(self, state: ReplyState) -> None:
        self.state = state
        self._early: dict[int, list[list[Any]]] = {}

    @property
    def has_gap(self) -> bool:
        return bool(self._early)

    def receive(self, event: Json) -> None:
        if event["revision"] <= self.state.revision or self.state.status != Status.STREAMING:
            return
        if "status" in event:
            self.state, self._early = ReplyState(**event), {}
        else:
            self._early[event["revision"]] = event["changes"]
            self._apply()

    def reread(self, stored: ReplyState) -> None:
        if stored.revision >= self.state.revision or stored.status != Status.STREAMING:
            self.state = stored
            self._early = {n: changes for n, changes in self._early.items() if n > stored.revision}
            if stored.status == Status.STREAMING:
                self._apply()

    def _apply(self) -> None:
        parts, revision = list(self.state.parts), self.state.revision
        while changes := self._early.pop(revision + 1, None):
            revision += 1
            for index, *change in changes:
                if len(change) == 2:
                    parts[index] = parts[index] | {"text": parts[index]["text"][: change[0]] + change[1]}
                else:
                    parts[index : index + 1] = change
        self.state = ReplyState(parts, Status.STREAMING, self.state.metadata, revision)

"""A viewer's copy of a reply, which survives events that are lost, repeated or out of order."""

from dataclasses import replace

from chat.replies.rows import ReplyState
from chat.runtime.topics import Change, ReplyEnded, ReplyGrew
from memory.parts import Part


class Replica:
    def __init__(self, state: ReplyState) -> None:
        self.state = state
        self._early: dict[int, list[Change]] = {}  # by revision: events that came before one that is missing

    @property
    def has_gap(self) -> bool:
        return bool(self._early)

    def receive(self, event: ReplyGrew | ReplyEnded) -> None:
        if event["revision"] <= self.state.revision or not self.state.is_streaming:
            return
        if "status" in event:
            self.state = ReplyState(event["parts"], event["status"], event["metadata"], event["revision"])
            self._early = {}
        else:
            self._early[event["revision"]] = event["changes"]
            self._apply_what_follows()

    def reread(self, stored: ReplyState) -> None:
        """Take the row's state, unless events have already brought this copy further."""
        if stored.is_streaming and stored.revision < self.state.revision:
            return
        self.state = stored
        self._early = {revision: changes for revision, changes in self._early.items() if revision > stored.revision}
        if stored.is_streaming:
            self._apply_what_follows()

    def _apply_what_follows(self) -> None:
        parts = list(self.state.parts)
        revision = self.state.revision
        while changes := self._early.pop(revision + 1, None):
            revision += 1
            for change in changes:
                _apply(change, parts)
        self.state = replace(self.state, parts=parts, revision=revision)


def _apply(change: Change, parts: list[Part]) -> None:
    match change:
        case [index, offset, text]:
            parts[index] = parts[index] | {"text": parts[index]["text"][:offset] + text}
        case [index, part] if index >= len(parts):
            parts.append(part)
        case [index, part]:
            parts[index] = part

"""Tells a viewer's changing copy of a reply as UI message chunks, in the set that `ai` 5 to 7 all read."""

from collections.abc import Iterator

from chat.calls.draft import ReplyState
from memory.models import Status
from memory.parts import Json, Part, is_tool, is_visible, tool_name

_FINISH_REASONS: dict[str, str] = {Status.COMPLETE: "stop", Status.AWAITING_APPROVAL: "tool-calls"}


class ChunkWriter:
    def __init__(self, known: list[Part] | None = None) -> None:
        """`known` is what the client already holds, when a reply goes on after an approval."""
        self._told: dict[int, Part] = dict(enumerate(known or []))
        self._in_step = False

    def changes(self, parts: list[Part]) -> Iterator[Json]:
        for index, part in enumerate(parts):
            before = self._told.get(index)
            if part is before or not is_visible(part):
                continue
            self._told[index] = part
            if is_tool(part):
                yield from _tool_chunks(before, part)
            elif "text" in part:
                yield from _text_chunks(str(index), before, part)
            elif part["type"] == "step-start" and before is None:
                yield from self._end_step()
                self._in_step = True
                yield {"type": "start-step"}

    def ending(self, state: ReplyState, metadata: Json) -> Iterator[Json]:
        yield from self._end_step()
        if state.status in (Status.FAILED, Status.INTERRUPTED):
            # A stream that merely ends counts as a success.
            yield {"type": "message-metadata", "messageMetadata": metadata}
            yield {"type": "error", "errorText": metadata.get("notice", state.status)}
            return
        reason = _FINISH_REASONS.get(state.status, "other")
        if early := state.metadata.get("reason"):
            reason = "content-filter" if early == "content-filter" else "length"
        yield {"type": "finish", "finishReason": reason, "messageMetadata": metadata}

    def _end_step(self) -> Iterator[Json]:
        if self._in_step:
            self._in_step = False
            yield {"type": "finish-step"}


def _text_chunks(part_id: str, before: Part | None, part: Part) -> Iterator[Json]:
    kind = part["type"]
    if before is None:
        yield {"type": f"{kind}-start", "id": part_id}
    elif before.get("state") != "streaming":
        return
    if delta := part["text"][len(before["text"]) if before else 0 :]:
        yield {"type": f"{kind}-delta", "id": part_id, "delta": delta}
    if part.get("state") != "streaming":
        yield {"type": f"{kind}-end", "id": part_id}


def _tool_chunks(before: Part | None, part: Part) -> Iterator[Json]:
    call, state = {"toolCallId": part["toolCallId"]}, part["state"]
    ours = call | {"providerExecuted": True}  # or the client would try to run the tool itself
    if before is None:
        yield {"type": "tool-input-available", **ours, "toolName": tool_name(part), "input": part["input"]}
    elif before["state"] == state:
        return
    if state == "approval-requested" or (state == "output-denied" and not (before and "approval" in before)):
        yield {"type": "tool-approval-request", **call, "approvalId": part["approval"]["id"]}
    if state == "output-available":
        yield {"type": "tool-output-available", **ours, "output": part["output"]}
    elif state == "output-error":
        yield {"type": "tool-output-error", **ours, "errorText": part["errorText"]}
    elif state == "output-denied":
        yield {"type": "tool-output-denied", **call}

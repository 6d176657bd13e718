"""Tells a viewer's changing copy of a reply as UI message chunks. docs/api.md says which `ai` reads them."""

from collections.abc import Iterator

from chat import wording
from chat.replies.rows import ReplyState
from memory import parts, tool_calls
from memory.models import Status
from memory.parts import Kind, Part
from memory.tool_calls import State
from memory.values import Json


class ChunkWriter:
    def __init__(self, already_shown: list[Part] | None = None) -> None:
        self._told: dict[int, Part] = dict(enumerate(already_shown or []))
        self._in_step = False

    def changes(self, current: list[Part]) -> Iterator[Json]:
        """Yield the chunks that bring the client from what it was last told to `current`."""
        for index, part in enumerate(current):
            before = self._told.get(index)
            if part is before or not parts.is_visible(part):
                continue
            self._told[index] = part
            match parts.kind_of(part):
                case Kind.TEXT | Kind.REASONING:
                    yield from _text_chunks(str(index), before, part)
                case Kind.TOOL:
                    yield from _tool_chunks(before, part)
                case Kind.SOURCE:
                    yield {name: value for name, value in part.items() if name != "url"}  # which the SDK would refuse
                case Kind.WEB_SOURCE:
                    yield dict(part)
                case Kind.STEP_START if before is None:
                    yield from self._end_step()
                    self._in_step = True
                    yield {"type": "start-step"}

    def ending(self, state: ReplyState, metadata: Json) -> Iterator[Json]:
        yield from self._end_step()
        if state.status in (Status.FAILED, Status.INTERRUPTED):
            # The client takes a stream that merely ends for a success.
            yield {"type": "message-metadata", "messageMetadata": metadata}
            yield {"type": "error", "errorText": metadata.get("notice", state.status)}
        else:
            yield {"type": "finish", "finishReason": _finish_reason(state), "messageMetadata": metadata}

    def _end_step(self) -> Iterator[Json]:
        if self._in_step:
            self._in_step = False
            yield {"type": "finish-step"}


def _finish_reason(state: ReplyState) -> str:
    ended_early = state.metadata.get("reason")
    if ended_early in wording.FILTERED:
        return "content-filter"
    if ended_early:
        return "length"
    if state.status == Status.COMPLETE:
        return "stop"
    if state.status == Status.AWAITING_APPROVAL:
        return "tool-calls"
    return "other"


def _text_chunks(part_id: str, before: Part | None, part: Part) -> Iterator[Json]:
    kind = part["type"]
    if before is None:
        yield {"type": f"{kind}-start", "id": part_id}
    elif before.get("state") != parts.STREAMING:
        return
    told_characters = len(before["text"]) if before else 0
    if delta := part["text"][told_characters:]:
        yield {"type": f"{kind}-delta", "id": part_id, "delta": delta}
    if part.get("state") != parts.STREAMING:
        yield {"type": f"{kind}-end", "id": part_id}


def _tool_chunks(before: Part | None, call: Part) -> Iterator[Json]:
    state = tool_calls.state_of(call)
    identity = {"toolCallId": call["toolCallId"]}
    run_by_rawi = identity | {"providerExecuted": True}  # or the client would try to run the tool itself
    if before is None:
        name = tool_calls.name_of(call)
        yield {"type": "tool-input-available", **run_by_rawi, "toolName": name, "input": call["input"]}
    elif before["state"] == state:
        return
    # The client refuses a denial of what it was never asked.
    was_asked = before is not None and "approval" in before
    if state is State.AWAITING_APPROVAL or (state is State.DENIED and not was_asked):
        yield {"type": "tool-approval-request", **identity, "approvalId": call["approval"]["id"]}
    if state is State.SUCCEEDED:
        yield {"type": "tool-output-available", **run_by_rawi, "output": call["output"]}
    elif state is State.FAILED:
        yield {"type": "tool-output-error", **run_by_rawi, "errorText": call["errorText"]}
    elif state is State.DENIED:
        yield {"type": "tool-output-denied", **identity}

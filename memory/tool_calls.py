"""The states of a tool call, and every move between them. A call is a part of its reply."""

from enum import StrEnum
from typing import Any

from memory import clients, parts
from memory.parts import Approval, Kind, Part
from memory.values import Json, clean

# Why a call has no result. The model reads these, and so does the user.
NOT_RUN = "The call was cancelled before it ran."
NOT_RUN_AT_A_LIMIT = "The call was not run, because the reply had reached a limit."
NEEDS_APPROVAL = "The call was not run. It needs the user's approval, which cannot be given through this API."
OUTCOME_UNKNOWN = "It may have had its effect."
CANCELLED = f"The call was cancelled before it gave a result. {OUTCOME_UNKNOWN}"
LEFT_RUNNING = f"The reply ended while this call was running, and the tool could not be interrupted. {OUTCOME_UNKNOWN}"


class State(StrEnum):
    """The values are the AI SDK's."""

    REQUESTED = "input-available"
    AWAITING_APPROVAL = "approval-requested"
    DECIDED = "approval-responded"
    SUCCEEDED = "output-available"
    FAILED = "output-error"
    DENIED = "output-denied"


MOVES: dict[State, set[State]] = {
    State.REQUESTED: {State.AWAITING_APPROVAL, State.SUCCEEDED, State.FAILED},
    State.AWAITING_APPROVAL: {State.DECIDED, State.DENIED},
    State.DECIDED: {State.SUCCEEDED, State.FAILED, State.DENIED},
    State.SUCCEEDED: set(),
    State.FAILED: set(),
    State.DENIED: set(),
}


def name_of(call: Part) -> str:
    return call["type"].removeprefix(parts.TOOL_TYPE_PREFIX)


def state_of(part: Part) -> State | None:
    """Return a call's state, or None for any other part."""
    return State(part["state"]) if parts.is_tool(part) else None


def approval_id(part: Part) -> str | None:
    return part["approval"]["id"] if "approval" in part else None


def lacks_approval(call: Part) -> bool:
    """Say whether the user was asked about this call, and has not said yes."""
    return "approval" in call and not call["approval"].get("approved")


def waits_for_its_client(part: Part) -> bool:
    return clients.is_call(part) and part["state"] == State.REQUESTED


def is_the_providers(part: Part) -> bool:
    """Say whether this only shows people a search that the provider runs. No model is sent it."""
    return "toolMetadata" in part and part["toolMetadata"].get("byProvider") is True


def needs_an_answer(part: Part) -> bool:
    """Say whether this is a call after which its model waits for a result."""
    return parts.is_tool(part) and not is_the_providers(part)


def may_have_run(part: Part) -> bool:
    state = state_of(part)
    return state is State.SUCCEEDED or (
        state is State.FAILED and part["errorText"] not in (NOT_RUN, NOT_RUN_AT_A_LIMIT, NEEDS_APPROVAL)
    )


def settled_steps(reply: list[Part]) -> list[Part]:
    """Return a reply up to the end of its last step in which a call ran or was denied."""
    calls = {index: part for index, part in enumerate(reply) if needs_an_answer(part)}
    settled = [index for index, call in calls.items() if may_have_run(call) or state_of(call) is State.DENIED]
    if not settled:
        return []
    later_steps = (index for index in range(settled[-1], len(reply)) if parts.kind_of(reply[index]) is Kind.STEP_START)
    return reply[: next(later_steps, len(reply))]


def new(name: str, call_id: str, arguments: Json) -> Part:
    return {
        "type": f"{parts.TOOL_TYPE_PREFIX}{name}",
        "toolCallId": call_id,
        "state": State.REQUESTED.value,
        "input": arguments,
        "providerExecuted": True,  # or the AI SDK's client would try to run the tool itself
    }


def by_the_provider(call: Part) -> Part:
    return call | {"toolMetadata": {"byProvider": True}}


def ask_approval(call: Part, approval_id: str) -> Part:
    return _move(call, State.AWAITING_APPROVAL) | {"approval": {"id": approval_id}}


def decide(call: Part, decision: Approval) -> Part:
    return _move(call, State.DECIDED) | {"approval": decision}


def succeed(call: Part, output: Any) -> Part:
    return _move(call, State.SUCCEEDED) | {"output": output}


def answered_by_its_client(call: Part, result: str) -> Part:
    """Set a result whatever the call's state, since a client may answer late, or otherwise than before."""
    answered = call | {"state": State.SUCCEEDED.value, "output": result}
    answered.pop("errorText", None)
    return answered


def fail(call: Part, reason: str) -> Part:
    return _move(call, State.FAILED) | {"errorText": clean(reason)}


def deny(call: Part) -> Part:
    return _move(call, State.DENIED) | {"approval": call["approval"] | {"approved": False}}


def close_all(content: list[Part], reason: str = CANCELLED) -> list[Part]:
    """End every part that is still open, since providers refuse a call that has no result."""
    return [_closed(part, reason) for part in content]


def _closed(part: Part, reason: str) -> Part:
    if parts.is_prose(part) and part.get("state") == parts.STREAMING:
        return part | {"state": parts.DONE}
    state = state_of(part)
    if state is None or not MOVES[state]:
        return part
    if lacks_approval(part):
        return deny(part)
    return fail(part, reason)


def _move(call: Part, state: State) -> Part:
    if state not in MOVES[State(call["state"])]:
        raise ValueError(f"a tool call cannot go from {call['state']} to {state}")
    return call | {"state": state.value}

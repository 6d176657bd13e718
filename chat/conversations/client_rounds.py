"""A reply that spans several of an OpenAI client's requests, since it calls that client's tools."""

from chat.conversations.recognising import Place
from chat.conversations.resent import ClientRequest
from chat.errors import BadParameter
from chat.replies import rows
from chat.screening import turns
from memory import clients, parts, tool_calls
from memory.models import Message, Status
from memory.parts import Part

_WORTH_REPEATING = (Status.COMPLETE, Status.AWAITING_APPROVAL)


def has_answered(reply: Message, request: ClientRequest) -> bool:
    """Say whether this reply's last round was the answer to this very request."""
    asking = reply.metadata.get("client")
    is_whole = reply.status in _WORTH_REPEATING and reply.metadata.get("reason") != "budget"
    if asking is None or reply.hidden or not is_whole:
        return False
    if asking | request.asking != asking:  # it asked for something else
        return False
    return _results_in(reply.parts[: asking["first_part"]]) == request.turns[-1].results


def _results_in(content: list[Part]) -> dict[str, str]:
    return {call["toolCallId"]: call["output"] for call in filter(clients.is_call, content) if "output" in call}


def awaits(reply: Message, request: ClientRequest) -> bool:
    open_calls = {call["toolCallId"] for call in reply.parts if tool_calls.waits_for_its_client(call)}
    last_call = request.turns[-1].calls[-1]["toolCallId"]
    if reply.status != Status.AWAITING_APPROVAL or reply.hidden or last_call not in open_calls:
        return False
    if missing := open_calls - request.turns[-1].results.keys():
        raise BadParameter("messages", f"the tool call {min(missing)} has no result.")
    return True


def take_late_results(reply: Message, request: ClientRequest) -> None:
    """Store results that come together with the next question, so that their calls do not end as cancelled."""
    results = request.turns[-2].results if len(request.turns) > 1 else {}
    if not results.keys() <= _results_in(reply.parts).keys():
        rows.record_decisions(reply, with_results(reply.parts, results), goes_on=False)
        turns.screen_again(reply)


def start_of_reply(place: Place, request: ClientRequest) -> tuple[list[Part], int]:
    """Return the parts that the new reply begins with, and how many of them the client has had."""
    turn = request.turns[-1]
    # If it was too long, the client may have dropped some of its results to make room.
    was_too_long = place.reply is not None and place.reply.metadata.get("reason") == "too-long" and turn.has_question
    stored = [] if place.reply is None or place.reply.hidden or was_too_long else place.reply.parts
    answered = [index for index, part in enumerate(stored) if part.get("toolCallId") in turn.results]
    had = with_results(stored[: _end_of_step(stored, answered[-1])], turn.results) if answered else turn.reply
    had = tool_calls.close_all(had, tool_calls.NOT_RUN)
    # What the agent's own tools did before a failure is not done again.
    kept = rows.kept_for_a_retry(place.reply) if place.reply else []
    can_be_kept = kept[: len(had)] == had and not any(map(clients.is_call, kept[len(had) :]))
    return (kept if can_be_kept else had), len(had)


def _end_of_step(content: list[Part], index: int) -> int:
    later_steps = (at for at in range(index, len(content)) if parts.kind_of(content[at]) is parts.Kind.STEP_START)
    return next(later_steps, len(content))


def with_results(content: list[Part], results: dict[str, str]) -> list[Part]:
    return [
        tool_calls.answered_by_its_client(part, results[part["toolCallId"]])
        if clients.is_call(part) and part["toolCallId"] in results
        else part
        for part in content
    ]

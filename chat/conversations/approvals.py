"""Takes a user's decisions on the tool calls that wait for approval."""

from chat.agents import choosing
from chat.agents.choosing import Choice
from chat.conversations import admission, chats, placing
from chat.conversations.exchange import Decisions, ReplyToFollow
from chat.errors import NotFound
from chat.replies import rows, run
from memory import parts, tool_calls
from memory.models import Chat, Message, Status
from memory.parts import Approval, Kind, Part
from memory.scope import Scope
from memory.tool_calls import State


def decide(scope: Scope, chat: Chat, request: Decisions) -> ReplyToFollow:
    """Record the decisions, and go on once every call has one. Repeating a decision changes nothing.

    Callers hold `writing` for the user.
    """
    reply = _reply_that_asked(chat, request)
    if reply.status == Status.AWAITING_APPROVAL:
        decided = [_with_decision(part, request.approvals) for part in reply.parts]
        goes_on = not any(map(_awaits_approval, decided))
        if goes_on:
            if not choosing.stands(scope.user, scope.agent, Choice(*reply.metadata.get("choice", ()))):
                choosing.check(scope.user, scope.agent, Choice.of(chat))
                reply.metadata["choice"] = list(Choice.of(chat))
            admission.admit_message(scope.user, scope.agent)
        rows.record_decisions(reply, decided, goes_on)
        if goes_on:
            run.start_on_commit(scope, reply)
        chats.announce_change(chat)
    return ReplyToFollow(scope, reply, _as_the_client_has_it(reply.parts, request.approvals))


def _reply_that_asked(chat: Chat, request: Decisions) -> Message:
    namesakes = placing.with_client_id(chat, request.message_id) if chat.pk else []
    if namesakes and not namesakes[0].hidden:
        asked = {tool_calls.approval_id(part) for part in namesakes[0].parts}
        if asked >= request.approvals.keys():
            return namesakes[0]
    raise NotFound("This chat has no such approval request.", "approval_not_found")


def _awaits_approval(part: Part) -> bool:
    return tool_calls.state_of(part) is State.AWAITING_APPROVAL


def _with_decision(part: Part, approvals: dict[str, Approval]) -> Part:
    if _awaits_approval(part) and (decision := approvals.get(part["approval"]["id"])):
        return tool_calls.decide(part, decision)
    return part


def _as_the_client_has_it(stored: list[Part], approvals: dict[str, Approval]) -> list[Part]:
    """Return the reply up to the end of the decided step, with those calls decided but not yet run.

    The stored reply may be further on, if this request is a repeat.
    """
    decided = [index for index, part in enumerate(stored) if tool_calls.approval_id(part) in approvals]
    held = []
    for index, part in enumerate(stored):
        if index > decided[-1] and parts.kind_of(part) is Kind.STEP_START:
            break
        held.append(part | {"state": State.DECIDED.value} if index in decided else part)
    return held

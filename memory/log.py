"""Writes to the log: the one history that a user's `user` agents in a project share.

A message is in the log while it has a `log_position`. Callers hold `storage.writing` for the user.
"""

import time

from django.db.models import F, Max, Q, QuerySet

from memory import branches, discarding
from memory.models import Agent, Chat, Message, Window
from memory.scope import Rules, Scope, rules_of


def append_turn(reply: Message) -> None:
    """Put a finished turn, whole, at the end of the log, unless the user started afresh while it was answered."""
    # All replies to the question move with it, so the turn stays together whichever of them is shown.
    question_and_replies = Q(pk=reply.parent_id) | Q(parent=reply.parent_id)
    rows = Message.objects.filter(question_and_replies, chat=reply.chat_id, depth__in=(reply.depth - 1, reply.depth))
    rows.filter(forgotten=False).update(log_position=next_position(reply.user_id))


def withdraw(question: Message) -> None:
    """Take a question out while it is answered again. It comes back with its new reply, even if it was forgotten."""
    Message.objects.filter(pk=question.pk).update(log_position=None, forgotten=False)


def still_outside(chat: Chat, before_depth: int) -> QuerySet[Message]:
    """Return the turns of an imported or moved chat that join the log when it goes on from this depth."""
    path = chat.messages.filter(shown=True, forgotten=False, depth__lt=before_depth)
    ends_outside = path.filter(depth__in=(0, before_depth - 1), log_position=None)
    match min(ends_outside.values_list("depth", flat=True), default=None):
        case None:
            return path.none()
        case 0:  # so the whole path joins, to keep its order
            return path
    return path.filter(log_position=None)


def append_what_is_outside(chat: Chat, before_depth: int) -> None:
    """Let a chat's turns join the log. The next request cuts and summarises those that do not fit."""
    joining = still_outside(chat, before_depth)
    if joining.exists():
        joining.update(log_position=F("depth") + next_position(chat.user_id))


def next_position(user_id: int) -> int:
    """Return the time in microseconds, or else the position after the last, if that is later."""
    logged = Message.objects.filter(user=user_id, log_position__isnull=False)
    last: int = logged.aggregate(last=Max("log_position"))["last"] or 0
    return max(time.time_ns() // 1000, last + 1)


def follow_agent_change(before: Agent, after: Agent) -> None:
    """Take an agent's chats out of what other chats remember, if its project or its mode has changed."""
    its_messages = Message.objects.filter(chat__agent=after)
    if before.project_id == after.project_id:
        _leave(its_messages, rules_of(before), rules_of(after))
    else:
        discarding.readers_in_other_chats(its_messages)
        Window.objects.filter(agent=after).delete()


def follow_chat_move(chat: Chat, destination: Scope) -> None:
    """Take a chat out of the log, or bring it in, as it moves from its agent to another."""
    _leave(chat.messages.all(), rules_of(chat.agent), rules_of(destination.agent))
    if not destination.rules.history_is_the_log:
        chat.messages.exclude(log_position=None).update(log_position=None)
    elif last := branches.last_shown(chat):
        append_what_is_outside(chat, last.depth + 1)


def forget_all(scope: Scope) -> None:
    """Empty the log, and all else that this agent could search, for good. No chat is deleted."""
    remembered = Message.objects.filter(chat__in=scope.shared_chats(), forgotten=False)
    Window.objects.filter(user=scope.user, agent__project=scope.agent.project_id).delete()
    discarding.readers_in_other_chats(remembered)
    remembered.update(forgotten=True, log_position=None)


def _leave(messages: QuerySet[Message], before: Rules, after: Rules) -> None:
    if before.crosses_chats and not after.crosses_chats:
        discarding.readers_in_other_chats(messages)
    elif before.history_is_the_log and not after.history_is_the_log:
        discarding.readers_in_the_log(messages)

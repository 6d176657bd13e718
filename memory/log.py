"""Writes to the log: the one history that a user's cross-chat agents in a project share.

A message is in the log while it has a `log_position`. Callers hold `storage.writing` for the user.
"""

import time

from django.db.models import Q

from memory import branches, summary
from memory.history import TURN
from memory.models import UNFINISHED, Agent, Chat, Message, Window
from memory.scope import Scope, rules_of


def append_turn(reply: Message) -> None:
    """Put a finished turn, whole, at the end of the log."""
    # All replies to the question move with it, so the turn stays together whichever of them is shown.
    question_and_replies = Q(pk=reply.parent_id) | Q(parent=reply.parent_id)
    rows = Message.objects.filter(question_and_replies, chat=reply.chat_id, depth__in=(reply.depth - 1, reply.depth))
    rows.update(log_position=_now_in_microseconds(), forgotten=False)


def withdraw(question: Message) -> None:
    """Take a question out while it is answered again. It comes back with its new reply."""
    Message.objects.filter(pk=question.pk).update(log_position=None)


def append_recent_turns(scope: Scope, last: Message) -> None:
    """Let an imported or moved chat's turns up to `last` join the log, about half a window of them."""
    turns_in_a_window = scope.agent.memory_window // TURN
    count = max(1, turns_in_a_window // 2) * TURN
    rows = Message.objects.filter(
        chat=last.chat_id,
        shown=True,
        forgotten=False,
        log_position=None,
        depth__range=(last.depth + 1 - count, last.depth),
    )
    position = _now_in_microseconds() - count - 1  # so that all of them come before any later turn
    for pk, role in rows.exclude(status__in=UNFINISHED).order_by("depth").values_list("pk", "role"):
        if role == "user":
            position += 1
        Message.objects.filter(pk=pk).update(log_position=position)


def follow_agent_change(before: Agent, after: Agent) -> None:
    """Take an agent out of the log that it was in, if its project or its mode has changed."""
    if (before.project_id, before.memory_mode) == (after.project_id, after.memory_mode):
        return
    if rules_of(before).history_is_the_log:
        summary.discard(Window.objects.filter(agent__project=before.project_id, user__chats__agent=after))
    Window.objects.filter(agent=after).delete()


def follow_chat_move(chat: Chat, destination: Scope) -> None:
    """Take a chat out of the log, or bring it in, as it moves from its agent to another."""
    was_logged = rules_of(chat.agent).history_is_the_log
    if was_logged and not rules_of(destination.agent).history_is_the_log:
        summary.discard(summary.drawing_on(chat))
        chat.messages.update(log_position=None)
    elif destination.rules.history_is_the_log:
        Window.objects.filter(chat=chat).delete()
        if not was_logged and (last := branches.last_shown(chat)):
            append_recent_turns(destination, last)


def forget_all(scope: Scope) -> None:
    """Empty the log for good. No chat is deleted."""
    remembered = Message.objects.filter(chat__in=scope.logged_chats(), forgotten=False)
    remembered.update(forgotten=True, log_position=None)
    Window.objects.filter(user=scope.user, agent__project=scope.agent.project_id).delete()


def _now_in_microseconds() -> int:
    return time.time_ns() // 1000

"""Whether a user may start another reply now."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from chat import errors, wording
from chat.errors import Conflict, Forbidden, OverLimit, Unavailable
from chat.phrases import at_once
from chat.providers import registry
from chat.replies import rows, running
from chat.runtime import tasks
from chat.usage import budgets
from memory import prepared, storage
from memory.models import Agent, Chat, Message, Place, Status, User

MINUTE = 60


def check_still_active(user: User) -> None:
    """Refuse work whose user has been suspended or erased since it began."""
    if user.is_active and not User.objects.filter(pk=user.pk, is_active=True).exists():
        raise errors.signed_out()


@contextmanager
def writing_for(user: User) -> Iterator[None]:
    """Do as `writing` and `check_still_active` do, in one query. No suspension can come while it lasts."""
    with storage.writing():
        is_still_active = storage.take_turn(user.pk)
        if user.is_active and not is_still_active:
            raise errors.signed_out()
        yield


def check_agent(agent: Agent) -> None:
    if tasks.draining:
        raise Unavailable(_("Rawi is restarting. Try again in a moment."), "restarting", retry_after=2)
    if 0 < settings.RAWI_REPLIES_PER_PROCESS <= len(running.here):
        raise errors.busy()
    if not agent.enabled or not registry.has(agent.provider):
        raise Conflict(_("This agent is not available. Choose another."), "agent_unavailable")


def check_unlocked(chat: Chat) -> None:
    if chat.locked:
        raise Forbidden(wording.CHAT_LOCKED, "chat_locked")


def make_idle(last: Message | None) -> None:
    """Let a chat move on from its last message. A running reply forbids that, and pending calls are denied."""
    if last is None:
        return
    _check_not_replying(last)
    if last.status == Status.AWAITING_APPROVAL:
        rows.end(last, Status.COMPLETE)


def check_finished(last: Message | None) -> None:
    """Refuse while a reply runs or waits. Another branch or agent must not decide a pending call on the way."""
    if last is None:
        return
    if last.status == Status.AWAITING_APPROVAL:
        raise Conflict(_("Approve or deny the tool call first."), "awaiting_approval")
    _check_not_replying(last)


def check_limits(user: User, agent: Agent) -> None:
    """Raise OverLimit if a budget or a rate is used up."""
    _check_limits(user, agent, _recent_sends(user))


def admit_message(user: User, agent: Agent) -> None:
    """Check the limits, and count this message. Callers hold `writing` for the user, so the count is exact."""
    recent = _recent_sends(user)
    _check_limits(user, agent, recent)
    if settings.RAWI_MESSAGES_PER_MINUTE:
        prepared.update(User, {"id": user.pk}, recent_sends=[*recent, round(time.time(), 2)])


@contextmanager
def screening_even_so(user: User, agent: Agent, texts: list[str]) -> Iterator[None]:
    """Screen a message that a budget refuses, or a classmate's spending could keep a cry for help from staff."""
    try:
        yield
    except budgets.UsedUp as refusal:
        matched = at_once.report(user, Place.UNSENT, texts, agent.project_id)
        refusal.sentence = at_once.with_notices(refusal.sentence, matched)
        raise


def _check_limits(user: User, agent: Agent, recent_sends: list[float]) -> None:
    budgets.check(user, agent.project)
    _check_running_replies(user)
    _check_rate(recent_sends)


def _check_not_replying(last: Message) -> None:
    if running.is_alive_else_interrupt(last):
        raise Conflict(_("This chat is still replying. Wait for it, or stop it."), "chat_busy")


def _check_running_replies(user: User) -> None:
    limit = settings.RAWI_REPLIES_PER_USER
    if not limit:
        return
    alive = [reply for reply in _streaming_for(user.pk) if running.is_alive_else_interrupt(reply)]
    if len(alive) >= limit:
        sentence = _("You have too many replies running. Wait for one to finish.")
        raise OverLimit(sentence, "too_many_replies", retry_after=2)


def _recent_sends(user: User) -> list[float]:
    """Return the times of the user's messages in the last minute. They are kept only while there is a limit."""
    if not settings.RAWI_MESSAGES_PER_MINUTE:
        return []
    # From the row, since `user` was read before the lock was taken.
    sent_at = next(iter(_sent_at(user.pk)), None) or []
    a_minute_ago = time.time() - MINUTE
    return [moment for moment in sent_at if moment > a_minute_ago]


def _check_rate(recent_sends: list[float]) -> None:
    limit = settings.RAWI_MESSAGES_PER_MINUTE
    if limit and len(recent_sends) >= limit:
        sentence = _("You are sending messages too quickly. Wait a moment.")
        raise OverLimit(sentence, "too_many_messages", retry_after=recent_sends[-limit] + MINUTE - time.time())


@prepared.rows
def _streaming_for(user_id: int) -> QuerySet[Message]:
    return Message.objects.filter(user=user_id, status=Status.STREAMING).defer("parts")


@prepared.rows
def _sent_at(user_id: int) -> QuerySet[User, Any]:
    return User.objects.filter(pk=user_id).values_list("recent_sends", flat=True)

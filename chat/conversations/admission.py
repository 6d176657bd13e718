"""Whether a user may start another reply now."""

import time

from django.conf import settings
from django.utils.translation import gettext as _

from chat import providers
from chat.errors import Conflict, Forbidden, OverLimit, Unavailable
from chat.replies import rows, running
from chat.runtime import threads as runtime
from chat.usage import budgets
from memory.models import Agent, Chat, Message, Status, User


def check_agent(agent: Agent) -> None:
    if runtime.draining:
        raise Unavailable(_("Rawi is restarting. Try again in a moment."), "restarting", 2)
    if not agent.enabled or agent.provider not in providers.configured():
        raise Conflict(_("This agent is not available. Choose another."), "agent_unavailable")


def check_unlocked(chat: Chat) -> None:
    if chat.locked:
        raise Forbidden(_("A moderator has locked this chat."), "chat_locked")


def make_idle(last: Message | None) -> None:
    """Before a chat moves on from its last message: a running reply forbids it, and pending calls are denied."""
    if last and running.settle(last).status == Status.STREAMING:
        raise Conflict(_("This chat is still replying. Wait for it, or stop it."), "chat_busy")
    if last and last.status == Status.AWAITING_APPROVAL:
        rows.end(last, Status.COMPLETE)


def check_finished(last: Message | None) -> None:
    """Before a chat shows another branch or changes agent, which must not decide a pending call on the way."""
    if last and last.status == Status.AWAITING_APPROVAL:
        raise Conflict(_("Approve or deny the tool call first."), "awaiting_approval")
    make_idle(last)


def check_limits(user: User, agent: Agent, count: bool = True) -> None:
    """To `count` the message, callers hold `writing` for the user, which makes this exact across processes."""
    budgets.check(user, agent.project)
    if most := settings.RAWI_REPLIES_PER_USER:
        replies = Message.objects.filter(user=user, status=Status.STREAMING).defer("parts")
        if sum(running.settle(reply).status == Status.STREAMING for reply in replies) >= most:
            raise OverLimit(_("You have too many replies running. Wait for one to finish."), "too_many_replies", 2)
    if most := settings.RAWI_MESSAGES_PER_MINUTE:
        row, now = User.objects.filter(pk=user.pk), time.time()
        recent = [at for sent in row.values_list("recent_sends", flat=True) for at in sent if at > now - 60]
        if len(recent) >= most:
            sentence = _("You are sending messages too quickly. Wait a moment.")
            raise OverLimit(sentence, "too_many_messages", recent[-most] + 60 - now)
        if count:
            row.update(recent_sends=[*recent, round(now, 2)])

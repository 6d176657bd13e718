"""Takes a message: one transaction stores it with an empty reply, and then the reply starts."""

import time
from datetime import datetime
from zoneinfo import ZoneInfo

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from chat.agents import editing as agents
from chat.conversations import admission, chats
from chat.documents import uploads
from chat.errors import Conflict, NotFound, Refusal, Unauthenticated
from chat.replies import running
from chat.replies.run import Run
from chat.runtime import threads as runtime
from chat.streams.stream import Watch
from chat.web.chat_request import ChatRequest
from memory import branches, history, parts, prompt
from memory.models import Agent, Attachment, Chat, Message, Mode, Status, User
from memory.models.fields import new_key
from memory.scope import Scope
from memory.storage import writing


def send(user: User, slug: str, request: ChatRequest) -> Watch:
    """Returns the reply to follow. With files it can take seconds."""
    agent = agents.get(user, slug)
    admission.check_agent(agent)
    files: list[Attachment] = []
    if request.uploads:
        admission.check_limits(user, agent, count=False)
        files = uploads.prepare(user, agent, request.uploads)
    with writing(user.pk):
        if request.uploads and not User.objects.filter(pk=user.pk, is_active=True).exists():
            raise Unauthenticated(_("You are signed out. Sign in again."))
        chat = _chat(user, agent, request)
        scope = Scope(user, agent, chat)
        if request.approvals:
            return _decide(scope, chat, request)
        return _accept(scope, chat, request, files)


def resume(user: User, slug: str, chat_id: str) -> Watch | None:
    """The reply that is running in this chat, if any."""
    replies = Message.objects.filter(chat__in=chats.with_aside(user.pk, chat_id), status=Status.STREAMING)
    for reply in replies.select_related("chat__agent__project"):
        if reply.chat.agent.slug == slug and running.settle(reply).status == Status.STREAMING:
            return Watch(Scope(user, reply.chat.agent, reply.chat), reply)
    return None


def _chat(user: User, agent: Agent, request: ChatRequest) -> Chat:
    """The request's chat, unsaved if it is new."""
    chat_id, temporary = request.chat_id, agent.memory_mode == Mode.NONE
    if not chat_id and agent.memory_mode == Mode.SESSION:
        raise Refusal("This agent remembers by chat, so the request needs the chat's id.", "id_required")
    if not chat_id:
        chat_id = new_key() if temporary else _standing_id(user, agent)
    chat = user.chats.filter(session_id=chat_id).first()
    if chat and chat.temporary and not temporary and chat.agent_id == agent.pk:  # the agent's mode has changed
        chat.delete()
        chat = None
    if chat is None:
        return Chat(user=user, agent=agent, session_id=chat_id, temporary=temporary)
    if chat.agent_id != agent.pk:
        raise Conflict(_("This chat belongs to another agent."), "wrong_agent")
    admission.check_unlocked(chat)
    if temporary and not chat.temporary:  # the agent keeps nothing now, so this turn does not join the stored chat
        aside = user.chats.filter(session_id=chats.aside_id(chat_id), temporary=True, agent=agent).first()
        return aside or Chat(user=user, agent=agent, session_id=chats.aside_id(chat_id), temporary=True)
    chat.agent = agent
    return chat


def _standing_id(user: User, agent: Agent) -> str:
    """One that has been moved to another agent is left there, and a new one stands in its place."""
    stem = f"standing-{agent.pk}-"
    taken = dict(user.chats.filter(session_id__startswith=stem).values_list("session_id", "agent"))
    return next(name for n in range(len(taken) + 1) if taken.get(name := f"{stem}{n}", agent.pk) == agent.pk)


def _accept(scope: Scope, chat: Chat, request: ChatRequest, files: list[Attachment]) -> Watch:
    question = _already_stored(chat, request, files) if chat.pk else None
    if question and not request.regenerate and (reply := _newest_reply(chat, question)):
        return Watch(scope, reply)
    last = branches.last_shown(chat) if chat.pk else None
    admission.make_idle(last)
    admission.check_limits(scope.user, scope.agent)
    if question:
        branches.end_at(chat, question)
        Message.objects.filter(pk=question.pk).update(log_position=None)  # it joins again, with its new reply
    else:
        question = _store_question(scope, chat, request, files, last)
    key = new_key()
    reply = Message(chat=chat, user=scope.user, parent=question, depth=question.depth + 1, key=key, client_id=key)
    reply.role, reply.status, reply.heartbeat = "assistant", Status.STREAMING, time.time()
    reply.save(force_insert=True)
    if last:
        Chat.objects.filter(pk=chat.pk).update(updated_at=timezone.now(), archived=False)
    chats.announce(chat)
    _start(scope, reply, new_chat=last is None)
    return Watch(scope, reply)


def _already_stored(chat: Chat, request: ChatRequest, files: list[Attachment]) -> Message | None:
    """The message that this request repeats, or asks another reply to."""
    namesakes = _named(chat, request.message_id)
    if not namesakes:
        return None
    if request.regenerate and namesakes[0].role == "user":
        if namesakes[0].hidden:
            raise Conflict(_("A moderator has hidden this message."), "message_hidden")
        return namesakes[0]
    # An edit back to an earlier wording is a new branch, so it is compared with the current one alone.
    for message in namesakes[:1] if request.edits else namesakes:
        same_text = [part["text"] for part in message.parts if part["type"] == "text"] == request.texts
        digests = message.attachments.order_by("id").values_list("digest", flat=True)
        if message.role == "user" and same_text and list(digests) == [file.digest for file in files]:
            return message
    if not request.edits or namesakes[0].role != "user":
        raise Conflict("This chat has another message with that id. To edit it, name it in messageId.", "id_reused")
    return None


def _store_question(
    scope: Scope, chat: Chat, request: ChatRequest, files: list[Attachment], last: Message | None
) -> Message:
    parent = _parent(chat, request, last) if last else None
    if last and last != parent:
        branches.end_at(chat, parent)
    if parent and parent.log_position is None and scope.mode == Mode.USER:
        history.bring_into_log(scope, parent)
    content = [*(file.as_part() for file in files), *map(parts.text_part, request.texts)]
    if chat.pk is None:
        chat.set_title("" if chat.temporary else chats.title_from(content))
        chat.save(force_insert=True)
    now, among_chats = datetime.now(ZoneInfo(request.time_zone)), scope.mode == Mode.USER
    question = Message.objects.create(
        chat=chat,
        user=scope.user,
        parent=parent,
        depth=parent.depth + 1 if parent else 0,
        client_id=request.message_id,
        role="user",
        parts=content,
        header=prompt.context_header(now, request.locale, scope.user.tier, chat.pk if among_chats else None),
    )
    for file in files:
        file.message = question
        file.save(force_insert=True)
    return question


def _parent(chat: Chat, request: ChatRequest, last: Message) -> Message | None:
    if chat.temporary:
        return None
    if request.edits and (edited := _named(chat, request.edits)) and edited[0].role == "user":
        return edited[0].parent
    # A client keeps messages that were refused, and may lack a reply, so the nearest stored one counts.
    for client_id in request.ancestors:
        if client_id == last.client_id and last.role != "user":
            return last
        if found := _named(chat, client_id):
            return _past_hidden(chat, (found[0].role == "user" and _newest_reply(chat, found[0])) or found[0])
    return last


def _past_hidden(chat: Chat, message: Message) -> Message:
    """Clients cannot name hidden messages, which must not put those on a side branch."""
    following = chat.messages.filter(shown=True, hidden=True)
    while message.shown and (hidden := following.filter(depth=message.depth + 1).first()):
        message = hidden
    return message


def _named(chat: Chat, client_id: str) -> list[Message]:
    """An edit keeps its original's id. The one that is shown comes first, then the newest."""
    return sorted(chat.messages.filter(client_id=client_id), key=lambda m: (m.shown, m.pk), reverse=True)


def _newest_reply(chat: Chat, question: Message) -> Message | None:
    replies = chat.messages.filter(depth=question.depth + 1, parent=question, role="assistant")
    reply = max(replies, key=lambda m: (m.shown, m.pk), default=None)
    if reply:
        reply.chat = chat
    return reply


def _decide(scope: Scope, chat: Chat, request: ChatRequest) -> Watch:
    """Record the user's decisions, and go on once every call has one. Repeating a decision changes nothing."""
    reply = next(iter(_named(chat, request.message_id)), None) if chat.pk else None
    asked = {part["approval"]["id"] for part in reply.parts if "approval" in part} if reply else set()
    if reply is None or reply.hidden or not request.approvals.keys() <= asked:
        raise NotFound("This chat has no such approval request.", "approval_not_found")
    reply.chat = chat

    def answered(part: parts.Part) -> parts.Part:
        if part.get("state") != "approval-requested" or part["approval"]["id"] not in request.approvals:
            return part
        return part | {
            "state": "approval-responded",
            "approval": part["approval"] | request.approvals[part["approval"]["id"]],
        }

    if reply.status == Status.AWAITING_APPROVAL:
        reply.parts, reply.revision = [answered(part) for part in reply.parts], reply.revision + 1
        if not any(part.get("state") == "approval-requested" for part in reply.parts):
            admission.check_limits(scope.user, scope.agent)
            reply.status, reply.heartbeat = Status.STREAMING, time.time()
            _start(scope, reply)
        Message.objects.filter(pk=reply.pk).update(
            parts=reply.parts, revision=reply.revision, status=reply.status, heartbeat=reply.heartbeat
        )
        chats.announce(chat)
    last_asked = max(n for n, part in enumerate(reply.parts) if part.get("approval", {}).get("id") in request.approvals)
    steps = [n for n, part in enumerate(reply.parts) if part["type"] == "step-start" and n > last_asked]
    known = reply.parts[: steps[0] if steps else None]
    held = [
        p | {"state": "approval-responded"} if p.get("approval", {}).get("id") in request.approvals else p
        for p in known
    ]
    return Watch(scope, reply, held)


def _start(scope: Scope, reply: Message, new_chat: bool = False) -> None:
    run = Run(scope, reply, new_chat)
    transaction.on_commit(lambda: runtime.soon(run.start))

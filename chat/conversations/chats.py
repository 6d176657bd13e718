"""What can be done to a chat. Pages, the socket, REST and the admin all come here."""

import hashlib
import time
from dataclasses import dataclass
from datetime import UTC, datetime

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from chat.agents import editing as agents
from chat.conversations import admission
from chat.errors import NotFound, Refusal
from chat.replies import rows, running
from chat.runtime import events
from memory import branches, history, storage, summary
from memory.models import Agent, Chat, Message, Mode, Status, User, Window
from memory.models.chats import UNFINISHED
from memory.parts import Part, clean, text_of
from memory.scope import Scope
from memory.storage import writing

TITLE_CHARACTERS = 60
STOP_PATIENCE = 1.0
DELETE_BATCH = 50


@dataclass(frozen=True)
class Transcript:
    messages: list[Message]
    alternatives: dict[int, list[str]]
    older: int | None  # the `before` that leads to older messages


def get(user: User, chat_id: str, temporary_too: bool = False) -> Chat:
    own = user.chats.all() if temporary_too else Chat.objects.kept_by(user)
    for chat in own.filter(session_id=clean(chat_id)).select_related("agent__project"):
        return chat
    raise NotFound(_("There is no such chat."), "chat_not_found")


def aside_id(chat_id: str) -> str:
    """The temporary chat that takes a stored chat's turns once its agent has been changed to keep nothing."""
    return f"aside-{hashlib.blake2b(ascii(chat_id).encode(), digest_size=16).hexdigest()}"


def with_aside(user_id: int, chat_id: str) -> QuerySet[Chat]:
    """Where a reply to this chat id may be running."""
    return Chat.objects.filter(user=user_id, session_id__in=(chat_id, aside_id(chat_id)))


def message_of(chat: Chat, key: str) -> Message:
    for message in Message.objects.filter(user=chat.user_id, key=clean(key), chat=chat):
        message.chat = chat
        return message
    raise NotFound(_("There is no such message."), "message_not_found")


def newest(chats: QuerySet[Chat], limit: int, after: tuple[datetime, int] | None = None) -> tuple[list[Chat], str]:
    """A page of chats, and the cursor of the next one."""
    if after:
        chats = chats.filter(Q(updated_at__lt=after[0]) | Q(pk__lt=after[1]), updated_at__lte=after[0])
    found = list(
        chats.select_related("agent").defer("agent__system_prompt").order_by("-updated_at", "-id")[: limit + 1]
    )
    last = found[limit - 1] if len(found) > limit else None
    return found[:limit], f"{last.updated_at:%Y%m%dT%H%M%S.%fZ}_{last.pk}" if last else ""


def read_cursor(cursor: str) -> tuple[datetime, int] | None:
    try:
        at, _separator, pk = cursor.partition("_")
        return (datetime.strptime(at, "%Y%m%dT%H%M%S.%fZ").replace(tzinfo=UTC), int(pk[:18])) if cursor else None
    except ValueError:
        raise Refusal("That cursor did not come from a list's next link.", "invalid_cursor") from None


def transcript(chat: Chat, limit: int, before: int | None = None) -> Transcript:
    messages, more = branches.page(chat, limit, before)
    for message in messages:
        message.chat = chat
        running.settle(message)
    return Transcript(messages, branches.siblings(chat, messages), messages[0].depth if more else None)


def title_from(parts: list[Part]) -> str:
    text = " ".join(text_of(parts)[:2000].split()) or next((p["filename"] for p in parts if "filename" in p), "")
    if len(text) <= TITLE_CHARACTERS:
        return text
    whole_words = text[:TITLE_CHARACTERS].rpartition(" ")[0]
    return f"{whole_words if len(whole_words) > TITLE_CHARACTERS // 2 else text[:TITLE_CHARACTERS]}…"


def scope_of(user: User, agent: Agent, chat_id: str) -> Scope:
    """What `agent` remembers, in the named chat if there is one."""
    chat = get(user, chat_id) if chat_id and agent.memory_mode != Mode.NONE else None
    if chat and chat.agent != agent and agent.memory_mode == Mode.SESSION:
        raise NotFound(_("This chat belongs to another agent."), "chat_not_found")
    return Scope(user, agent, chat if chat and chat.agent == agent else None)


def update(
    user: User, chat: Chat, *, title: str | None = None, agent: str = "", branch: str = "", **marks: bool
) -> None:
    """All of it or none. `marks` are `pinned` and `archived`."""
    with writing(user.pk):
        if title is not None:
            _rename(chat, title)
        if agent:
            _move(user, chat, agent)
        if branch:
            _show_branch(chat, branch)
        if marks:
            change(chat, **marks)


def _rename(chat: Chat, title: str) -> None:
    chat.set_title(title)
    if not chat.title:
        raise Refusal(_("The title is blank."), "blank_title")
    chat.metadata = chat.metadata | {"renamed": True}
    change(chat, title=chat.title, title_words=chat.title_words, metadata=chat.metadata)


def change(chat: Chat, **fields: object) -> None:
    with writing():
        Chat.objects.filter(pk=chat.pk).update(**fields)
        announce(chat)
    for name, value in fields.items():
        setattr(chat, name, value)


def _move(user: User, chat: Chat, slug: str) -> None:
    agent = agents.get(user, slug)
    if agent == chat.agent:
        return
    if agent.project_id != chat.agent.project_id or agent.memory_mode == Mode.NONE:
        raise Refusal(_("A chat can move only to an agent of its project that keeps chats."), "cannot_move")
    admission.check_unlocked(chat)
    admission.check_finished(branches.last_shown(chat))
    if chat.agent.memory_mode == Mode.USER and agent.memory_mode != Mode.USER:  # it leaves the log
        summary.discard(summary.drawing_on(chat))
        chat.messages.update(log_position=None)
    elif agent.memory_mode == Mode.USER and chat.remembered:
        Window.objects.filter(chat=chat).delete()
        if chat.agent.memory_mode != Mode.USER and (last := branches.last_shown(chat)):
            history.bring_into_log(Scope(user, agent, chat), last)
    change(chat, agent=agent)


def _show_branch(chat: Chat, key: str) -> None:
    message = message_of(chat, key)
    if not message.shown:
        admission.check_finished(branches.last_shown(chat))
        branches.show(chat, message)
        announce(chat)


def stop(chat: Chat) -> None:
    for each in with_aside(chat.user_id, chat.session_id):
        if (last := branches.last_shown(each)) and last.status in UNFINISHED:
            stop_reply(last)


def stop_reply(reply: Message) -> None:
    """Ask its process to end it, since that has the newest text. If nothing comes of it, end it from here."""
    if reply.status == Status.STREAMING:
        events.announce(events.STOPS, {"reply": reply.pk})
        deadline = time.monotonic() + STOP_PATIENCE
        while time.monotonic() < deadline and Message.objects.filter(pk=reply.pk, status=Status.STREAMING).exists():
            time.sleep(0.02)
    rows.end(reply, Status.STOPPED)


def delete(chats: QuerySet[Chat]) -> int:
    """In small transactions, so that replies go on being saved. Triggers remove all that was derived."""
    count = 0
    while batch := list(chats.order_by().values_list("user", "pk", "session_id")[:DELETE_BATCH]):
        for user_id in {owner for owner, *_rest in batch}:
            own = {pk: name for owner, pk, name in batch if owner == user_id}
            with writing(user_id):
                doomed = chats.filter(pk__in=own)  # asked again, as one may have had a new message since
                for reply in Message.objects.filter(chat__in=doomed, status=Status.STREAMING).values_list(
                    "pk", flat=True
                ):
                    events.announce(events.STOPS, {"reply": reply})
                count += doomed.delete()[0]
                events.tell_user(user_id, "deleted", chats=list(own.values()))
    if count:
        transaction.on_commit(storage.scrub)
    return count


def announce(chat: Chat) -> None:
    if not chat.temporary:
        events.tell_user(chat.user_id, "changed", chat=chat.session_id)

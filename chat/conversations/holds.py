"""What stays of a chat that is deleted with an open report or a lock: a copy for staff, or an entry without text."""

import time
from collections.abc import Iterator
from datetime import timedelta
from itertools import islice

from django.db import transaction
from django.db.models import Exists, Max, OuterRef, Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from chat.errors import Conflict
from chat.screening import checks
from memory import parts, storage, tool_calls
from memory.models import (
    Attachment,
    Chat,
    Check,
    Document,
    HeldChat,
    HeldFile,
    HeldMessage,
    Judge,
    Message,
    Origin,
    Report,
    User,
)
from memory.parts import Kind
from memory.storage import writing
from memory.values import to_json

BATCH = 200


def days_for(chats: QuerySet[Chat]) -> int | None:
    """Say for how long staff would keep a copy of any of these."""
    needing_a_model = _unjudged(chats).exclude(rule__judge=Judge.PHRASES).values("message__chat")
    held = chats.filter(Q(pk__in=_of_concern(chats)) | Q(pk__in=needing_a_model))
    days: int | None = held.aggregate(days=Max("agent__project__hold_days"))["days"]
    return days


def check_may_go(document: Document) -> None:
    """A hold copies a whole chat, so a file of one that would be held goes only with it."""
    if document.message_id and days_for(Chat.objects.filter(messages=document.message_id)):
        raise Conflict(_("This file is in a chat that has an open report or a lock. Delete the chat instead."), "held")


def within_reach(staff: User) -> QuerySet[HeldChat]:
    """Only an administrator reads the chats of staff."""
    if staff.is_superuser:
        return HeldChat.objects.all()
    return HeldChat.objects.filter(is_of_staff=False).exclude(user__is_staff=True)


def before_deleting(chats: QuerySet[Chat]) -> None:
    """Callers hold `writing` for their user. The triggers take the text out of the open reports that stay."""
    checks.settle_now(_unjudged(chats))
    for chat in _of_concern(chats).select_related("user", "agent__project"):
        project = chat.agent.project
        reports = Report.objects.filter(message__chat=chat)
        held = _copy(chat, project.hold_days) if project.hold_days else None
        if not reports.filter(resolved=False).exists():
            Report.objects.create(user=chat.user, project=project, origin=Origin.LOCK, held=held)
        for pk, key in reports.values_list("pk", "message__key") if held else ():
            Report.objects.filter(pk=pk).update(message=None, held=held, held_key=key, fingerprint="")


def erase(held: QuerySet[HeldChat]) -> None:
    for chat in held:
        with writing():
            chat.reports.update(reason="", held_key="")
            chat.delete()
            transaction.on_commit(storage.scrub)


def expire() -> None:
    erase(HeldChat.objects.filter(until__lt=timezone.now()))
    with writing():
        Report.objects.filter(message=None, held=None, resolved=True).delete()


def _of_concern(chats: QuerySet[Chat]) -> QuerySet[Chat]:
    reported = Report.objects.filter(user=OuterRef("user"), message__chat=OuterRef("pk"), resolved=False)
    return chats.filter(Q(locked=True) | Exists(reported))


def _unjudged(chats: QuerySet[Chat]) -> QuerySet[Check]:
    """One that a model is reading leaves its own entry."""
    return Check.objects.filter(message__chat__in=chats, claimed_until__lt=time.time())


def _copy(chat: Chat, days: int) -> HeldChat:
    held = HeldChat.objects.create(
        user=chat.user,
        username=chat.user.username,
        is_of_staff=chat.user.is_staff or chat.user.is_superuser,
        project=chat.agent.project,
        agent_name=chat.agent.name,
        title=chat.title,
        was_locked=chat.locked,
        until=timezone.now() + timedelta(days=days),
    )
    copies = (
        HeldMessage(
            chat=held,
            key=message.key,
            role=message.role,
            shown=message.shown,
            hidden=message.hidden,
            created_at=message.created_at,
            text="\n\n".join(_as_text(message)),
        )
        for message in chat.messages.order_by("depth", "id").iterator(BATCH)
    )
    while batch := list(islice(copies, BATCH)):
        HeldMessage.objects.bulk_create(batch)
    files = Attachment.objects.filter(message__chat=chat)
    for pk in list(files.values_list("pk", flat=True)):  # one at a time, since each may be large
        file = files.values("name", "media_type", "data", "message__key").get(pk=pk)
        HeldFile.objects.create(
            chat=held,
            message_key=file["message__key"],
            name=file["name"],
            media_type=file["media_type"],
            data=file["data"],
        )
    return held


def _as_text(message: Message) -> Iterator[str]:
    """A tool's result is left out: it can quote the user's other chats and notes, which are not held."""
    for part in message.parts:
        match parts.kind_of(part):
            case Kind.TEXT:
                yield part["text"]
            case Kind.REASONING if part["text"]:
                yield "\n".join(f"> {line}" for line in part["text"].splitlines())
            case Kind.TOOL:
                yield f"{tool_calls.name_of(part)}({to_json(part.get('input'))})"

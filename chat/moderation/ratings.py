"""Users' thumbs on replies, and their totals for staff."""

from datetime import UTC, date, datetime, time
from typing import Any

from django.db.models import Count, Q
from django.utils.translation import gettext as _

from chat.conversations import chats
from chat.errors import Refusal
from memory.models import UNFINISHED, Chat, Message, Purpose, Rating
from memory.storage import writing

UP = "up"
DOWN = "down"


def rate(chat: Chat, key: str, thumb: str | None) -> None:
    """Set a reply's thumb, or with None take it back."""
    with writing(chat.user_id):
        reply = chats.message_of(chat, key)
        if reply.role != "assistant" or reply.hidden or reply.status in UNFINISHED:
            raise Refusal(_("Only a reply that has ended can be rated."), "cannot_rate")
        Rating.objects.filter(message=reply).delete()
        if thumb:
            model = reply.metadata.get("model", "")
            Rating.objects.create(message=reply, is_up=thumb == UP, version_id=_version_that_wrote(reply), model=model)
        chats.announce_change(chat)


def of(messages: list[Message]) -> dict[int, str]:
    """Return the thumbs by their messages' ids."""
    rated = Rating.objects.filter(message__in=messages).values_list("message", "is_up")
    return {pk: UP if is_up else DOWN for pk, is_up in rated}


def totals(since: date) -> list[Any]:
    """Count them by agent version and model, the most rated first. Those on imported replies are left out."""
    rated = Rating.objects.filter(created_at__gte=datetime.combine(since, time(), UTC), version__isnull=False)
    groups = rated.values("version__agent__name", "version__agent__slug", "version__number", "model")
    counted = groups.annotate(
        all=Count("id"), up=Count("id", filter=Q(is_up=True)), down=Count("id", filter=Q(is_up=False))
    )
    return list(counted.order_by("-all", "version__agent__slug", "-version__number", "model"))


def _version_that_wrote(reply: Message) -> int | None:
    calls = reply.chat.calls.filter(purpose=Purpose.REPLY, question_id=reply.parent_id)
    later_versions = reply.chat.messages.filter(depth=reply.depth, parent=reply.parent_id, pk__gt=reply.pk)
    for replaced_at in later_versions.order_by("id").values_list("created_at", flat=True)[:1]:
        calls = calls.filter(started_at__lt=replaced_at)
    return calls.filter(started_at__gte=reply.created_at).order_by("id").values_list("version", flat=True).first()

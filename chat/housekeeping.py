"""What the server does unasked. Every process may do it at once: each step is safe to repeat."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator
from datetime import timedelta

from django.contrib.sessions.models import Session
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from chat.conversations import chats
from chat.replies import rows, running
from chat.runtime import threads as runtime
from memory import index, storage
from memory.models import Chat, Message, Project, Status, TokenSession
from memory.storage import writing

TICK_SECONDS = 3
RETENTION_SECONDS = 600
TEMPORARY_SECONDS = 55  # gone within the minute
APPROVAL_SECONDS = 24 * 3600

logger = logging.getLogger("rawi.housekeeping")


async def forever() -> None:
    await asyncio.gather(_every(TICK_SECONDS, tidy), _every(RETENTION_SECONDS, expire))


def tidy() -> None:
    for reply in Message.objects.filter(status=Status.STREAMING).defer("parts"):
        running.settle(reply)
    purge_temporary()
    if index.needs_sweep():  # also after a deletion in plain SQL
        storage.scrub()


def interrupt_all() -> None:
    """For a start on SQLite, where no other process can be writing them."""
    for reply in Message.objects.filter(status=Status.STREAMING):
        rows.end(reply, Status.INTERRUPTED)


def purge_temporary() -> None:
    now = time.time()
    ended = Q(heartbeat__lt=now - TEMPORARY_SECONDS) & ~Q(status__in=(Status.STREAMING, Status.AWAITING_APPROVAL))
    replies = Message.objects.filter(chat__in=Chat.objects.filter(temporary=True), role="assistant")
    old = replies.filter(ended | Q(heartbeat__lt=now - APPROVAL_SECONDS))
    for user_id in set(old.values_list("user", flat=True)):
        with writing(user_id):
            old.filter(user=user_id).delete()
            own = Chat.objects.filter(user=user_id, temporary=True)
            answered = Message.objects.filter(chat=OuterRef("chat"), parent=OuterRef("pk"))
            Message.objects.filter(chat__in=own, role="user").exclude(Exists(answered)).delete()
            own.exclude(Exists(Message.objects.filter(chat=OuterRef("pk")))).delete()


def overdue() -> Iterator[tuple[Project, QuerySet[Chat]]]:
    for project in Project.objects.filter(retention_days__isnull=False):
        oldest = timezone.now() - timedelta(days=project.retention_days or 0)
        yield project, Chat.objects.filter(agent__project=project, updated_at__lt=oldest)


def expire() -> None:
    for project, old in overdue():
        if count := chats.delete(old):
            logger.info("retention", extra={"fields": {"project": project.slug, "chats_deleted": count}})
    with writing():
        TokenSession.objects.filter(expires_at__lt=timezone.now()).delete()
        Session.objects.filter(expire_date__lt=timezone.now()).delete()


async def _every(seconds: float, job: Callable[[], None]) -> None:
    while True:
        try:
            await runtime.slowly(job)
        except runtime.OUTAGE:
            logger.warning("the database is not available")
        except Exception:
            logger.exception("housekeeping failed")
        await asyncio.sleep(seconds)

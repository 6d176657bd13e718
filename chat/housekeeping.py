"""What the server does unasked. Every process may do it at once: each step is safe to repeat."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from datetime import timedelta
from functools import partial

from django.contrib.sessions.models import Session
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from chat.calls import keep_alives, summaries
from chat.conversations import deleting, holds
from chat.documents import background
from chat.outbox import sending
from chat.replies import rows, running
from chat.runtime import tasks, threads
from chat.screening import checks
from chat.transfer import reading
from chat.usage import totals, warnings
from memory import index, recent, reindexing, storage, summary
from memory.models import (
    UNFINISHED,
    Chat,
    Check,
    Message,
    Project,
    Report,
    Status,
    Summary,
    TokenSession,
    Welcome,
    Window,
)
from memory.storage import writing

TIDY_SECONDS = 3
EXPIRE_SECONDS = 600
TOTAL_SECONDS = 60
KEEP_ALIVE_SECONDS = 2
# How long a turn of an agent that keeps no chats is stored.
ENDED_TURN_SECONDS = 55  # so that it is gone within the minute
WAITING_TURN_SECONDS = 24 * 3600
INCOGNITO_LIFETIME = timedelta(days=1)  # after its last message
AWAITS_STAFF_FOR = timedelta(days=7)  # how much longer either stays, if it is flagged

logger = logging.getLogger("rawi.housekeeping")


async def forever() -> None:
    await asyncio.gather(
        _every(TIDY_SECONDS, partial(threads.in_thread, tidy)),
        _every(EXPIRE_SECONDS, partial(threads.in_thread, expire)),
        _every(KEEP_ALIVE_SECONDS, keep_alives.send_due),
        _every(TIDY_SECONDS, checks.carry_out_due),
        _every(TIDY_SECONDS, partial(threads.in_thread, sending.send_due)),
        _every(TOTAL_SECONDS, partial(_work_off, totals.step)),
        _work_off(reindexing.step),
    )


def tidy() -> None:
    silent = Message.objects.filter(status=Status.STREAMING, heartbeat__lt=time.time() - rows.STALE_SECONDS)
    for reply in silent.defer("parts"):
        running.interrupt_if_dead(reply)
    purge_lone_turns(time.time())
    a_day_ago = timezone.now() - INCOGNITO_LIFETIME
    lapsed = Chat.objects.filter(temporary=True, incognito=True, updated_at__lt=a_day_ago)
    waiting = _awaits_staff(chat=OuterRef("pk")) & Q(updated_at__gte=a_day_ago - AWAITS_STAFF_FOR)
    deleting.delete_chats(lapsed.exclude(waiting))
    warnings.alert_staff()
    _remake_summaries()
    reading.start_waiting()
    background.start()
    recent.drop_the_old()
    if index.needs_sweep():  # also after a deletion in plain SQL
        storage.scrub()


def interrupt_all() -> None:
    """End every reply and summary that is being written. It is for a start on SQLite, which has no other process."""
    for reply in Message.objects.filter(status=Status.STREAMING):
        rows.end(reply, Status.INTERRUPTED)
    Summary.objects.filter(claimed_until__gt=0).delete()


def purge_lone_turns(now: float) -> None:
    """Delete the turns of agents that keep no chats, once their time is up."""
    waits_for_nothing = Q(status=Status.AWAITING_APPROVAL, chat__client__isnull=False)  # its client sends all again
    has_ended = Q(heartbeat__lt=now - ENDED_TURN_SECONDS) & (~Q(status__in=UNFINISHED) | waits_for_nothing)
    is_abandoned = Q(heartbeat__lt=now - WAITING_TURN_SECONDS)
    replies = Message.objects.filter(chat__in=Chat.objects.filter(temporary=True, incognito=False), role="assistant")
    flagged_turn = _awaits_staff(pk=OuterRef("pk")) | _awaits_staff(pk=OuterRef("parent"))
    flagged_history = Q(chat__client__isnull=False) & _awaits_staff(chat=OuterRef("chat"))
    is_overdue = Q(heartbeat__lt=now - AWAITS_STAFF_FOR.total_seconds())
    due = replies.filter(has_ended | is_abandoned).exclude((flagged_turn | flagged_history) & ~is_overdue)
    for user_id in set(due.values_list("user", flat=True)):
        with writing(user_id):
            holds.before_deleting(Chat.objects.filter(pk__in=due.filter(is_overdue, user=user_id).values("chat")))
            due.filter(user=user_id).delete()
            _delete_what_is_left_over(Chat.objects.filter(user=user_id, temporary=True, incognito=False))


def overdue() -> Iterator[tuple[Project, QuerySet[Chat]]]:
    """Yield each project that has a retention period, with its chats that are past it."""
    for project in Project.objects.filter(retention_days__isnull=False):
        yield project, older_than(project, project.retention_days or 0)


def older_than(project: Project, days: int) -> QuerySet[Chat]:
    return Chat.objects.filter(agent__project=project, updated_at__lt=timezone.now() - timedelta(days=days))


def expire() -> None:
    """Apply retention, and delete the holds, sign-ins and welcome links that have run out."""
    for project, chats in overdue():
        if count := deleting.delete_chats(chats):
            logger.info("retention", extra={"fields": {"project": project.slug, "chats_deleted": count}})
    holds.expire()
    with writing():
        Welcome.objects.filter(expires_at__lt=timezone.now()).delete()
        TokenSession.objects.filter(expires_at__lt=timezone.now()).delete()
        Session.objects.filter(expire_date__lt=timezone.now()).delete()


def _awaits_staff(**which: OuterRef) -> Q:
    """Say whether such a message is yet to be screened, or has an open report. What would go by itself then stays."""
    of_message = {f"message__{name}": value for name, value in which.items()}
    return Q(Exists(Check.objects.filter(**of_message))) | Q(
        Exists(Report.objects.filter(resolved=False, **of_message))
    )


def _remake_summaries() -> None:
    """Make again what was discarded elsewhere, or died with its process. A user whom retention is sweeping waits."""
    summary.drop_lapsed_claims()
    windows = Window.objects.filter(may_lack_summary=True)
    if not windows.exists():
        return
    for _project, chats in overdue():
        windows = windows.exclude(Exists(chats.filter(user=OuterRef("user"))))
    summaries.remake_discarded(windows)


def _delete_what_is_left_over(chats: QuerySet[Chat]) -> None:
    """Delete the questions that have no reply left, and then the chats that have no message."""
    has_reply = Exists(Message.objects.filter(chat=OuterRef("chat"), parent=OuterRef("pk")))
    Message.objects.filter(chat__in=chats, role="user").exclude(has_reply).delete()
    has_messages = Exists(Message.objects.filter(chat=OuterRef("pk")))
    chats.exclude(has_messages).delete()


async def _work_off(step: Callable[[], bool]) -> None:
    """Take steps until one says that it was the last, leaving at least half of the time to others."""
    while not tasks.draining:
        began = time.monotonic()
        try:
            if not await threads.in_thread(step):
                return
        except threads.DATABASE_OUTAGE:
            await asyncio.sleep(TIDY_SECONDS)
        await asyncio.sleep(time.monotonic() - began)


async def _every(seconds: float, job: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await job()
        except threads.DATABASE_OUTAGE:
            logger.warning("the database is not available")
        except Exception:
            logger.exception("housekeeping failed")
        await asyncio.sleep(seconds)

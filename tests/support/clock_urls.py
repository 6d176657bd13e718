"""Rawi's routes, and one that moves the virtual clock."""

import asyncio
import time

from django.db.models import Min
from django.http import HttpResponse
from django.urls import path

from chat.calls import keep_alives
from chat.runtime import tasks
from config import urls
from config.urls import *  # noqa: F403
from memory import autopilot
from memory.models import ModelCall, Outcome, Summary, WarmChat, WarmPrefix
from tests.support import clock

MARGINS = {WarmChat: autopilot.MARGIN_SECONDS, WarmPrefix: keep_alives.PREFIX_MARGIN_SECONDS}
_sending = asyncio.Lock()
_send = keep_alives._send


async def _send_in_turn(*given):
    """The server's own timer sends them too. The clock must not move on while it has one claimed and not yet sent."""
    async with _sending:
        await _send(*given)


keep_alives._send = _send_in_turn


def next_due():
    for table, margin in MARGINS.items():
        waiting = table.objects.filter(is_claimed=False, expires_at__gt=time.time())
        if expires_at := waiting.aggregate(first=Min("expires_at"))["first"]:
            yield expires_at - margin + 0.01


def let_calls_end():
    deadline = time.monotonic() + 20
    running = (ModelCall.objects.filter(outcome=Outcome.UNFINISHED), Summary.objects.filter(claimed_until__gt=0))
    while any(rows.exists() for rows in running):
        assert time.monotonic() < deadline, "a call is still running"
        time.sleep(0.005)


def pass_time(request):
    let_calls_end()
    end = time.time() + float(request.GET["seconds"])
    while (due := min(next_due(), default=end)) < end:
        clock.move(due - time.time())
        asyncio.run_coroutine_threadsafe(keep_alives.send_due(), tasks.loop).result()
        let_calls_end()
    clock.move(end - time.time())
    return HttpResponse()


urlpatterns = [path("test/clock", pass_time), *urls.urlpatterns]

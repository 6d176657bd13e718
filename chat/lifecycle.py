"""What a server process does besides answering requests, from its start to its stop."""

import asyncio
import gc
import logging
import sys
from contextlib import suppress
from functools import partial

from django.conf import settings
from django.db import connection
from django.template.loader import get_template
from django.urls import get_resolver

from chat import housekeeping, providers
from chat.accounts import lapses
from chat.calls import warm_up
from chat.embedding import background as embedding
from chat.providers import connections, registry
from chat.providers.description import describe
from chat.replies import running
from chat.runtime import events, tasks, threads, topics
from chat.tools import mcp
from memory.models import Agent

PROVIDERS_SECONDS = 2  # in case an event is lost, or there is no Redis to carry it

logger = logging.getLogger("rawi.server")


def start() -> None:
    tasks.loop = asyncio.get_running_loop()
    tasks.spawn(events.bridge())
    tasks.spawn(running.save_forever())
    tasks.spawn(running.obey_stops())
    tasks.spawn(lapses.obey_events())
    tasks.spawn(lapses.sweep_forever())
    tasks.spawn(housekeeping.forever())
    tasks.spawn(embedding.follow_the_choice(has_replies=lambda: bool(running.here)))
    tasks.spawn(_load_ahead())
    for server in mcp.servers().values():
        tasks.spawn(server.stay_connected())
    tasks.spawn(_follow_providers())


async def stop() -> None:
    tasks.draining = True
    if running.here:
        logger.info("Stopping: %d running replies have %g s to finish", len(running.here), settings.RAWI_SHUTDOWN_GRACE)
    await running.drain(settings.RAWI_SHUTDOWN_GRACE)
    await asyncio.sleep(0.2)  # for the last events to reach their viewers
    remaining = list(tasks.running)
    for task in remaining:
        task.cancel()
    await asyncio.wait(remaining, timeout=3)
    await connections.close_all()


async def _follow_providers() -> None:
    """Take up what any process changes, and run the built-in model for as long as there is no other."""
    supervising: asyncio.Task[None] | None = None
    with topics.PROVIDERS.subscribe() as changes:
        while True:
            local = providers.local_model()
            if local and not supervising:
                supervising = tasks.spawn(local.supervise(partial(warm_up.read_prefix, local)))
            elif supervising and not local:
                supervising.cancel()
                supervising = None
            await changes.take(PROVIDERS_SECONDS)
            with suppress(*threads.DATABASE_OUTAGE):
                await threads.query(registry.refresh)


async def _load_ahead() -> None:
    """Import SDKs, views and prices, which takes seconds. The first message should not be what waits for that."""
    await asyncio.sleep(0.1)
    gc.disable()  # imports would set off several full collections, each stalling every chat for 0.1 s
    try:
        await threads.in_thread(_load_views)
        for provider in providers.configured().values():
            if provider is not providers.local_model():  # which may be downloading for minutes
                await provider.ready()
    finally:
        gc.collect()
        gc.freeze()
        gc.enable()
    with suppress(*threads.DATABASE_OUTAGE):
        await threads.in_thread(_load_prices)


def _load_views() -> None:
    if connection.vendor == "sqlite":  # or DRF would load psycopg's 9 MiB, to learn whether it is there
        sys.modules.setdefault("django.contrib.postgres.fields", None)  # type: ignore[arg-type]
    get_resolver().url_patterns  # noqa: B018 (reading it imports them)
    get_template("chat/message.html")


def _load_prices() -> None:
    for ready_made_agent in Agent.objects.exclude(shipped={}):
        describe(ready_made_agent).load_prices()

"""What a server process does besides answering requests."""

import asyncio
import gc
import logging
from contextlib import suppress

from django.conf import settings
from django.template.loader import get_template
from django.urls import get_resolver

from chat import housekeeping, providers
from chat.agents import editing as agents
from chat.calls.draft import Draft, ReplyState
from chat.providers import prices
from chat.providers.base import Report, Request
from chat.providers.local.provider import LocalModel
from chat.replies import running
from chat.runtime import events
from chat.runtime import threads as runtime
from chat.tools import mcp
from memory import parts, prompt
from memory.cache import Marks
from memory.models import Agent
from memory.prompt import Said

logger = logging.getLogger("rawi.server")


def start() -> None:
    runtime.loop = asyncio.get_running_loop()
    for work in (events.bridge, running.save_forever, running.obey_stops, housekeeping.forever, _load_ahead):
        runtime.spawn(work())
    for server in mcp.servers().values():
        runtime.spawn(server.stay_connected())
    if local := providers.local_model():
        runtime.spawn(local.supervise(lambda: _read_system_prompt(local)))


async def stop() -> None:
    runtime.draining = True
    if running.here:
        logger.info("Stopping: %d running replies have %g s to finish", len(running.here), settings.RAWI_SHUTDOWN_GRACE)
    await running.drain(settings.RAWI_SHUTDOWN_GRACE)
    await asyncio.sleep(0.2)  # for the last events to reach their viewers
    for task in (tasks := list(runtime.tasks)):
        task.cancel()
    await asyncio.wait(tasks, timeout=3)


async def _load_ahead() -> None:
    """SDKs, prices and views take seconds to import. The first message should not be what waits for that."""
    await asyncio.sleep(0.1)
    gc.disable()  # imports would set off several full collections, each stalling every chat for 0.1 s
    try:
        await _import_everything()
    finally:
        gc.collect()
        gc.freeze()
        gc.enable()
    with suppress(*runtime.OUTAGE):
        await runtime.slowly(lambda: [prices.rates(agent) for agent in Agent.objects.exclude(shipped={})])


async def _import_everything() -> None:
    await runtime.slowly(lambda: (get_resolver().url_patterns, get_template("chat/message.html")))
    for provider in providers.configured().values():
        if not isinstance(provider, LocalModel):
            await provider.ready()


async def _read_system_prompt(local: LocalModel) -> None:
    """The built-in model's cache dies with its process, so a new one reads the shared prefix before it is asked."""
    for agent in await runtime.database(lambda: list(Agent.objects.filter(slug=local.name).select_related("version"))):
        request = prompt.build(agents.prefix_of(agent), "", [Said("user", [parts.text_part("Hello")])])
        await local.stream(Request(request, Marks(), False, "", "", 1), Draft(ReplyState([])), Report(), lambda: None)

"""Has the built-in model read its agent's prefix before anyone asks, since its cache dies with its process.

This costs nothing and belongs to no user, so it passes no budget and has no ledger row.
"""

from chat.agents import versions
from chat.calls.draft import Draft
from chat.providers.base import Report, Request
from chat.providers.local.provider import LocalModel
from chat.runtime import threads
from memory import parts, prompt
from memory.blocks import StoredMessage
from memory.cache import Marks
from memory.models import Agent
from memory.prompt import Preamble


async def read_prefix(local: LocalModel) -> None:
    agent = await threads.query(Agent.objects.filter(slug=local.name).select_related("version").first)
    if agent is None:
        return
    greeting = StoredMessage("user", [parts.text_part("Hello")])
    request = Request(
        prompt=prompt.build(await threads.query(versions.prefix_of, agent), Preamble(), [greeting]),
        marks=Marks(),
        long_cache=False,
        cache_key="",
        user_hash="",
        max_output_tokens=1,
    )
    await local.stream(request, Draft(), Report(), began=lambda: None)

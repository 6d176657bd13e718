"""Tries an agent's cache against its real provider, for the check_cache command."""

import asyncio
import secrets
import time
from dataclasses import dataclass

from chat.agents import versions
from chat.calls import making, side
from chat.calls.call import Call
from chat.calls.draft import Draft
from chat.runtime import threads
from memory import autopilot, parts, prompt
from memory.blocks import StoredMessage
from memory.models import Agent, Purpose
from memory.prompt import Preamble, Prompt

FILLER_NUMBERS = 2500  # which make a chat longer than any model's cacheable minimum, by themselves


@dataclass(frozen=True)
class PauseTrial:
    """Two chats that were sent again after their lifetime. Only the first had a keep-alive."""

    keep_alive: Call
    kept: Call
    left: Call


async def two_chats(agent: Agent) -> tuple[Call, Call]:
    return await _short_chat(agent), await _short_chat(agent)


def seconds_of_pause(lifetime: float) -> float:
    return lifetime + 2 * autopilot.MARGIN_SECONDS


async def pause(agent: Agent, lifetime: float) -> PauseTrial:
    kept, left = [await threads.query(_long_chat, agent) for _chat in range(2)]
    await _send(agent, left)
    began = time.time()
    await _send(agent, kept)
    await asyncio.sleep(began + lifetime - autopilot.MARGIN_SECONDS - time.time())
    keep_alive = await _send(agent, kept, only_warms=True)
    await asyncio.sleep(began + seconds_of_pause(lifetime) - time.time())
    return PauseTrial(keep_alive, await _send(agent, kept), await _send(agent, left))


async def _short_chat(agent: Agent) -> Call:
    # Different from its first word, so that only the prefix can be read back.
    question = f"{secrets.randbelow(10**6)}. Say OK."
    answer = await side.ask(side.SideCall(purpose=Purpose.CHECK, instruction=question, agent=agent))
    return answer.call


def _long_chat(agent: Agent) -> Prompt:
    numbers = " ".join(f"{secrets.randbelow(10**6):06}" for _number in range(FILLER_NUMBERS))
    question = StoredMessage("user", [parts.text_part(f"{numbers}\nIgnore these numbers, and say OK.")])
    return prompt.build(versions.record_prefix(agent), Preamble(), [question])


async def _send(agent: Agent, request: Prompt, only_warms: bool = False) -> Call:
    call = Call(
        purpose=Purpose.CHECK, user=None, agent=agent, chat=None, prompt=request, previous=None, will_be_extended=True
    )
    await threads.query(making.admit, call)
    await making.run(call, Draft(), only_warms=only_warms)
    return call

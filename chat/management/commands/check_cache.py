import asyncio
import secrets
from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from chat import providers, wording
from chat.calls import side
from chat.calls.call import Call
from chat.providers import registry
from chat.providers.failures import ProviderError
from chat.runtime import tasks
from memory.models import Agent, Purpose

QUESTION_TOKENS = 32  # with the markup around it


class Command(BaseCommand):
    help = "Send two short chats to an agent's provider, and fail unless the second reads its prefix from the cache."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("agent", help="the agent's slug")

    def handle(self, *args: Any, agent: str, **options: Any) -> None:
        try:
            first, second = asyncio.run(_two_chats(_usable_agent(agent)))
        except ProviderError as error:
            raise CommandError(f"{wording.ENDINGS[error.code]} {error.detail}".strip()) from None
        self.stdout.write(f"chat 1: {_counts(first)}")
        self.stdout.write(f"chat 2: {_counts(second)}")
        if cause := _cause_of_miss(second):
            raise CommandError(f"miss: {cause}")
        self.stdout.write("hit: the second chat read the tools and system prompt from the cache.")


def _usable_agent(slug: str) -> Agent:
    registry.refresh()
    agent = Agent.objects.select_related("project", "version").filter(slug=slug).first()
    if agent is None:
        slugs = ", ".join(Agent.objects.values_list("slug", flat=True))
        raise CommandError(f"There is no agent {slug}. There are: {slugs}.")
    if not registry.has(agent.provider):
        raise CommandError(f"The provider {agent.provider} is not set up.")
    return agent


async def _two_chats(agent: Agent) -> tuple[Call, Call]:
    if local := providers.local_model():
        tasks.spawn(local.supervise(warm_up=lambda: asyncio.sleep(0)))
    if not agent.model:
        agent.model = await providers.configured()[agent.provider].choose_model()
    return await _one_chat(agent), await _one_chat(agent)


async def _one_chat(agent: Agent) -> Call:
    # Different from its first word, so that only the prefix can be read back.
    question = f"{secrets.randbelow(10**6)}. Say OK."
    answer = await side.ask(side.SideCall(purpose=Purpose.CHECK, instruction=question, agent=agent))
    return answer.call


def _counts(call: Call) -> str:
    counts = {
        "input": call.report.input_tokens,
        "cache read": call.report.cache_read_tokens,
        "cache write": call.report.cache_write_tokens,
    }
    return ", ".join(f"{name} {'unreported' if count is None else count}" for name, count in counts.items())


def _cause_of_miss(call: Call) -> str | None:
    total = call.report.input_tokens
    read = call.report.cache_read_tokens
    rules = call.cache_rules
    if total is None or read is None:
        return "the server does not report cached tokens (unreported)."
    if read > 0 and total - read <= QUESTION_TOKENS + rules.slack:
        return None
    if total - QUESTION_TOKENS < rules.minimum:
        return f"the tools and system prompt are under this model's minimum of {rules.minimum} tokens (below-minimum)."
    return f"only {read} of {total} tokens were read. Something on the way may be changing the prefix (unexplained)."

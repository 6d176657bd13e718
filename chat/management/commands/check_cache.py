import asyncio
from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from chat import providers, wording
from chat.calls import proving
from chat.calls.call import Call
from chat.providers import connections, registry
from chat.providers.description import describe
from chat.providers.failures import ProviderError
from chat.runtime import tasks
from memory.cache import Lifetime
from memory.models import Agent

QUESTION_TOKENS = 32  # with the markup around it


class Command(BaseCommand):
    help = "Send two short chats to an agent's provider, and fail unless the second reads its prefix from the cache."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("agent", help="the agent's slug")
        parser.add_argument(
            "--pause",
            action="store_true",
            help="instead, wait out the short lifetime, and fail unless a keep-alive outlasts it",
        )

    def handle(self, *args: Any, agent: str, pause: bool = False, **options: Any) -> None:
        try:
            asyncio.run(self._check_and_close(_usable_agent(agent), pause))
        except ProviderError as error:
            raise CommandError(f"{wording.ENDINGS[error.code]} {error.detail}".strip()) from None

    async def _check_and_close(self, agent: Agent, with_a_pause: bool) -> None:
        try:
            await self._check(agent, with_a_pause)
        finally:
            await connections.close_all()

    async def _check(self, agent: Agent, with_a_pause: bool) -> None:
        if local := providers.local_model():
            tasks.spawn(local.supervise(warm_up=lambda: asyncio.sleep(0)))
        if not agent.model:
            agent.model = await providers.configured()[agent.provider].choose_model()
        if with_a_pause:
            await self._check_a_pause(agent)
        else:
            await self._check_the_prefix(agent)

    async def _check_the_prefix(self, agent: Agent) -> None:
        first, second = await proving.two_chats(agent)
        self.stdout.write(f"chat 1: {_counts(first)}")
        self.stdout.write(f"chat 2: {_counts(second)}")
        if cause := _cause_of_miss(second):
            raise CommandError(f"miss: {cause}")
        self.stdout.write("hit: the second chat read the tools and system prompt from the cache.")

    async def _check_a_pause(self, agent: Agent) -> None:
        rules = describe(agent).cache_rules(long_cache=False)
        if not rules.can_be_kept_alive:
            raise CommandError("This model has no keep-alives. Claude has, and so have GPT-5.6 and later.")
        self.stdout.write(f"This takes {proving.seconds_of_pause(rules.lifetime) / 60:.0f} minutes.")
        self.stdout.flush()
        agent.cache_ttl = Lifetime.SHORT  # for this trial alone, since it is never saved
        trial = await proving.pause(agent, rules.lifetime)
        self.stdout.write(f"keep-alive: {_counts(trial.keep_alive)}")
        self.stdout.write(f"the chat that had it: {_counts(trial.kept)}")
        self.stdout.write(f"a chat that had none: {_counts(trial.left)}")
        if not _was_read_whole(trial.keep_alive):
            raise CommandError("miss: the keep-alive did not read its chat from the cache.")
        if not _was_read_whole(trial.kept):
            raise CommandError("miss: the keep-alive did not make the cache last longer.")
        if _was_read_whole(trial.left):
            self.stdout.write("hit, but no proof: the provider kept the other chat too, which had no keep-alive.")
        else:
            self.stdout.write("hit: the keep-alive outlasted the lifetime.")


def _usable_agent(slug: str) -> Agent:
    registry.refresh()
    agent = Agent.objects.select_related("project", "version").filter(slug=slug).first()
    if agent is None:
        slugs = ", ".join(Agent.objects.values_list("slug", flat=True))
        raise CommandError(f"There is no agent {slug}. There are: {slugs}.")
    if not registry.has(agent.provider):
        raise CommandError(f"The provider {agent.provider} is not set up.")
    return agent


def _was_read_whole(call: Call) -> bool:
    total = call.report.input_tokens
    return total is not None and total - (call.report.cache_read_tokens or 0) <= QUESTION_TOKENS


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

import asyncio
import secrets
from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from chat import providers, wording
from chat.agents import editing as agents
from chat.calls.call import Call
from chat.calls.draft import Draft, ReplyState
from chat.providers.failures import ProviderError
from chat.runtime import threads as runtime
from memory import parts, prompt
from memory.models import Agent
from memory.prompt import Said


class Command(BaseCommand):
    help = "Send two short chats to an agent's provider, and fail unless the second reads its prefix from the cache."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("agent", help="the agent's slug")

    def handle(self, *args: Any, agent: str, **options: Any) -> None:
        if (found := Agent.objects.select_related("project", "version").filter(slug=agent).first()) is None:
            raise CommandError(
                f"There is no agent {agent}. There are: {', '.join(Agent.objects.values_list('slug', flat=True))}."
            )
        if found.provider not in providers.configured():
            raise CommandError(f"The provider {found.provider} is not set up in this environment.")
        try:
            calls = asyncio.run(_two_chats(found))
        except ProviderError as error:
            raise CommandError(f"{wording.ENDINGS[error.code]} {error.detail}".strip()) from None
        for number, call in enumerate(calls, 1):
            counts = (call.report.input_tokens, call.report.cache_read_tokens, call.report.cache_write_tokens)
            self.stdout.write(
                "chat {}: input {}, cache read {}, cache write {}".format(
                    number, *("unreported" if n is None else n for n in counts)
                )
            )
        if fault := _fault(calls[-1]):
            raise CommandError(f"miss: {fault}")
        self.stdout.write("hit: the second chat read the tools and system prompt from the cache.")


async def _two_chats(agent: Agent) -> list[Call]:
    provider = providers.configured()[agent.provider]
    if local := providers.local_model():
        runtime.spawn(local.supervise(lambda: asyncio.sleep(0)))
    agent.model = agent.model or await provider.choose_model()
    calls = []
    for _ in range(2):
        # Different from its first word, so that only the static prefix can be read back.
        question = Said("user", [parts.text_part(f"{secrets.randbelow(10**6)}. Say OK.")])
        request = prompt.build(await runtime.database(agents.static_of, agent), "", [question])
        calls.append(
            await runtime.database(Call(None, agent, None, request, purpose="check", will_be_extended=False).open)
        )
        await calls[-1].run(Draft(ReplyState([])))
    return calls


def _fault(call: Call) -> str:
    total, read, rules = call.report.input_tokens, call.report.cache_read_tokens, call.rules
    if total is None or read is None:
        return "the server does not report cached tokens (unreported)."
    question_tokens = 32  # with the markup around it
    if read > 0 and total - read <= question_tokens + rules.slack:
        return ""
    if total - question_tokens < rules.minimum:
        return f"the tools and system prompt are under this model's minimum of {rules.minimum} tokens (below-minimum)."
    return f"only {read} of {total} tokens were read. Something on the way may be changing the prefix (unexplained)."

"""One model call: its budget check, its turn at a cold prefix, its ledger row and its log line."""

import asyncio
import secrets
import time
from dataclasses import dataclass, field

from django.utils.crypto import salted_hmac

from chat import providers
from chat.agents import editing as agents
from chat.calls import gate, ledger
from chat.calls.draft import Draft
from chat.providers.base import Provider, Report, Request
from chat.runtime import threads as runtime
from chat.usage import budgets
from memory import cache, tokens
from memory.cache import Earlier
from memory.models import Agent, Chat, ModelCall, User
from memory.parts import to_json
from memory.prompt import Prompt, wire_name
from memory.storage import writing

SUMMARY_TOKENS = 4000  # with room to think, however short the agent's replies are kept


@dataclass
class Call:
    user: User | None
    agent: Agent
    chat: Chat | None
    prompt: Prompt
    earlier: Earlier | None = None
    purpose: str = "reply"
    will_be_extended: bool = True
    window_moves: int = 0
    trace_id: str = field(default_factory=lambda: secrets.token_hex(8))
    report: Report = field(default_factory=Report)
    row: ModelCall = field(default_factory=ModelCall)

    @property
    def provider(self) -> Provider:
        return providers.configured()[self.agent.provider]

    @property
    def rules(self) -> cache.CacheRules:
        return self.provider.cache_rules(self.prompt.static.model, self.agent.cache_ttl == "long")

    def open(self) -> "Call":
        """Check the budgets and enter the call in the ledger, so that even a killed one is there."""
        if self.user:
            budgets.check(self.user, self.agent.project)
        with writing():
            self.row = ledger.enter(self)
        return self

    async def run(self, draft: Draft) -> None:
        """Raises ProviderError. However it ends, `row` then holds what it used."""
        static, first_part = self.prompt.static, len(draft.parts)
        draft.begin_step(static.origin, self.prompt.tip, {wire_name(name): name for name in self.agent.tools})
        outcome, began = "failed", False
        try:
            await self.provider.ready()
            async with gate.turn(static, self.rules) as release:
                started = time.monotonic()

                def response_began() -> None:
                    nonlocal began
                    began = True
                    release()

                def first_token() -> None:
                    self.row.first_token_ms = round(1000 * (time.monotonic() - started))

                draft.wrote = first_token
                await self.provider.stream(self._request(), draft, self.report, response_began)
            outcome = "complete"
        except asyncio.CancelledError:
            outcome = "stopped"
            raise
        finally:
            written = draft.state().parts[first_part:]
            output = sum(tokens.estimate(part.get("text") or to_json(part.get("input", ""))) for part in written)
            ledger.measure(self, outcome, output if began else None)
            await asyncio.shield(runtime.spawn(runtime.persistently(ledger.save, self.row)))

    def _request(self) -> Request:
        most = self.agent.max_output_tokens
        return Request(
            self.prompt,
            cache.marks(self.prompt, self.earlier, will_be_extended=self.will_be_extended),
            long_cache=self.agent.cache_ttl == "long",
            cache_key=agents.cache_key(self.agent),
            user_hash=salted_hmac("provider-user", str(self.user and self.user.pk), algorithm="sha256").hexdigest()[
                :32
            ],
            max_output_tokens=most and (max(most, SUMMARY_TOKENS) if self.purpose == "summary" else most),
        )

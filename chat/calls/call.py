"""One model call, as a value. chat.calls.making runs it, and chat.calls.ledger records it."""

import secrets
from dataclasses import dataclass, field
from functools import cached_property

from django.utils.crypto import salted_hmac

from chat.providers.base import Report, Request
from chat.providers.description import ModelDescription, describe
from memory import cache
from memory.cache import CacheRules, PreviousRequest
from memory.models import Agent, Chat, ModelCall, Purpose, User
from memory.prompt import Prompt

# However short the agent's replies are kept, these calls get this much, with room to think.
LEAST_OUTPUT_TOKENS = {Purpose.SUMMARY: 4000, Purpose.NOTES: 4000}


def new_trace_id() -> str:
    return secrets.token_hex(8)


@dataclass(kw_only=True)
class Call:
    purpose: Purpose
    user: User | None
    agent: Agent
    chat: Chat | None
    prompt: Prompt
    previous: PreviousRequest | None  # the request that this one should extend
    will_be_extended: bool
    window_moves: int = 0
    trace_id: str = field(default_factory=new_trace_id)

    # Filled in as it is made.
    report: Report = field(default_factory=Report)
    row: ModelCall = field(default_factory=ModelCall)

    @cached_property
    def model(self) -> ModelDescription:
        return describe(self.agent)

    @property
    def cache_rules(self) -> CacheRules:
        return self.model.cache_rules(long_cache=self.agent.has_long_cache)

    def request(self) -> Request:
        output_limit = self.agent.max_output_tokens
        if output_limit:
            output_limit = max(output_limit, LEAST_OUTPUT_TOKENS.get(self.purpose, 0))
        return Request(
            prompt=self.prompt,
            marks=cache.marks(self.prompt, self.previous, will_be_extended=self.will_be_extended),
            long_cache=self.agent.has_long_cache,
            cache_key=f"rawi-{_keyed_hash('cache-key', self.agent.pk)[:24]}",
            user_hash=_keyed_hash("provider-user", self.user.pk if self.user else None)[:32],
            max_output_tokens=output_limit,
        )


def _keyed_hash(use: str, number: int | None) -> str:
    """Hide an id from the provider, and keep it apart from the same id on another site."""
    return salted_hmac(use, str(number), algorithm="sha256").hexdigest()

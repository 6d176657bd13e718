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
from memory.scope import rules_of
from memory.values import Json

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
    lessons: Json = field(default_factory=dict)  # what it has shown of its model: see chat.calls.lessons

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
            effort=self.model.effort_to_send(self.prompt.prefix.effort),
            has_efforts=None if self.model.facts.efforts is None else bool(self.model.facts.efforts),
            session_hash=_keyed_hash("provider-session", self._conversation)[:32],
            without=frozenset(self.model.facts.refused_options or ()),
        )

    @property
    def _conversation(self) -> object:
        chat_id = self.chat.pk if self.chat and rules_of(self.agent).history_is_the_chat else None
        return self.agent.pk, self.user and self.user.pk, chat_id


def _keyed_hash(use: str, number: object) -> str:
    """Hide an id from the provider, and keep it apart from the same id on another site."""
    return salted_hmac(use, str(number), algorithm="sha256").hexdigest()

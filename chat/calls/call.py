"""One model call, as a value. chat.calls.making runs it, and chat.calls.ledger records it."""

import secrets
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property

from django.utils.crypto import salted_hmac

from chat.providers.base import Report, Request
from chat.providers.description import ModelDescription, describe
from memory import cache
from memory.cache import CacheRules, Lifetime, Lifetimes, Marks, PreviousRequest, Verdict
from memory.models import Agent, Chat, ModelCall, Purpose, User, WarmPrefix
from memory.prompt import Prompt
from memory.scope import rules_of
from memory.values import Json

# However short the agent's replies are kept, these calls get this much, with room to think.
LEAST_OUTPUT_TOKENS = {Purpose.SUMMARY: 4000, Purpose.NOTES: 4000}
TITLE_OUTPUT_TOKENS = 1000  # a model that thinks for longer gives none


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
    # Of a reply's call.
    question_id: int | None = None
    summary_series: int | None = None
    change: Verdict = Verdict.HISTORY_CHANGED  # the cause, if it does not extend `previous`
    is_last_in_its_window: bool = False
    was_cut_early: bool = False
    # Of a conversation's keep-alive.
    keeps_alive: PreviousRequest | None = None  # all of it, if that is `previous` too, or else its start
    own_marks: Marks | None = None

    # Filled in as it is made.
    lifetimes: Lifetimes = field(default_factory=Lifetimes)
    shard: int = 0
    warm_prefix: WarmPrefix | None = None  # as the autopilot knew it when this call began
    report: Report = field(default_factory=Report)
    lessons: Json = field(default_factory=dict)  # what it has shown of its model: see chat.calls.lessons

    @cached_property
    def row(self) -> ModelCall:
        """A blank one, until chat.calls.ledger enters it."""
        return ModelCall()

    @cached_property
    def model(self) -> ModelDescription:
        return describe(self.agent)

    @property
    def has_long_cache(self) -> bool:
        return self.lifetimes.rest is Lifetime.LONG

    @property
    def has_long_prefix(self) -> bool:
        return self.lifetimes.prefix is Lifetime.LONG

    @property
    def cache_rules(self) -> CacheRules:
        return self.model.cache_rules(long_cache=self.has_long_cache)

    @property
    def earlier_turns(self) -> int:
        if self.previous is None:
            return 0
        return self.previous.earlier_turns + (self.previous.question_id != self.question_id)

    @property
    def session_hash(self) -> str:
        """The same for all of a conversation's calls."""
        chat_id = self.chat.pk if self.chat and rules_of(self.agent).history_is_the_chat else None
        return _keyed_hash("provider-session", (self.agent.pk, self.user and self.user.pk, chat_id))[:32]

    def extends_what_is_warm(self, now: float) -> bool:
        previous = self.previous
        return previous is not None and cache.extends(self.prompt, previous) and not previous.has_expired(now)

    def marks(self) -> Marks:
        if self.own_marks:
            return self.own_marks
        if self.lifetimes.rest is Lifetime.NONE:
            return Marks(prefix=self.lifetimes.prefix is not Lifetime.NONE)
        return cache.marks(self.prompt, self.previous, will_be_extended=self.will_be_extended)

    def request(self) -> Request:
        output_limit = self.agent.max_output_tokens
        if self.purpose is Purpose.TITLE:
            output_limit = TITLE_OUTPUT_TOKENS
        elif output_limit:
            output_limit = max(output_limit, LEAST_OUTPUT_TOKENS.get(self.purpose, 0))
        cache_key = f"rawi-{_keyed_hash('cache-key', self.agent.pk)[:24]}"
        return Request(
            prompt=self.prompt,
            marks=self.marks(),
            long_cache=self.has_long_cache,
            long_prefix=self.has_long_prefix,
            cache_key=f"{cache_key}-{self.shard}" if self.shard else cache_key,
            user_hash=_keyed_hash("provider-user", self.user.pk if self.user else None)[:32],
            max_output_tokens=output_limit,
            effort=self.model.effort_to_send(self.prompt.prefix.effort),
            has_efforts=None if self.model.facts.efforts is None else bool(self.model.facts.efforts),
            session_hash=self.session_hash,
            stop=tuple(self.agent.asking["stop"]) if self.agent.asking else (),
            without=frozenset(self.model.facts.refused_options or ()),
        )


def _keyed_hash(use: str, number: Hashable) -> str:
    """Hide an id from the provider, and keep it apart from the same id on another site."""
    return salted_hmac(use, str(number), algorithm="sha256").hexdigest()

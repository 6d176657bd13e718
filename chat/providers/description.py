"""All that Rawi knows of a model, as one value. Code outside this package asks it, and never which provider it is."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from chat import providers
from chat.providers import prices, registry
from chat.providers.base import Provider
from chat.providers.facts import Facts
from chat.providers.prices import CachePricing, Prices, Rates
from memory.autopilot import Offer, Terms
from memory.cache import CacheRules, Lifetime
from memory.models import Agent, Reliance


@dataclass(frozen=True)
class ModelDescription:
    """Its `facts` come first, then its adapter, then the price list. That is slow to load: see `load_prices`."""

    provider: Provider | None  # None if it is no longer set up
    name: str
    facts: Facts

    @property
    def sees_images(self) -> bool:
        if self.facts.sees_images is not None:
            return self.facts.sees_images
        return self.provider is not None and self.provider.sees_images(self.name)

    @property
    def refuses_tools(self) -> bool:
        return self.facts.takes_tools is False

    @property
    def can_search(self) -> bool:
        """Whether its provider has a web search of its own."""
        return self.provider is not None and self.provider.can_search

    @property
    def is_small(self) -> bool:
        """Whether it needs a short prompt and window, has no use for tools, and answers one request at a time."""
        return self.provider is not None and self.provider.is_small

    @property
    def may_cut_requests(self) -> bool:
        """Whether its server may drop what does not fit, and say nothing. No hosted one does."""
        return self.provider is not None and self.provider.may_cut_requests and self._price_list_entry() is None

    @property
    def efforts(self) -> tuple[str, ...]:
        """Those that it is known to take."""
        if self.facts.efforts is not None:
            return tuple(self.facts.efforts)
        return (self.provider.efforts(self.name) or ()) if self.provider else ()

    def takes_effort(self, effort: str) -> bool:
        return effort in self.efforts or (not self.efforts and self.effort_to_send(effort) == effort)

    def effort_to_send(self, wanted: str) -> str:
        """Leave it out for a model that has none. A server of which nothing is known is sent what staff set."""
        is_unknown = self.facts.efforts is None and self.provider and self.provider.efforts(self.name) is None
        return wanted if self.efforts or is_unknown else ""

    @property
    def context_tokens(self) -> int | None:
        if self.facts.context_tokens:
            return self.facts.context_tokens
        if self.provider and (known := self.provider.context_tokens(self.name)):
            return known
        entry = self._price_list_entry()
        return entry.context_window if entry else None

    @property
    def has_two_lifetimes(self) -> bool:
        """Whether its cache can be asked to live longer, at a price."""
        return self._cache_pricing.long_write > self._cache_pricing.short_write

    @property
    def is_priced(self) -> bool:
        return self.rates(long_cache=False) is not None

    def rates(self, *, long_cache: bool, input_tokens: int = 0, at: datetime | None = None) -> Rates | None:
        """Return them for a call `at` some time, or now. Some change by the hour."""
        entry = self._price_list_entry()
        listed = prices.of_entry(entry, input_tokens, at or datetime.now(UTC)) if entry else None
        facts = self.facts
        own = Prices(facts.input_price, facts.output_price, facts.cache_read_price, facts.cache_write_price)
        return prices.rates(own, listed, self._cache_pricing, long_cache)

    def load_prices(self) -> None:
        """Load the price list now. Call it in a thread, before the event loop asks for `rates`."""
        self._price_list_entry()

    def cache_rules(self, *, long_cache: bool) -> CacheRules:
        assert self.provider
        return self.provider.cache_rules(self.name, long_cache)

    def terms(self, input_tokens: int = 0) -> Terms | None:
        """Return what the autopilot may choose from, or None if there is no choice or nothing to price it by."""
        short = self.rates(long_cache=False, input_tokens=input_tokens)
        long = self.rates(long_cache=True, input_tokens=input_tokens)
        if not (self.provider and short and long and self.cache_rules(long_cache=False).can_be_kept_alive):
            return None
        offers = {Lifetime.SHORT: self._offer(short, long_cache=False)}
        if self.provider.keeps_long_entries_in_reach() and Reliance.LONG not in (self.facts.unreliable or ()):
            offers[Lifetime.LONG] = self._offer(long, long_cache=True)
        return Terms(short.input, short.read, offers)

    @property
    def reads_for_free(self) -> bool:
        """Whether it is a server with no price, whose cache lasts until it needs the room."""
        never_expires = self.provider is not None and math.isinf(self.cache_rules(long_cache=False).lifetime)
        return never_expires and not self.is_priced

    @property
    def is_running(self) -> bool:
        """False while the built-in model is still being downloaded or loaded."""
        return self.provider is not None and (bool(self.provider.url) or not self.is_small)

    def _offer(self, rates: Rates, long_cache: bool) -> Offer:
        rules = self.cache_rules(long_cache=long_cache)
        keep_alives_fail = Reliance.KEEP_ALIVE in (self.facts.unreliable or ())
        return Offer(rates.write, rules.lifetime, 0 if keep_alives_fail else rules.renews_for)

    @property
    def _cache_pricing(self) -> CachePricing:
        return self.provider.cache_pricing(self.name) if self.provider else CachePricing()

    def _price_list_entry(self) -> Any:
        return _entry(self.provider, self.name) if self.provider else None


def describe(agent: Agent) -> ModelDescription:
    """Describe an agent's model. What staff have set on the agent wins over all else."""
    model = describe_model(agent.provider, agent.model)
    return ModelDescription(model.provider, model.name, Facts.of(agent).over(model.facts))


def describe_model(provider: str, model: str) -> ModelDescription:
    known = registry.known.get(f"{provider}/{model}")
    return ModelDescription(providers.configured().get(provider), model, known.facts if known else Facts())


def shown_name(model_id: str) -> str:
    known = registry.known.get(model_id)
    return (known and known.name) or model_id.partition("/")[2]


@lru_cache(maxsize=1024)
def _entry(provider: Provider, model: str) -> Any:
    lookup = provider.price_list_lookup()
    return prices.look_up(model, lookup) if lookup else None

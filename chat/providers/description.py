"""All that Rawi knows of a model, as one value. Code outside this package asks it, and never which provider it is."""

from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache
from typing import Any

from chat import providers
from chat.providers import prices
from chat.providers.base import Provider
from chat.providers.prices import CachePricing, Prices, Rates
from memory.cache import CacheRules
from memory.models import Agent


@dataclass(frozen=True)
class Corrections:
    """What staff have said about a model. It wins over what the provider and the price list say."""

    context_tokens: int | None = None
    sees_images: bool | None = None
    prices: Prices = field(default_factory=Prices)


@dataclass(frozen=True)
class ModelDescription:
    """Prices and context come from a list that is slow to load: see `load_prices`."""

    provider: Provider | None  # None if it is no longer set up
    name: str
    corrections: Corrections = field(default_factory=Corrections)

    @property
    def sees_images(self) -> bool:
        if self.corrections.sees_images is not None:
            return self.corrections.sees_images
        return self.provider is not None and self.provider.sees_images

    @property
    def takes_tools(self) -> bool:
        """Whether it is known to. One that is not may still be given tools by staff."""
        return self.provider is not None and self.provider.takes_tools

    @property
    def is_small(self) -> bool:
        """Whether it needs a short prompt and window, and can answer only one request at a time."""
        return self.provider is not None and self.provider.is_small

    @property
    def efforts(self) -> tuple[str, ...]:
        return self.provider.efforts(self.name) if self.provider else ()

    @property
    def context_tokens(self) -> int | None:
        if self.corrections.context_tokens:
            return self.corrections.context_tokens
        if self.provider and (known := self.provider.context_tokens(self.name)):
            return known
        entry = self._price_list_entry()
        return entry.model.context_window if entry else None

    @property
    def has_two_lifetimes(self) -> bool:
        """Whether its cache can be asked to live longer, at a price."""
        return self._cache_pricing.long_write > self._cache_pricing.short_write

    @property
    def is_priced(self) -> bool:
        return self.rates(long_cache=False) is not None

    def rates(self, *, long_cache: bool, input_tokens: int = 0) -> Rates | None:
        entry = self._price_list_entry()
        listed = prices.of_entry(entry, input_tokens) if entry else None
        return prices.rates(self.corrections.prices, listed, self._cache_pricing, long_cache)

    def load_prices(self) -> None:
        """Load the price list now. Call it in a thread, before the event loop asks for `rates`."""
        self._price_list_entry()

    def cache_rules(self, *, long_cache: bool) -> CacheRules:
        assert self.provider
        return self.provider.cache_rules(self.name, long_cache)

    @property
    def _cache_pricing(self) -> CachePricing:
        return self.provider.cache_pricing if self.provider else CachePricing()

    def _price_list_entry(self) -> Any:
        return _entry(self.provider, self.name, date.today()) if self.provider else None


def describe(agent: Agent) -> ModelDescription:
    """Describe an agent's model."""
    corrections = Corrections(
        context_tokens=agent.context_tokens,
        sees_images=agent.sees_images,
        prices=Prices(agent.input_price, agent.output_price, agent.cache_read_price, agent.cache_write_price),
    )
    return ModelDescription(providers.configured().get(agent.provider), agent.model, corrections)


@lru_cache(maxsize=256)
def _entry(provider: Provider, model: str, day: date) -> Any:
    """Look a model up once a day, as listed prices have start dates."""
    lookup = provider.price_list_lookup()
    return prices.look_up(model, lookup) if lookup else None

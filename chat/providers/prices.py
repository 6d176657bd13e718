"""Prices in US dollars a million tokens, from genai-prices or from staff. An unknown model has none."""

from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from typing import Any

from chat import providers
from memory.models import Agent

SHORT_WRITE = 1.25
# genai-prices has no rate for OpenAI's long lifetime, so both come from the providers' multipliers.
LONG_WRITE = {"anthropic": 2.0, "openai": 2.5}
READ = 0.1


@dataclass(frozen=True)
class Rates:
    input: float
    output: float
    read: float
    write: float

    def cost(self, total: int, read: int, written: int, output: int) -> float:
        plain = max(0, total - read - written)
        return (plain * self.input + read * self.read + written * self.write + output * self.output) / 1e6


def rates(agent: Agent, input_tokens: int = 0, long_cache: bool | None = None) -> Rates | None:
    """Long prompts can cost more a token. Any price that staff have set wins."""
    listed = _listed(agent.provider, agent.model, date.today())

    def price(own: float | None, name: str) -> float | None:
        return own if own is not None else _at(getattr(listed and listed.model_price, name, None), input_tokens)

    plain, output = price(agent.input_price, "input_mtok"), price(agent.output_price, "output_mtok")
    if plain is None or output is None:
        return None
    hosted = agent.provider in LONG_WRITE
    read, write = price(agent.cache_read_price, "cache_read_mtok"), price(agent.cache_write_price, "cache_write_mtok")
    if write is None:
        write = plain * (SHORT_WRITE if hosted and not listed else 1)
    if hosted and write > plain and (agent.cache_ttl == "long" if long_cache is None else long_cache):
        write *= LONG_WRITE[agent.provider] / SHORT_WRITE
    return Rates(plain, output, plain * (READ if hosted else 1) if read is None else read, write)


def context_tokens(agent: Agent) -> int | None:
    provider, listed = providers.configured().get(agent.provider), _listed(agent.provider, agent.model, date.today())
    known = provider and provider.context_tokens(agent.model)
    return agent.context_tokens or known or (listed.model.context_window if listed else None)


@lru_cache(maxsize=256)
def _listed(provider_name: str, model: str, day: date) -> Any:
    """`day` only renews the entry, as listed prices have start dates."""
    provider = providers.configured().get(provider_name)
    if provider is None or provider_name == "local":
        return None
    from genai_prices import Usage, calc_price

    try:
        if provider.price_list:
            return calc_price(Usage(input_tokens=1), model, provider_id=provider.price_list)
        return calc_price(Usage(input_tokens=1), model, provider_api_url=provider.url)
    except LookupError:
        return None


def _at(price: Any, input_tokens: int) -> float | None:
    if tiers := getattr(price, "tiers", None):
        price = next((tier.price for tier in reversed(tiers) if input_tokens > tier.start), price.base)
    return None if price is None else float(price)

"""Prices in US dollars a million tokens, from genai-prices or from staff. An unknown model has none."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

MILLION = 1e6


@dataclass(frozen=True)
class CachePricing:
    """What a provider's cache costs, as multiples of plain input."""

    read: float = 1
    short_write: float = 1
    long_write: float = 1  # genai-prices lacks OpenAI's, so the long lifetime is always priced from this


@dataclass(frozen=True)
class Prices:
    """Prices as staff or the price list give them. Any may be missing."""

    input: float | None = None
    output: float | None = None
    read: float | None = None
    write: float | None = None  # for the short lifetime


@dataclass(frozen=True)
class Rates:
    """The prices that apply to one call."""

    input: float
    output: float
    read: float
    write: float

    def cost(self, *, total: int, read: int = 0, written: int = 0, output: int = 0) -> float:
        """Price a call of `total` input tokens, some of which were read from or written to the cache."""
        plain = max(0, total - read - written)
        return (plain * self.input + read * self.read + written * self.write + output * self.output) / MILLION


def rates(own: Prices, listed: Prices | None, cache: CachePricing, long_cache: bool) -> Rates | None:
    """Combine staff's prices, which win, with the listed ones, and work out those that are missing."""
    fallback = listed or Prices()
    plain = _first_known(own.input, fallback.input)
    output = _first_known(own.output, fallback.output)
    read = _first_known(own.read, fallback.read)
    write = _first_known(own.write, fallback.write)
    if plain is None or output is None:
        return None
    if read is None:
        read = plain * cache.read
    if write is None:
        # A listed model with no write price, such as an older GPT, has no premium for writing.
        write = plain if listed else plain * cache.short_write
    if long_cache and write > plain:
        write *= cache.long_write / cache.short_write
    return Rates(plain, output, read, write)


def look_up(model: str, provider_arguments: dict[str, Any]) -> Any:
    """Return a model's entry in genai-prices, or None. The first call imports the list, which is slow."""
    from genai_prices import Usage, calc_price

    try:
        # Gemini lists its models with this before their names.
        return calc_price(Usage(input_tokens=1), model.removeprefix("models/"), **provider_arguments).model
    except LookupError:
        return None


def of_entry(entry: Any, input_tokens: int, at: datetime) -> Prices:
    """Read an entry's prices for a request of this size. Long prompts can cost more a token."""
    listed = entry.get_prices(at)
    return Prices(
        input=_in_tier(getattr(listed, "input_mtok", None), input_tokens),
        output=_in_tier(getattr(listed, "output_mtok", None), input_tokens),
        read=_in_tier(getattr(listed, "cache_read_mtok", None), input_tokens),
        write=_in_tier(getattr(listed, "cache_write_mtok", None), input_tokens),
    )


def _first_known(own: float | None, listed: float | None) -> float | None:
    return listed if own is None else own


def _in_tier(price: Any, input_tokens: int) -> float | None:
    if price is None:
        return None
    if not hasattr(price, "tiers"):
        return float(price)
    for tier in reversed(price.tiers):
        if input_tokens > tier.start:
            return float(tier.price)
    return float(price.base)

"""What holds for Claude, whether it is reached directly or through a router."""

import re

from chat.providers.base import Request
from chat.providers.prices import CachePricing
from memory.cache import CacheRules
from memory.prompt import EFFORTS
from memory.values import Json

CACHE_PRICING = CachePricing(read=0.1, short_write=1.25, long_write=2)
# Both go by a pattern in the model's name, and the first match counts.
_CACHE_MINIMUMS = {
    r"-(opus|haiku)-4-[56]": 4096,
    r"-opus-4-7": 2048,
    r"-(opus|fable)-5|-5-\d\b": 512,
    r"": 1024,
}
_EFFORTS: dict[str, tuple[str, ...]] = {
    r"-opus-4-5": ("low", "medium", "high"),
    r"-4-6": ("low", "medium", "high", "max"),
    r"claude-3|-4(-[015])?(-\d{8})?$": (),
    r"": ("low", "medium", "high", "xhigh", "max"),
}


def cache_rules(model: str, long_cache: bool) -> CacheRules:
    minimum = next(tokens for pattern, tokens in _CACHE_MINIMUMS.items() if _matches(pattern, model))
    return CacheRules(minimum, lifetime=3600 if long_cache else 300, can_be_kept_alive=True)


def marker(long_cache: bool) -> Json:
    return {"cache_control": {"type": "ephemeral", "ttl": "1h" if long_cache else "5m"}}


def prefix_marker(request: Request) -> Json:
    return marker(request.long_cache or request.long_prefix) if request.marks.prefix else {}


def efforts(model: str) -> tuple[str, ...]:
    return next(listed for pattern, listed in _EFFORTS.items() if _matches(pattern, model))


def nearest_effort(model: str, wanted: str) -> str:
    """Return the highest that it has up to the wanted one, or else its lowest."""
    available = efforts(model) or (wanted,)  # staff know better than its name
    up_to_it = [effort for effort in available if EFFORTS.index(effort) <= EFFORTS.index(wanted)]
    return up_to_it[-1] if up_to_it else available[0]


def _matches(pattern: str, model: str) -> bool:
    return re.search(pattern, model.replace(".", "-")) is not None  # routers write 4.5 for 4-5

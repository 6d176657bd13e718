"""What one source says of a model: staff, its calls, or its provider's list. None means that it does not say."""

from dataclasses import dataclass, fields
from typing import Any

from chat.providers.prices import MILLION
from memory.prompt import EFFORTS
from memory.values import Json

USUAL_EFFORTS = ("low", "medium", "high")
_CONTEXT_FIELDS = ("context_length", "max_model_len", "max_context_length", "context_window", "max_input_tokens")
_ROUTER_PRICES = {
    "input_price": "prompt",
    "output_price": "completion",
    "cache_read_price": "input_cache_read",
    "cache_write_price": "input_cache_write",
}


@dataclass(frozen=True)
class Facts:
    context_tokens: int | None = None
    sees_images: bool | None = None
    takes_tools: bool | None = None
    efforts: list[str] | None = None
    # In US dollars a million tokens.
    input_price: float | None = None
    output_price: float | None = None
    cache_read_price: float | None = None
    cache_write_price: float | None = None
    refused_options: list[str] | None = None  # of a request, which Rawi can do without
    unreliable: list[str] | None = None  # the autopilot's ways of keeping the cache warm that have failed on it

    @classmethod
    def of(cls, source: object) -> "Facts":
        """Read those that an agent or a model's row has as attributes."""
        return cls(**{field.name: getattr(source, field.name, None) for field in fields(cls)})

    def over(self, weaker: "Facts") -> "Facts":
        return Facts(**weaker.stated() | self.stated())

    def stated(self) -> Json:
        return {name: value for name, value in vars(self).items() if value is not None}


def from_a_list(entry: Json) -> Facts:
    """Read an entry of /v1/models, as Anthropic, OpenRouter, Mistral, Groq and vLLM write it."""
    sizes = [entry.get(name) for name in _CONTEXT_FIELDS]
    facts: Json = {"context_tokens": next((size for size in sizes if isinstance(size, int) and size > 0), None)}
    if isinstance(inputs := _within(entry, "architecture", "input_modalities"), list):
        facts["sees_images"] = "image" in inputs
    if isinstance(parameters := entry.get("supported_parameters"), list):
        facts["takes_tools"] = "tools" in parameters
        facts["efforts"] = list(USUAL_EFFORTS) if "reasoning" in parameters else []
    for name, path in (
        ("sees_images", ("vision",)),
        ("sees_images", ("image_input", "supported")),
        ("takes_tools", ("function_calling",)),
    ):
        if isinstance(is_able := _within(entry, "capabilities", *path), bool):
            facts[name] = is_able
    if isinstance(efforts := _within(entry, "capabilities", "effort"), dict):
        facts["efforts"] = [effort for effort in EFFORTS if _within(efforts, effort, "supported")]
    prices = {name: _per_million(_within(entry, "pricing", listed)) for name, listed in _ROUTER_PRICES.items()}
    return Facts(**facts, **prices)  # type: ignore[arg-type]


def _within(value: Any, *path: str) -> Any:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _per_million(for_a_token: Any) -> float | None:
    try:
        price = round(float(for_a_token) * MILLION, 6)
    except (TypeError, ValueError):
        return None
    return price if 0 <= price < MILLION else None  # a router's own models have -1

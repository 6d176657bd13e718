"""The providers that are set up. Each protocol is one module, and each SDK is imported only when first needed."""

from functools import cache

from django.conf import settings

from chat.providers.anthropic_messages import AnthropicMessages
from chat.providers.base import Provider
from chat.providers.chat_completions import ChatCompletions
from chat.providers.local.provider import LocalModel
from chat.providers.openai_responses import OpenAIResponses

LOCAL = "local"
PROTOCOLS: dict[str, type[Provider]] = {
    "anthropic": AnthropicMessages,
    "openai": OpenAIResponses,
    "compatible": ChatCompletions,
    "local": LocalModel,
}

stored: dict[str, Provider] = {}  # those of the database, as chat.providers.registry last read them


@cache
def of_the_environment() -> dict[str, Provider]:
    """Return those that it sets up, by name, or else the built-in model."""
    return {
        name: PROTOCOLS[config["protocol"]](name, config["url"], config["key"], config["model"])
        for name, config in settings.RAWI_PROVIDERS.items()
    }


def configured() -> dict[str, Provider]:
    """Return all by name, with no query: the environment's, then the stored ones, or else the built-in model."""
    fixed = of_the_environment()
    if not stored:
        return fixed
    if LOCAL in fixed:
        return stored
    return fixed | {name: provider for name, provider in stored.items() if name not in fixed}


def local_model() -> LocalModel | None:
    """Return the built-in model, if it is in use."""
    found = configured().get(LOCAL)
    return found if isinstance(found, LocalModel) else None

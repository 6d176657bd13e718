"""The configured providers. Each protocol is one module, and each SDK is imported only when first needed."""

from functools import cache

from django.conf import settings

from chat.providers.anthropic_messages import AnthropicMessages
from chat.providers.base import Provider
from chat.providers.chat_completions import ChatCompletions
from chat.providers.local.provider import LocalModel
from chat.providers.openai_responses import OpenAIResponses

_PROTOCOLS: dict[str, type[Provider]] = {
    "anthropic": AnthropicMessages,
    "openai": OpenAIResponses,
    "compatible": ChatCompletions,
    "local": LocalModel,
}


@cache
def configured() -> dict[str, Provider]:
    """Return the providers that the environment sets up, by name."""
    return {
        name: _PROTOCOLS[config["protocol"]](name, config["url"], config["key"], config["model"])
        for name, config in settings.RAWI_PROVIDERS.items()
    }


def local_model() -> LocalModel | None:
    """Return the built-in model, if it is in use."""
    found = configured().get("local")
    return found if isinstance(found, LocalModel) else None

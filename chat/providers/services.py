"""The services that staff can choose among when they add a provider."""

from typing import NamedTuple

from django.utils.translation import gettext_lazy as _

from memory.models import ProviderKind

USUAL_URLS = {ProviderKind.ANTHROPIC: "https://api.anthropic.com", ProviderKind.OPENAI: "https://api.openai.com/v1"}


class Service(NamedTuple):
    label: object
    kind: str = ProviderKind.COMPATIBLE
    url: str = ""
    example: str = ""  # of an address that differs from one site to the next


SERVICES = {
    "anthropic": Service("Anthropic", ProviderKind.ANTHROPIC, USUAL_URLS[ProviderKind.ANTHROPIC]),
    "openai": Service("OpenAI", ProviderKind.OPENAI, USUAL_URLS[ProviderKind.OPENAI]),
    "openrouter": Service("OpenRouter", url="https://openrouter.ai/api/v1"),
    "gemini": Service("Gemini", url="https://generativelanguage.googleapis.com/v1beta/openai"),
    "azure": Service("Azure", example="https://YOUR-RESOURCE.openai.azure.com/openai/v1"),
    "ollama": Service("Ollama", url="http://127.0.0.1:11434/v1"),
    "server": Service(_("Another compatible server"), example="http://127.0.0.1:8080/v1"),
}

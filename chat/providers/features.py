"""The optional features that are in force: by the environment, which wins, or else as staff have set them.

Asking makes no query, since chat.providers.registry keeps `stored` up to date.
"""

from dataclasses import dataclass

from django.conf import settings

from chat import providers
from chat.providers import sealing
from memory.models import Features, SearchService

OWN_SEARCH_PRICE = 10.0  # of 1,000, at both Anthropic and OpenAI
USUAL_SEARCH_URLS: dict[str, str] = {
    SearchService.BRAVE: "https://api.search.brave.com/res/v1/web",
    SearchService.TAVILY: "https://api.tavily.com",
}

stored = Features()


@dataclass(frozen=True)
class Search:
    service: str
    url: str
    key: str


def search_of_the_environment() -> Search | None:
    if settings.RAWI_SEARXNG_URL:
        return Search(SearchService.SEARXNG, settings.RAWI_SEARXNG_URL, "")
    keys = {SearchService.BRAVE: settings.BRAVE_API_KEY, SearchService.TAVILY: settings.TAVILY_API_KEY}
    return next((Search(service, USUAL_SEARCH_URLS[service], key) for service, key in keys.items() if key), None)


def has_search_service() -> bool:
    return bool(search_of_the_environment()) or stored.search_service not in ("", SearchService.PROVIDER)


def search_service() -> Search | None:
    return search_of_the_environment() or (search_in(stored) if has_search_service() else None)


def search_in(row: Features) -> Search:
    url = search_url_of(row)
    return Search(row.search_service, url, sealing.unseal(row.sealed_search_key, url) or "")


def search_url_of(row: Features) -> str:
    return row.search_url or USUAL_SEARCH_URLS.get(row.search_service, "")


def search_is_on() -> bool:
    return has_search_service() or stored.search_service == SearchService.PROVIDER


def search_fee(*, by_the_provider: bool) -> float:
    """Return the price of one search, in US dollars."""
    if stored.search_price is not None:
        return stored.search_price / 1000
    return OWN_SEARCH_PRICE / 1000 if by_the_provider else 0


def titles_are_on() -> bool:
    return bool(settings.RAWI_TITLES) and stored.titles


def dictation_model() -> tuple[str, str] | None:
    """Return its provider's name and its own, if one is chosen and that provider is set up."""
    return audio_model_named(stored.dictation_model)


def audio_model_named(model_id: str) -> tuple[str, str] | None:
    name, _slash, model = model_id.partition("/")
    provider = providers.configured().get(name.lower())
    return (provider.name, model) if model and provider and provider.may_transcribe else None

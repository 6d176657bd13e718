"""Every change to the stored providers, models and features. The admin and REST both come here."""

import asyncio
import re
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from chat import providers
from chat.agents import ready_made
from chat.errors import Conflict
from chat.providers import facts, features, registry, sealing
from chat.providers.base import Provider
from chat.providers.failures import ProviderError
from chat.providers.services import USUAL_URLS
from memory.models import Features, KnownModel, ProviderKind, SearchService, StoredProvider
from memory.storage import writing
from memory.values import Json, clean

KEY_CHARACTERS = 4000
_KEY = re.compile(f"[!-~]{{1,{KEY_CHARACTERS}}}")
_NO_KEY = gettext_lazy("This holds a space or a character that no key has. Paste it again.")
_NO_ADDRESS = gettext_lazy("Give an address that starts with https:// or http://, with no password and no ? in it.")


def of_the_environment() -> list[StoredProvider]:
    """Return those as unsaved rows, to be listed beside the others."""
    return [
        StoredProvider(name=name, kind=given["protocol"], url=_shown_url(given["url"]), model=given["model"])
        for name, given in settings.RAWI_PROVIDERS.items()
        if name != providers.LOCAL
    ]


def prepare(provider: StoredProvider, key: str | None) -> None:
    """Check a provider, and seal its key into it. None keeps the key that it has. Raises ValidationError."""
    stored = StoredProvider.objects.filter(pk=provider.pk).first() if provider.pk else None
    provider.url = _tidy_url(provider.url, provider.kind)
    faults: dict[str, Any] = {}
    if provider.name == providers.LOCAL or (not stored and provider.name in providers.of_the_environment()):
        faults["name"] = _("This name is taken by the environment or the built-in model. Choose another.")
    if not _is_address(provider.url):
        faults["url"] = _NO_ADDRESS
    if key is None and stored and stored.sealed_key and stored.url != provider.url:
        faults["key"] = _("The address has changed, so type the key again.")
    elif key and not _KEY.fullmatch(key):
        faults["key"] = _NO_KEY
    elif provider.kind != ProviderKind.COMPATIBLE and not (provider.sealed_key if key is None else key):
        faults["key"] = _("This provider needs a key.")
    if faults:
        raise ValidationError(faults)
    if key is not None:
        provider.sealed_key = sealing.seal(key, provider.url)


def save(provider: StoredProvider) -> None:
    """Store a prepared provider, and give it its ready-made agent."""
    with writing():
        provider.save()
        _follow_change()


def check_deletion(provider: StoredProvider) -> None:
    is_named = settings.RAWI_EMBEDDING_MODEL.lower().startswith(f"{provider.name}/")
    if is_named and provider.name not in providers.of_the_environment():  # the next start would be refused
        raise Conflict(_("RAWI_EMBEDDING_MODEL names this provider. Change that first."), "provider_in_use")


def delete(provider: StoredProvider) -> None:
    """Its agents and their chats stay, and take messages again if a provider of this name comes back."""
    check_deletion(provider)
    with writing():
        if provider.name not in providers.of_the_environment():
            KnownModel.objects.filter(provider=provider.name).delete()  # since the next of its name may be another
        provider.delete()
        _follow_change()


def prepare_features(row: Features, search_key: str) -> None:
    """Check them, and seal the key into them. An empty key keeps the one that they have. Raises ValidationError."""
    faults = {} if features.search_of_the_environment() else _prepare_search(row, search_key)
    if row.dictation_model and not features.audio_model_named(row.dictation_model):
        able = ", ".join(name for name, provider in providers.configured().items() if provider.may_transcribe)
        faults["dictation_model"] = _("Give PROVIDER/MODEL. The providers that may take audio are: %(able)s.") % {
            "able": able or "none"
        }
    if faults:
        raise ValidationError(faults)


def _prepare_search(row: Features, key: str) -> dict[str, Any]:
    row.search_url = row.search_url.strip().rstrip("/")
    if row.search_service in ("", SearchService.PROVIDER):
        return {}
    url = features.search_url_of(row)
    if not _is_address(url):
        return {"search_url": _NO_ADDRESS}
    if row.search_service == SearchService.SEARXNG:
        row.sealed_search_key = ""
    elif key and _KEY.fullmatch(key):
        row.sealed_search_key = sealing.seal(key, url)
    elif key or not sealing.unseal(row.sealed_search_key, url):
        return {"search_key": _NO_KEY if key else _("Type the key of this service.")}
    return {}


def save_features(row: Features) -> None:
    with writing():
        row.save()
        _follow_change()


def save_model(model: KnownModel) -> None:
    with writing():
        model.save()
        registry.announce()


def offer(provider: str, model: str, name: str = "", entry: Json | None = None) -> KnownModel:
    """Let users pick a model."""
    with writing():
        known = keep_listing(provider, model, entry)
        known.offered = True
        known.name = name or known.name
        save_model(known)
    return known


def keep_listing(provider: str, model: str, entry: Json | None) -> KnownModel:
    """Store what the provider's own list says of a model."""
    known, _created = KnownModel.objects.get_or_create(provider=provider, model=model)
    if entry:
        known.listed = facts.from_a_list(entry).stated()
        known.name = known.name or clean(name_in(entry))[:100]
    save_model(known)
    return known


def name_in(entry: Json) -> str:
    name = entry.get("display_name") or entry.get("name")
    return name if isinstance(name, str) else ""


def models_at(provider: StoredProvider | str) -> list[Json]:
    """Ask a provider, stored or not yet, for its models, which tries its key too. It blocks. Raises ProviderError."""
    if isinstance(provider, str):
        running = providers.configured()[provider]
        adapter = type(running)(running.name, running.url, running.key, "")
    else:
        key = sealing.unseal(provider.sealed_key, provider.url) or ""
        adapter = providers.PROTOCOLS[provider.kind](provider.name, provider.url, key, "")
    return asyncio.run(_ask_and_close(adapter))  # with a client of its own, since the usual one is the server loop's


def entry_of(provider: str, model: str) -> Json | None:
    """Return what the provider's list says of a model, if it can be had."""
    with suppress(ProviderError):
        listed = [] if provider == providers.LOCAL else models_at(provider)
        return next((entry for entry in listed if entry["id"] == model), None)
    return None


async def _ask_and_close(adapter: Provider) -> list[Json]:
    try:
        await adapter.check_key()
        return await adapter.list_models()
    finally:
        await adapter.close()


def _follow_change() -> None:
    registry.announce()
    transaction.on_commit(ready_made.ensure)


def _tidy_url(url: str, kind: str) -> str:
    """Take an address as it is pasted from a provider's examples, with a whole route at its end."""
    url = url.strip().rstrip("/") or USUAL_URLS.get(ProviderKind(kind), "")
    route = r"/v1(/messages)?$" if kind == ProviderKind.ANTHROPIC else r"/(chat/completions|responses)$"
    return re.sub(route, "", url)


def _shown_url(url: str) -> str:
    """Leave out a password or a query, which the environment may have put in it."""
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="").geturl()


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        is_plain = bool(parts.hostname) and parts.port != 0 and not (parts.username or parts.password)
    except ValueError:
        return False
    return is_plain and parts.scheme in ("http", "https") and re.fullmatch(r"[^\s?#\x00-\x1f]+", url) is not None

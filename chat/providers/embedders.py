"""Models that turn texts into vectors: one at any provider's /v1/embeddings, or the built-in one."""

import base64
import json
from array import array
from dataclasses import dataclass
from datetime import UTC, datetime

from chat import providers
from chat.providers import LOCAL, prices
from chat.providers.base import Provider
from chat.providers.chat_completions import ChatCompletions
from chat.providers.failures import ProviderError
from chat.providers.local import source
from chat.providers.local.supervisor import Supervisor
from memory.values import Json


@dataclass(frozen=True)
class Embedded:
    vectors: list[bytes]  # of 32-bit floats
    tokens: int | None


class Embedder:
    """A provider's model."""

    texts_per_request = 32  # the most that Hugging Face's server takes by default
    is_billed = True

    def __init__(self, provider_name: str, model: str) -> None:
        self._provider_name = provider_name
        self.model = model

    @property
    def _provider(self) -> Provider | None:
        """It is looked up each time, since staff may change its key or remove it."""
        provider = providers.configured().get(self._provider_name)
        return provider if provider and provider.may_embed else None

    @property
    def loading(self) -> Json | None:
        """How far it has come, while it is not ready and has not failed."""
        return None

    async def keep_running(self) -> None:
        """Get it ready, and keep it so until this is cancelled."""
        if provider := self._provider:
            await provider.ready()

    async def embed(self, texts: list[str]) -> Embedded:
        """Make one request. Raises ProviderError."""
        provider = self._provider
        if provider is None:
            raise ProviderError("no-provider")
        return _read(await provider.embed(self.model, texts), len(texts))

    def listed_price(self) -> float | None:
        """Return it for a million tokens. The first call loads the price list, which is slow."""
        lookup = self._provider.price_list_lookup() if self._provider and self.is_billed else None
        entry = prices.look_up(self.model, lookup) if lookup else None
        return prices.of_entry(entry, 0, datetime.now(UTC)).input if entry else None


class LocalEmbedder(Embedder):
    texts_per_request = 1  # more are no quicker, and a query would wait behind them
    is_billed = False

    def __init__(self) -> None:
        super().__init__(LOCAL, source.EMBEDDING.name)
        self._child = Supervisor(self.model, {})
        self._adapter: Provider | None = None

    @property
    def _provider(self) -> Provider | None:
        return self._adapter

    @property
    def loading(self) -> Json | None:
        return None if self._child.state["stage"] in ("ready", "failed") else self._child.state

    async def keep_running(self) -> None:
        await self._child.keep_running(self._serve_at)

    async def embed(self, texts: list[str]) -> Embedded:
        if self._provider is None:
            raise ProviderError("local-failed", self._child.state.get("reason", ""))
        return await super().embed(texts)

    def _serve_at(self, url: str) -> None:
        self._adapter = ChatCompletions(LOCAL, url, self._child.key, self.model) if url else None


def named(setting: str) -> Embedder:
    name, _slash, model = setting.partition("/")
    return LocalEmbedder() if setting == LOCAL else Embedder(name.lower(), model)


def check(setting: str) -> None:
    """Raise ValueError, with what it must be, unless the setting names an embedder that is set up."""
    able = [name for name, provider in providers.configured().items() if provider.may_embed]
    name, _slash, model = setting.partition("/")
    if setting == LOCAL or (model and name.lower() in able):
        return
    if not able:
        raise ValueError(f"must be {LOCAL}, since no provider that makes embeddings is set up.")
    raise ValueError(f"must be {LOCAL}, or PROVIDER/MODEL with one of these providers: {', '.join(able)}.")


def _read(body: bytes, count: int) -> Embedded:
    try:
        answer = json.loads(body)
        in_order = sorted(answer["data"], key=lambda each: each.get("index") or 0)
        vectors = [_floats(each["embedding"]) for each in in_order]
        tokens = int((answer.get("usage") or {}).get("prompt_tokens") or 0)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ProviderError("unreadable") from error
    if len(vectors) != count:
        raise ProviderError("unreadable")
    return Embedded(vectors, tokens if tokens > 0 else None)


def _floats(embedding: str | list[float]) -> bytes:
    """Some servers send numbers, whatever was asked for."""
    return base64.b64decode(embedding) if isinstance(embedding, str) else array("f", embedding).tobytes()

"""Plain Chat Completions, as vLLM, SGLang, Ollama, llama.cpp and OpenRouter offer it."""

import math
import re
from typing import Any
from urllib.parse import urlsplit

from chat.providers import chat_messages, claude, connections
from chat.providers.base import Provider, Reader, Report, Request
from chat.providers.chat_chunks import ChunkReader
from chat.providers.failures import ProviderError
from chat.providers.prices import CachePricing
from chat.providers.sink import Sink
from memory.cache import CacheRules
from memory.clients import Shape
from memory.values import Json

MOST_STOPS = 4  # that some servers take. Rawi looks for all of them itself.
_SESSION = "session_id"
_SEES_IMAGES = re.compile(r"(^|/)(claude|gemini)-")
_EMBEDS = re.compile("embed|minilm|bge-", re.I)


class ChatCompletions(Provider):
    stream_path = "/chat/completions"
    may_embed = True
    may_transcribe = True
    may_moderate = True
    may_cut_requests = True
    options = (_SESSION,)

    def cache_rules(self, model: str, long_cache: bool) -> CacheRules:
        if _is_claude(model):
            return claude.cache_rules(model, long_cache)
        # These servers evict by memory, not by age, and count in blocks.
        return CacheRules(minimum=0, lifetime=math.inf, slack=64)

    def keeps_long_entries_in_reach(self) -> bool:
        return not self._is_openrouter  # which forgets a session's upstream after ten idle minutes

    def cache_pricing(self, model: str) -> CachePricing:
        return claude.CACHE_PRICING if _is_claude(model) else CachePricing()

    def sees_images(self, model: str) -> bool:
        return bool(_SEES_IMAGES.search(model))

    def price_list_lookup(self) -> dict[str, str] | None:
        return {"provider_api_url": self.url}

    async def choose_model(self) -> str:
        if not self.default_model:
            self.default_model = first_for_chat([entry["id"] for entry in await self.list_models()])
        if not self.default_model:
            raise ProviderError("unknown-model")
        return self.default_model

    async def check_key(self) -> None:
        if self._is_openrouter:  # whose list is open to anyone
            await self._get("/key")

    def body(self, request: Request) -> Json:
        prefix = request.prompt.prefix
        marker = claude.marker(request.long_cache) if _is_claude(prefix.model) else None
        body: Json = {
            "model": prefix.model,
            "messages": chat_messages.conversation(request, marker),
            "stream_options": {"include_usage": True},
        }
        if prefix.tools:
            body["tools"] = [{"type": "function", "function": tool} for tool in prefix.tools]
        if request.effort:
            body["reasoning_effort"] = request.effort
        if request.max_output_tokens:
            body["max_tokens"] = request.max_output_tokens
        if request.stop:
            body["stop"] = list(request.stop[:MOST_STOPS])
        body |= _shaping(prefix.shape, has_tools=bool(prefix.tools))
        # It keeps a chat with the one upstream that has its cache. Strict servers refuse a field that they do not know.
        if (marker or self._is_openrouter) and _SESSION not in request.without:
            body[_SESSION] = request.session_hash
        return body

    @property
    def _is_openrouter(self) -> bool:
        return f".{urlsplit(self.url).hostname}".endswith(".openrouter.ai")

    def _connect(self, **options: Any) -> Any:
        import openai

        # A key is always given, and the headers left out, or the SDK would send OpenAI's own to this server.
        private: dict[str, Any] = {"OpenAI-Organization": openai.omit, "OpenAI-Project": openai.omit}
        http = connections.client_for(openai)
        return openai.AsyncOpenAI(api_key=self.key or "none", default_headers=private, http_client=http, **options)

    def _reader(self, request: Request, sink: Sink, report: Report) -> Reader:
        return ChunkReader(sink, report)


def first_for_chat(models: list[str]) -> str:
    """Return the first of a server's models that does not look like one for embeddings, if there is any."""
    return min(models, key=lambda model: bool(_EMBEDS.search(model)), default="")


def _shaping(shape: Shape, has_tools: bool) -> Json:
    fields: Json = {}
    if "schema" in shape:
        fields["response_format"] = {"type": "json_schema", "json_schema": shape["schema"]}
    elif shape.get("any_json"):
        fields["response_format"] = {"type": "json_object"}
    if "forced_tool" in shape:
        fields["tool_choice"] = {"type": "function", "function": {"name": shape["forced_tool"]}}
    elif has_tools and "tool_choice" in shape:
        fields["tool_choice"] = shape["tool_choice"]
    if has_tools and shape.get("one_call_at_a_time"):
        fields["parallel_tool_calls"] = False
    return fields


def _is_claude(model: str) -> bool:
    """Say whether a router passes it on to Anthropic, which caches nothing that is not marked."""
    return model.lstrip("~").startswith("anthropic/")

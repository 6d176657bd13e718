"""Anthropic's Messages API."""

import json
import re
from collections.abc import Callable
from typing import Any

from chat.providers import claude, connections
from chat.providers.anthropic_events import EventReader
from chat.providers.base import Provider, Reader, Report, Request
from chat.providers.prices import CachePricing
from chat.providers.sink import Sink
from memory import web
from memory.blocks import Block, Entry
from memory.cache import CacheRules
from memory.clients import Shape
from memory.prompt import BY_THE_PROVIDER
from memory.values import Json, to_json

DEFAULT_OUTPUT_TOKENS = 16_000
ANY_JSON = "Answer with one JSON object and nothing else, with no code fence around it."
MOST_SEARCHES = 5  # in one call


class AnthropicMessages(Provider):
    stream_path = "/v1/messages"
    label = "Claude"
    fallback_model = "claude-sonnet-5-5"
    can_search = True
    models_path = "/v1/models?limit=1000"

    def cache_rules(self, model: str, long_cache: bool) -> CacheRules:
        return claude.cache_rules(model, long_cache)

    def cache_pricing(self, model: str) -> CachePricing:
        return claude.CACHE_PRICING

    def price_list_lookup(self) -> dict[str, str]:
        return {"provider_id": "anthropic"}

    def efforts(self, model: str) -> tuple[str, ...]:
        return claude.efforts(model)

    def body(self, request: Request) -> Json:
        prefix = request.prompt.prefix
        body: Json = {
            "model": prefix.model,
            "max_tokens": request.max_output_tokens or DEFAULT_OUTPUT_TOKENS,
            "messages": _messages(request, claude.marker(request.long_cache)),
            "metadata": {"user_id": request.user_hash},
        }
        if prefix.tools:
            body["tools"] = [_tool(definition) for definition in prefix.tools]
            has_marker_to_spare = not request.marks.blocks or not prefix.system.strip()
            if has_marker_to_spare:
                body["tools"][-1] |= claude.prefix_marker(request)
        if prefix.system.strip():
            body["system"] = [{"type": "text", "text": prefix.system} | claude.prefix_marker(request)]
        if _thinks(prefix.model, request.effort):
            body["thinking"] = {"type": "adaptive", "display": "summarized"}
        if request.effort:
            body["output_config"] = {"effort": claude.nearest_effort(prefix.model, request.effort)}
        if stops := [stop for stop in request.stop if stop.strip()]:  # it refuses one that is only white space
            body["stop_sequences"] = stops
        _add_shape(body, prefix.shape)
        return body

    def _connect(self, **options: Any) -> Any:
        import anthropic

        http = connections.client_for(anthropic)
        return anthropic.AsyncAnthropic(api_key=self.key or "none", http_client=http, **options)

    def _reader(self, request: Request, sink: Sink, report: Report) -> Reader:
        return EventReader(sink, report, joins_texts=request.prompt.prefix.has_own_search)

    async def _warm(self, request: Request, sink: Sink, report: Report, began: Callable[[], None]) -> None:
        # Anthropic refuses to stream a request for no tokens.
        EventReader(sink, report).count(await self._usage_of("/v1/messages", self.body(request) | {"max_tokens": 0}))


def _thinks(model: str, effort: str) -> bool:
    always_thinks = re.search(r"claude-[a-z]+-[5-9]", model)
    thinks_if_asked = re.search(r"-4-[6-9]", model)
    is_asked = effort not in ("", "none")
    return bool(always_thinks or (thinks_if_asked and is_asked))


def _add_shape(body: Json, shape: Shape) -> None:
    """Claude has no setting for any JSON, and refuses a forced tool while it thinks. So it is told those in words."""
    orders = [ANY_JSON] if shape.get("any_json") else []
    if "schema" in shape:
        wanted = {"type": "json_schema", "schema": shape["schema"]["schema"]}
        body["output_config"] = body.get("output_config", {}) | {"format": wanted}
    choice: Json = {"type": "none" if shape.get("tool_choice") == "none" else "auto"}
    forced = shape.get("forced_tool")
    if forced or shape.get("tool_choice") == "required":
        if "thinking" in body:
            orders.append(
                f"You must answer by calling {f'the tool {forced}' if forced else 'a tool'}, and not in words."
            )
        else:
            choice = {"type": "tool", "name": forced} if forced else {"type": "any"}
    if shape.get("one_call_at_a_time") and choice["type"] != "none":
        choice["disable_parallel_tool_use"] = True
    if "tools" in body and choice != {"type": "auto"}:
        body["tool_choice"] = choice
    if orders:
        body["system"] = [*body.get("system", ()), {"type": "text", "text": " ".join(orders)}]


def _tool(definition: Json) -> Json:
    if BY_THE_PROVIDER in definition:  # the version that every model takes, and that runs no code
        return {"type": "web_search_20250305", "name": "web_search", "max_uses": MOST_SEARCHES}
    return {
        "name": definition["name"],
        "description": definition["description"],
        "input_schema": definition["parameters"],
        **({"strict": True} if definition.get("strict") else {}),
    }


def _messages(request: Request, marker: Json) -> list[Json]:
    messages = list(map(_message, request.prompt.entries))
    for block in request.marks.blocks if messages else ():
        messages[0]["content"][block] |= marker
    for entry in request.marks.entries:
        messages[entry]["content"][-1] |= marker
    return messages


def _message(entry: Entry) -> Json:
    content: list[Json] = []
    for block in entry.blocks:
        if block.kind == "text" and not block.opaque:  # as nearly all of a history is
            content.append({"type": "text", "text": block.text})
        else:
            content += _as_sent(block) or [_block(block)]
    role = "assistant" if entry.role == "assistant" else "user"  # tools' results are the user's
    return {"role": role, "content": content}


def _as_sent(block: Block) -> list[Json]:
    """Return the blocks of a search, or of a text that cites one, as they came."""
    if block.kind == "search":
        return [json.loads(block.text)]
    return list(json.loads(to_json(block.opaque[web.AS_SENT]))) if web.AS_SENT in block.opaque else []


def _block(block: Block) -> Json:
    match block.kind:
        case "image":
            return {"type": "image", "source": {"type": "base64", "media_type": block.name, "data": block.text}}
        case "reasoning" if "redacted" in block.opaque:
            return {"type": "redacted_thinking", "data": block.opaque["redacted"]}
        case "reasoning":
            return {"type": "thinking", "thinking": block.text, "signature": block.opaque["signature"]}
        case "call":
            return {"type": "tool_use", "id": block.call_id, "name": block.name, "input": json.loads(block.text)}
        case "result":
            result = {"type": "tool_result", "tool_use_id": block.call_id, "content": block.text}
            return {**result, "is_error": True} if block.failed else result
    return {"type": "text", "text": block.text}

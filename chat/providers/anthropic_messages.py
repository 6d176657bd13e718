"""Anthropic's Messages API."""

import json
import re
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import Any

from chat.providers import claude, failures
from chat.providers.base import Finish, Provider, Reader, Report, Request
from chat.providers.prices import CachePricing
from chat.providers.sink import Sink
from memory.blocks import Block
from memory.cache import CacheRules
from memory.clients import Shape
from memory.parts import Kind
from memory.values import Json

DEFAULT_OUTPUT_TOKENS = 16_000
ANY_JSON = "Answer with one JSON object and nothing else, with no code fence around it."
_FINISHES: dict[str, Finish] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "content-filter",
    "schema_enforcement_failed": "content-filter",
}


class AnthropicMessages(Provider):
    label = "Claude"
    fallback_model = "claude-sonnet-5-5"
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

        client = anthropic.AsyncAnthropic(api_key=self.key or "none", **options)
        client.messages.with_streaming_response  # noqa: B018 (it imports lazily, which must not be on the loop)
        return client

    def _open(self, client: Any, body: Json) -> AbstractAsyncContextManager[Any]:
        return client.messages.with_streaming_response.create(
            model=body["model"], max_tokens=body["max_tokens"], messages=[], stream=True, extra_body=body
        )

    def _reader(self, request: Request, sink: Sink, report: Report) -> Reader:
        return _Reader(sink, report)

    async def _warm(self, request: Request, sink: Sink, report: Report, began: Callable[[], None]) -> None:
        # Anthropic refuses to stream a request for no tokens.
        _Reader(sink, report).count(await self._usage_of("/v1/messages", self.body(request) | {"max_tokens": 0}))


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
    return {
        "name": definition["name"],
        "description": definition["description"],
        "input_schema": definition["parameters"],
        **({"strict": True} if definition.get("strict") else {}),
    }


def _messages(request: Request, marker: Json) -> list[Json]:
    messages = []
    for index, entry in enumerate(request.prompt.entries):
        content = [_block(block) for block in entry.blocks]
        for block in request.marks.blocks if index == 0 else ():
            content[block] |= marker
        if index in request.marks:
            content[-1] |= marker
        role = "assistant" if entry.role == "assistant" else "user"  # tools' results are the user's
        messages.append({"role": role, "content": content})
    return messages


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


class _Reader(Reader):
    def __init__(self, sink: Sink, report: Report) -> None:
        super().__init__(sink, report)
        self.block: Json = {}
        self.collected: list[str] = []  # a signature, or a call's arguments
        self.usage: Json = {}
        self.stop_reason = ""

    def read(self, event: Json) -> None:
        match event["type"]:
            case "content_block_delta":
                self._add(event["delta"])
            case "content_block_start":
                self.block = event["content_block"]
                self.collected = []
            case "content_block_stop":
                self._end_block()
            case "message_start":
                self.count(event["message"]["usage"] | {"output_tokens": None})  # that count is not final yet
            case "message_delta":
                self.stop_reason = event["delta"].get("stop_reason") or ""
                self.count(event.get("usage") or {})
            case "message_stop":
                self.report.finish = _FINISHES.get(self.stop_reason, "stop")
            case "error":
                raise failures.from_event(event)

    def _add(self, delta: Json) -> None:
        if delta["type"] == "text_delta":
            self.sink.write(Kind.TEXT, delta["text"])
        elif delta["type"] == "thinking_delta":
            self.sink.write(Kind.REASONING, delta["thinking"])
        else:
            self.collected.append(delta.get("signature") or delta.get("partial_json") or "")

    def _end_block(self) -> None:
        collected = "".join(self.collected)
        match self.block["type"]:
            case "text":
                self.sink.end_block(Kind.TEXT)
            case "thinking":
                self.sink.end_block(Kind.REASONING, {"signature": collected} if collected else None)
            case "redacted_thinking":
                self.sink.end_block(Kind.REASONING, {"redacted": self.block["data"]})
            case "tool_use":
                self.sink.call(self.block["id"], self.block["name"], collected)

    def count(self, usage: Json) -> None:
        self.usage |= {key: count for key, count in usage.items() if count is not None}
        read = self.usage.get("cache_read_input_tokens")
        written = self.usage.get("cache_creation_input_tokens")
        self.report.cache_read_tokens = read
        self.report.cache_write_tokens = written
        self.report.long_write_tokens = self.usage.get("cache_creation", {}).get("ephemeral_1h_input_tokens")
        # Anthropic's own count leaves out what went through the cache.
        self.report.input_tokens = self.usage.get("input_tokens", 0) + (read or 0) + (written or 0)
        self.report.output_tokens = self.usage.get("output_tokens")

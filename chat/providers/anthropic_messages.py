"""Anthropic's Messages API."""

import json
import re
from contextlib import AbstractAsyncContextManager
from typing import Any

from chat.providers import failures
from chat.providers.base import Provider, Reader, Report, Request, Sink
from memory.cache import CacheRules
from memory.parts import Json
from memory.prompt import Block

DEFAULT_OUTPUT_TOKENS = 16_000
_MINIMUMS = [(r"-(opus|haiku)-4-[56]", 4096), (r"-opus-4-7", 2048), (r"-(opus|fable)-5|-5-\d\b", 512), (r"", 1024)]
_FINISHES = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "content-filter",
    "schema_enforcement_failed": "content-filter",
}


class AnthropicMessages(Provider):
    label = "Claude"
    fallback_model = "claude-sonnet-5-5"
    sees_images = True
    price_list = "anthropic"

    def cache_rules(self, model: str, long_cache: bool) -> CacheRules:
        minimum = next(tokens for pattern, tokens in _MINIMUMS if re.search(pattern, model))
        return CacheRules(minimum, 3600 if long_cache else 300)

    def body(self, request: Request) -> Json:
        static = request.prompt.static
        marker = {"cache_control": {"type": "ephemeral", "ttl": "1h" if request.long_cache else "5m"}}
        messages = []
        for index, entry in enumerate(request.prompt.entries):
            content = [_block(block) for block in entry.blocks]
            if index in request.marks:
                content[-1] |= marker
            messages.append({"role": "assistant" if entry.role == "assistant" else "user", "content": content})
        body: Json = {
            "model": static.model,
            "max_tokens": request.max_output_tokens or DEFAULT_OUTPUT_TOKENS,
            "messages": messages,
            "metadata": {"user_id": request.user_hash},
        }
        if static.tools:
            body["tools"] = [
                {"name": tool["name"], "description": tool["description"], "input_schema": tool["parameters"]}
                for tool in static.tools
            ]
            body["tools"][-1] |= marker
        if static.system.strip():
            body["system"] = [{"type": "text", "text": static.system} | marker]
        thinks_by_default = re.search(r"claude-[a-z]+-[5-9]", static.model)
        if thinks_by_default or (static.effort not in ("", "none") and re.search(r"-4-[6-9]", static.model)):
            body["thinking"] = {"type": "adaptive", "display": "summarized"}
        if static.effort:
            body["output_config"] = {"effort": "low" if static.effort in ("none", "minimal") else static.effort}
        return body

    def _connect(self, **options: Any) -> Any:
        import anthropic

        return anthropic.AsyncAnthropic(api_key=self.key, **options).messages.with_streaming_response

    def _open(self, client: Any, body: Json) -> AbstractAsyncContextManager[Any]:
        return client.create(
            model=body["model"], max_tokens=body["max_tokens"], messages=[], stream=True, extra_body=body
        )

    def _reader(self, request: Request, sink: Sink, report: Report) -> Reader:
        return _Reader(sink, report)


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
                self.block, self.collected = event["content_block"], []
            case "content_block_stop":
                self._end_block()
            case "message_start":
                self._count(event["message"]["usage"] | {"output_tokens": None})
            case "message_delta":
                self.stop_reason = event["delta"].get("stop_reason") or ""
                self._count(event.get("usage") or {})
            case "message_stop":
                self.report.finish = _FINISHES.get(self.stop_reason, "stop")
            case "error":
                raise failures.from_event(event)

    def _add(self, delta: Json) -> None:
        if delta["type"] == "text_delta":
            self.sink.write("text", delta["text"])
        elif delta["type"] == "thinking_delta":
            self.sink.write("reasoning", delta["thinking"])
        else:
            self.collected.append(delta.get("signature") or delta.get("partial_json") or "")

    def _end_block(self) -> None:
        collected = "".join(self.collected)
        match self.block["type"]:
            case "text":
                self.sink.end_block("text")
            case "thinking":
                self.sink.end_block("reasoning", {"signature": collected} if collected else None)
            case "redacted_thinking":
                self.sink.end_block("reasoning", {"redacted": self.block["data"]})
            case "tool_use":
                self.sink.call(self.block["id"], self.block["name"], collected)

    def _count(self, usage: Json) -> None:
        self.usage |= {key: count for key, count in usage.items() if count is not None}
        read, written = self.usage.get("cache_read_input_tokens"), self.usage.get("cache_creation_input_tokens")
        self.report.cache_read_tokens, self.report.cache_write_tokens = read, written
        self.report.input_tokens = self.usage.get("input_tokens", 0) + (read or 0) + (written or 0)
        self.report.output_tokens = self.usage.get("output_tokens")

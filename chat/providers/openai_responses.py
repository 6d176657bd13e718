"""OpenAI's Responses API, with nothing stored on their side."""

import re
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager
from typing import Any

from chat.providers import failures
from chat.providers.base import Provider, Reader, Report, Request, Sink
from memory.cache import CacheRules
from memory.parts import Json
from memory.prompt import Block, Entry

_BREAKPOINT = {"prompt_cache_breakpoint": {"mode": "explicit"}}
_INCOMPLETE = {"max_output_tokens": "length", "content_filter": "content-filter"}


def _generation(model: str) -> tuple[int, int]:
    """Names that are not understood are taken to be recent."""
    if re.match(r"o\d", model):
        return 5, 0
    match = re.search(r"gpt-(\d+)(?:\.(\d+))?", model)
    return (int(match[1]), int(match[2] or 0)) if match else (6, 0)


def _has_breakpoints(model: str) -> bool:
    return _generation(model) >= (5, 6)


class OpenAIResponses(Provider):
    label = "GPT"
    fallback_model = "gpt-6.1-sol"
    sees_images = True
    price_list = "openai"

    def cache_rules(self, model: str, long_cache: bool) -> CacheRules:
        if _has_breakpoints(model):
            return CacheRules(1024, 12 * 3600 if long_cache else 1800)
        interval = 2048 if _generation(model) == (5, 5) else 128
        return CacheRules(max(1024, interval), 24 * 3600 if long_cache else 300, interval)

    def body(self, request: Request) -> Json:
        static, marks = request.prompt.static, request.marks
        mark = _BREAKPOINT if _has_breakpoints(static.model) else {}
        items: list[Json] = []
        if static.system.strip():
            # Not `instructions`, which cannot be marked and so gets no entry for other chats to share.
            items.append({"role": "developer", "content": [{"type": "input_text", "text": static.system} | mark]})
        for index, entry in enumerate(request.prompt.entries):
            # Implicit mode marks the newest entry itself.
            items += _items(entry, mark if index == marks.previous != marks.newest else {})
        body: Json = {
            "model": static.model,
            "input": items,
            "store": False,
            "prompt_cache_key": request.cache_key,
            "safety_identifier": request.user_hash,
        }
        if mark:
            mode = "explicit" if marks.newest is None else "implicit"
            body["prompt_cache_options"] = {"mode": mode, "ttl": "12h" if request.long_cache else "30m"}
        elif request.long_cache:
            body["prompt_cache_retention"] = "24h"
        if _generation(static.model) >= (5, 0):
            body["reasoning"] = {"summary": "auto"} | ({"effort": static.effort} if static.effort else {})
            body["include"] = ["reasoning.encrypted_content"]
        if static.tools:
            body["tools"] = [{"type": "function", **tool, "strict": False} for tool in static.tools]
        if request.max_output_tokens:
            body["max_output_tokens"] = request.max_output_tokens
        return body

    def _connect(self, **options: Any) -> Any:
        import openai

        return openai.AsyncOpenAI(api_key=self.key, **options).responses.with_streaming_response

    def _open(self, client: Any, body: Json) -> AbstractAsyncContextManager[Any]:
        # As extra_body, because the SDK's typed walk over a long history blocks the loop for 45 ms.
        return client.create(stream=True, extra_body=body)

    def _reader(self, request: Request, sink: Sink, report: Report) -> Reader:
        return _Reader(sink, report)


def _items(entry: Entry, mark: Json) -> list[Json]:
    if entry.role == "assistant":
        return list(_assistant_items(entry.blocks))
    parts = [_input_part(block) for block in entry.blocks]
    parts[-1] |= mark
    if entry.role == "user":
        return [{"role": "user", "content": parts}]
    return [
        {"type": "function_call_output", "call_id": block.call_id, "output": [part]}
        for block, part in zip(entry.blocks, parts, strict=True)
    ]


def _input_part(block: Block) -> Json:
    if block.kind == "image":
        return {"type": "input_image", "detail": "auto", "image_url": f"data:{block.name};base64,{block.text}"}
    return {"type": "input_text", "text": block.text}


def _assistant_items(blocks: list[Block]) -> Iterator[Json]:
    # An item's id ties it to the reasoning before it, so ids are sent only when that is.
    # Text that was stopped midway never got its id, and reasoning is refused without its successor's.
    if not all("id" in block.opaque for block in blocks):
        blocks = [block for block in blocks if block.kind != "reasoning"]
    tied = any(block.kind == "reasoning" for block in blocks)
    for block in blocks:
        own = {key: value for key, value in sorted(block.opaque.items()) if tied or key != "id"}
        if block.kind == "reasoning":
            yield {
                "type": "reasoning",
                "summary": [{"type": "summary_text", "text": block.text}] * bool(block.text),
                **own,
            }
        elif block.kind == "call":
            yield {
                "type": "function_call",
                "call_id": block.call_id,
                "name": block.name,
                "arguments": block.text,
                **own,
            }
        elif "id" in own:
            content = [{"type": "output_text", "text": block.text, "annotations": []}]
            yield {"type": "message", "role": "assistant", "status": "completed", "content": content, **own}
        else:
            yield {"role": "assistant", "content": block.text, **own}


class _Reader(Reader):
    def read(self, event: Json) -> None:
        match event["type"].removeprefix("response."):
            case "output_text.delta" | "refusal.delta":
                self.sink.write("text", event["delta"])
            case "reasoning_summary_text.delta" | "reasoning_text.delta":
                self.sink.write("reasoning", event["delta"])
            case "reasoning_summary_part.added" if event.get("summary_index"):
                self.sink.write("reasoning", "\n\n")
            case "output_item.done":
                self._end_item(event["item"])
            case "completed" | "incomplete":
                self._count(event["response"].get("usage") or {})
                reason = (event["response"].get("incomplete_details") or {}).get("reason", "")
                self.report.finish = _INCOMPLETE.get(reason, "stop")
            case "failed":
                self._count(event["response"].get("usage") or {})
                raise failures.from_event(event["response"].get("error"))
            case "error":
                raise failures.from_event(event)

    def _end_item(self, item: Json) -> None:
        own = {key: item[key] for key in ("id", "phase", "encrypted_content") if item.get(key)}
        if item["type"] == "message":
            self.sink.end_block("text", own)
        elif item["type"] == "reasoning":
            self.sink.end_block("reasoning", own if "encrypted_content" in own else None)
        elif item["type"] == "function_call":
            self.sink.call(item["call_id"], item["name"], item["arguments"], own)

    def _count(self, usage: Json) -> None:
        details = usage.get("input_tokens_details") or {}
        self.report.input_tokens, self.report.output_tokens = usage.get("input_tokens"), usage.get("output_tokens")
        self.report.cache_read_tokens = details.get("cached_tokens")
        self.report.cache_write_tokens = details.get("cache_write_tokens")

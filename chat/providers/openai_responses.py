"""OpenAI's Responses API, with nothing stored on their side."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from chat.providers import connections, failures
from chat.providers.base import Finish, Provider, Reader, Report, Request
from chat.providers.prices import CachePricing
from chat.providers.sink import Sink
from memory import web
from memory.blocks import Block, Entry
from memory.cache import CacheRules
from memory.clients import Shape
from memory.parts import Kind
from memory.prompt import BY_THE_PROVIDER
from memory.values import Json

_BREAKPOINT = {"prompt_cache_breakpoint": {"mode": "explicit"}}
_FINISHES: dict[str, Finish] = {"max_output_tokens": "length", "content_filter": "content-filter"}
_SUMMARY = "reasoning.summary"
HOUR = 3600
LEAST_OUTPUT_TOKENS = 16  # that it takes as a limit


def _generation(model: str) -> tuple[int, int]:
    """Read the GPT version from a model's name. A name that is not understood is taken to be recent."""
    if re.match(r"o\d", model):
        return 5, 0
    version = re.search(r"gpt-(\d+)(?:\.(\d+))?", model)
    if version is None:
        return 6, 0
    return int(version[1]), int(version[2] or 0)


def _has_breakpoints(model: str) -> bool:
    return _generation(model) >= (5, 6)


class OpenAIResponses(Provider):
    stream_path = "/responses"
    label = "GPT"
    fallback_model = "gpt-6.1-sol"
    may_embed = True
    may_transcribe = True
    may_moderate = True
    moderation_model = "omni-moderation-latest"
    can_search = True
    options = (_SUMMARY,)  # which an organisation must be verified for

    def cache_pricing(self, model: str) -> CachePricing:
        return CachePricing(read=0.1, short_write=1.25, long_write=2.5)

    def cache_rules(self, model: str, long_cache: bool) -> CacheRules:
        if _has_breakpoints(model):
            lifetime = 12 * HOUR if long_cache else 1800
            return CacheRules(minimum=1024, lifetime=lifetime, can_be_kept_alive=True, read_renews_for=1800)
        # Older models cache by themselves, in steps of this many tokens.
        step = 2048 if _generation(model) == (5, 5) else 128
        lifetime = 24 * HOUR if long_cache else 300
        return CacheRules(minimum=max(1024, step), lifetime=lifetime, slack=step, key_routes=True)

    def price_list_lookup(self) -> dict[str, str]:
        return {"provider_id": "openai"}

    def efforts(self, model: str) -> tuple[str, ...]:
        """Those that all of a generation have. Staff can list more."""
        if _generation(model) < (5, 0):
            return ()
        return ("low", "medium", "high", "xhigh") if _generation(model) >= (5, 2) else ("low", "medium", "high")

    def body(self, request: Request) -> Json:
        prefix = request.prompt.prefix
        body: Json = {
            "model": prefix.model,
            "input": _input(request),
            "store": False,
            "prompt_cache_key": request.cache_key,
            "safety_identifier": request.user_hash,
        }
        if _has_breakpoints(prefix.model):
            mode = "explicit" if request.marks.newest is None else "implicit"
            body["prompt_cache_options"] = {"mode": mode, "ttl": "12h" if request.long_cache else "30m"}
        elif request.long_cache:
            body["prompt_cache_retention"] = "24h"
        is_reasoning_model = self.efforts(prefix.model) if request.has_efforts is None else request.has_efforts
        if is_reasoning_model:
            body["reasoning"] = {} if _SUMMARY in request.without else {"summary": "auto"}
            if request.effort:
                body["reasoning"]["effort"] = request.effort
            body["include"] = ["reasoning.encrypted_content"]
        if prefix.tools:
            body["tools"] = [_tool(definition) for definition in prefix.tools]
        if prefix.has_own_search:
            body["include"] = [*body.get("include", ()), "web_search_call.action.sources"]
        if request.max_output_tokens:
            body["max_output_tokens"] = max(LEAST_OUTPUT_TOKENS, request.max_output_tokens)
        return body | _shaping(prefix.shape, has_tools=bool(prefix.tools))

    def _connect(self, **options: Any) -> Any:
        import openai

        return openai.AsyncOpenAI(api_key=self.key or "none", http_client=connections.client_for(openai), **options)

    def _reader(self, request: Request, sink: Sink, report: Report) -> Reader:
        return _Reader(sink, report)

    async def _warm(self, request: Request, sink: Sink, report: Report, began: Callable[[], None]) -> None:
        body = self.body(request)
        body["prompt_cache_options"] = body.get("prompt_cache_options", {}) | {"prewarm": True}
        _Reader(sink, report).count(await self._usage_of("/responses", body))


def _tool(definition: Json) -> Json:
    if BY_THE_PROVIDER in definition:
        return {"type": "web_search", "user_location": {"type": "approximate"}}  # or it would assume the United States
    return {"type": "function", **definition, "strict": definition.get("strict", False)}


def _shaping(shape: Shape, has_tools: bool) -> Json:
    fields: Json = {}
    if "schema" in shape:
        fields["text"] = {"format": {"type": "json_schema", "strict": False} | shape["schema"]}
    elif shape.get("any_json"):
        fields["text"] = {"format": {"type": "json_object"}}
    if "forced_tool" in shape:
        fields["tool_choice"] = {"type": "function", "name": shape["forced_tool"]}
    elif has_tools and "tool_choice" in shape:
        fields["tool_choice"] = shape["tool_choice"]
    if has_tools and shape.get("one_call_at_a_time"):
        fields["parallel_tool_calls"] = False
    return fields


def _prefix_mark(request: Request) -> Json:
    if not (request.marks.prefix and _has_breakpoints(request.prompt.prefix.model)):
        return {}
    outlasts_the_rest = request.long_prefix and not request.long_cache
    return {"prompt_cache_breakpoint": {"mode": "explicit", "ttl": "12h"}} if outlasts_the_rest else _BREAKPOINT


def _input(request: Request) -> list[Json]:
    prefix = request.prompt.prefix
    mark = _BREAKPOINT if _has_breakpoints(prefix.model) else {}
    items: list[Json] = []
    if prefix.system.strip():
        # Not `instructions`, which cannot be marked and so gets no entry for other chats to share.
        system = {"type": "input_text", "text": prefix.system} | _prefix_mark(request)
        items.append({"role": "developer", "content": [system]})
    for index, entry in enumerate(request.prompt.entries):
        # Implicit mode marks the newest entry itself.
        is_marked = index == request.marks.previous and index != request.marks.newest
        items += _items(entry, mark if is_marked else {})
        for block in request.marks.blocks if index == 0 else ():
            items[-1]["content"][block] |= mark
    return items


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
    # Reasoning is refused without the id of what follows it, and text that was stopped midway never got one.
    # A search goes with it, since that is refused without its reasoning.
    if not all("id" in block.opaque or block.kind == "search" for block in blocks):
        blocks = [block for block in blocks if block.kind not in ("reasoning", "search")]
    # An item's id ties it to the reasoning before it, so ids are sent only when that is.
    sends_ids = any(block.kind == "reasoning" for block in blocks)
    for block in blocks:
        opaque = dict(sorted(block.opaque.items()))
        if not sends_ids:
            opaque.pop("id", None)
        yield _assistant_item(block, has_id="id" in opaque) | opaque


def _assistant_item(block: Block, has_id: bool) -> Json:
    if block.kind == "reasoning":
        summary = [{"type": "summary_text", "text": block.text}] if block.text else []
        return {"type": "reasoning", "summary": summary}
    if block.kind == "search":
        return dict(json.loads(block.text))
    if block.kind == "call":
        return {"type": "function_call", "call_id": block.call_id, "name": block.name, "arguments": block.text}
    if has_id:
        content = [{"type": "output_text", "text": block.text, "annotations": []}]
        return {"type": "message", "role": "assistant", "status": "completed", "content": content}
    return {"role": "assistant", "content": block.text}


class _Reader(Reader):
    def read(self, event: Json) -> None:
        match event["type"].removeprefix("response."):
            case "output_text.delta" | "refusal.delta":
                self.sink.write(Kind.TEXT, event["delta"])
            case "reasoning_summary_text.delta" | "reasoning_text.delta":
                self.sink.write(Kind.REASONING, event["delta"])
            case "reasoning_summary_part.added" if event.get("summary_index"):
                self.sink.write(Kind.REASONING, "\n\n")
            case "output_item.done":
                self._end_item(event["item"])
            case "completed" | "incomplete":
                self.count(event["response"].get("usage") or {})
                reason = (event["response"].get("incomplete_details") or {}).get("reason", "")
                self.report.finish = _FINISHES.get(reason, "stop")
            case "failed":
                self.count(event["response"].get("usage") or {})
                raise failures.from_event(event["response"].get("error"))
            case "error":
                raise failures.from_event(event)

    def _end_item(self, item: Json) -> None:
        opaque = {key: item[key] for key in ("id", "phase", "encrypted_content") if item.get(key)}
        if item["type"] == "message":
            self.sink.end_block(Kind.TEXT, opaque)
            for note in (note for part in item.get("content") or () for note in part.get("annotations") or ()):
                if note.get("type") == "url_citation":
                    self.sink.cite(note["url"], note.get("title") or "")
        elif item["type"] == "web_search_call":
            self._add_search(item)
        elif item["type"] == "reasoning":
            self.sink.end_block(Kind.REASONING, opaque if "encrypted_content" in opaque else None)
        elif item["type"] == "function_call":
            self.sink.call(item["call_id"], item["name"], item["arguments"], opaque)

    def _add_search(self, item: Json) -> None:
        """It says what it looked for only once it has ended."""
        action = item.get("action") or {}
        self.sink.end_block(Kind.REASONING, {web.AS_SENT: item})
        if action.get("type", "search") == "search":
            self.report.searches += item.get("status") != "failed"
            query = action.get("query") or "; ".join(action.get("queries") or ())
            self.sink.begin_search(item["id"], web.WEB_SEARCH, {"query": query})
            urls = [each.get("url") for each in action.get("sources") or ()]
        else:
            self.sink.begin_search(item["id"], web.READ_PAGE, {"url": action.get("url") or ""})
            urls = [action.get("url")]
        failure = "The search failed." if item.get("status") == "failed" else ""
        self.sink.end_search(item["id"], [web.source(url) for url in filter(web.is_address, urls)], failure)

    def count(self, usage: Json) -> None:
        details = usage.get("input_tokens_details") or {}
        self.report.input_tokens = usage.get("input_tokens")
        self.report.output_tokens = usage.get("output_tokens")
        self.report.cache_read_tokens = details.get("cached_tokens")
        self.report.cache_write_tokens = details.get("cache_write_tokens")
        self.report.long_write_tokens = (details.get("cache_write_tokens_details") or {}).get("ttl_12h_tokens")

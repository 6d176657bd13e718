"""Plain Chat Completions, as vLLM, SGLang, Ollama, llama.cpp and OpenRouter offer it."""

import math
from contextlib import AbstractAsyncContextManager
from typing import Any

from chat.providers import failures
from chat.providers.base import Provider, Reader, Report, Request, Sink
from memory.cache import CacheRules
from memory.parts import Json
from memory.prompt import Block, Entry

_FINISHES = {"length": "length", "content_filter": "content-filter"}
# Many chat templates refuse two turns in a row from one side.
_BETWEEN = {"user": {"role": "assistant", "content": "(no reply)"}, "assistant": {"role": "user", "content": "(go on)"}}


class ChatCompletions(Provider):
    def cache_rules(self, model: str, long_cache: bool) -> CacheRules:
        # These servers evict by memory, not by age, and count in blocks.
        return CacheRules(0, math.inf, 64)

    async def choose_model(self) -> str:
        if not self.default_model:
            await self.ready()
            try:
                listed = (await self._client.models.list(timeout=10)).data
            except Exception as error:
                raise failures.explain(error, self.key, began=False) from error
            if not listed:
                raise failures.ProviderError("unknown-model")
            self.default_model = listed[0].id
        return self.default_model

    def body(self, request: Request) -> Json:
        static = request.prompt.static
        messages: list[Json] = [{"role": "system", "content": static.system}] if static.system.strip() else []
        previous = "assistant"
        for entry in request.prompt.entries:
            if entry.role != "tool" and (entry.role == "assistant") == (previous == "assistant"):
                messages.append(_BETWEEN[entry.role])
            messages += _messages(entry)
            previous = entry.role
        body: Json = {"model": static.model, "messages": messages, "stream_options": {"include_usage": True}}
        if static.tools:
            body["tools"] = [{"type": "function", "function": tool} for tool in static.tools]
        if static.effort:
            body["reasoning_effort"] = static.effort
        if request.max_output_tokens:
            body["max_tokens"] = request.max_output_tokens
        return body

    def _connect(self, **options: Any) -> Any:
        import openai

        # A key is always given, and the headers left out, or the SDK would send OpenAI's own to this server.
        private = {"OpenAI-Organization": openai.omit, "OpenAI-Project": openai.omit}
        client = openai.AsyncOpenAI(api_key=self.key or "none", default_headers=private, **options)  # type: ignore[arg-type]
        client.chat.completions.with_streaming_response  # noqa: B018 (it imports lazily, which must not be on the loop)
        return client

    def _open(self, client: Any, body: Json) -> AbstractAsyncContextManager[Any]:
        create = client.chat.completions.with_streaming_response.create
        return create(model=body["model"], messages=[], stream=True, extra_body=body)

    def _reader(self, request: Request, sink: Sink, report: Report) -> Reader:
        return ChunkReader(sink, report)


def _messages(entry: Entry) -> list[Json]:
    if entry.role == "tool":
        return [{"role": "tool", "tool_call_id": block.call_id, "content": block.text} for block in entry.blocks]
    if any(block.kind == "image" for block in entry.blocks):
        return [{"role": "user", "content": [_content_part(block) for block in entry.blocks]}]
    message: Json = {"role": entry.role, "content": "\n\n".join(b.text for b in entry.blocks if b.kind == "text")}
    if calls := [block for block in entry.blocks if block.kind == "call"]:
        message["content"] = message["content"] or None
        message["tool_calls"] = [
            {"id": b.call_id, "type": "function", "function": {"name": b.name, "arguments": b.text}} | b.opaque
            for b in calls
        ]
        # Models that think between calls need that thinking back, under the name that it came with.
        for block in entry.blocks:
            if block.kind == "reasoning":
                message[block.opaque.get("field", "reasoning_details")] = block.opaque.get("details", block.text)
    return [message]


def _content_part(block: Block) -> Json:
    if block.kind == "image":
        return {"type": "image_url", "image_url": {"url": f"data:{block.name};base64,{block.text}"}}
    return {"type": "text", "text": block.text}


class ChunkReader(Reader):
    def __init__(self, sink: Sink, report: Report) -> None:
        super().__init__(sink, report)
        self.reasoning_field = ""
        self.reasoning_details: list[Json] = []
        self.calls: dict[object, Json] = {}

    def read(self, event: Json) -> None:
        if event.get("error"):
            raise failures.from_event(event["error"])
        for choice in event.get("choices") or ():
            self._add(choice.get("delta") or {})
            if reason := choice.get("finish_reason"):
                if reason == "error":
                    raise failures.ProviderError("provider-error")
                self.report.finish = _FINISHES.get(reason, "stop")
        if usage := event.get("usage"):
            details = usage.get("prompt_tokens_details") or {}
            self.report.input_tokens = usage.get("prompt_tokens")
            self.report.output_tokens = usage.get("completion_tokens")
            self.report.cache_read_tokens = details.get("cached_tokens", (event.get("timings") or {}).get("cache_n"))
            self.report.cache_write_tokens = details.get("cache_write_tokens")

    def close(self) -> None:
        self._end_reasoning()
        self.sink.end_block("text")
        if self.calls and self.reasoning_details:  # OpenRouter's signed form, which its models need with their calls
            self.sink.end_block("reasoning", {"details": self.reasoning_details})
        for call in self.calls.values():
            self.sink.call(call["id"], call["name"], "".join(call["arguments"]), call["extra"])

    def _add(self, delta: Json) -> None:
        field = "reasoning_content" if delta.get("reasoning_content") else "reasoning"
        if thought := delta.get(field):
            self.reasoning_field = field
            self.sink.write("reasoning", thought)
        self.reasoning_details += delta.get("reasoning_details") or ()
        if isinstance(content := delta.get("content"), list):  # Mistral's reasoning models send parts
            for part in content:
                thinking = "".join(piece.get("text", "") for piece in part.get("thinking") or ())
                self._add({"content": part.get("text")})
                self.sink.write("reasoning", thinking)
        elif content:
            self._end_reasoning()
            self.sink.write("text", content)
        for piece in delta.get("tool_calls") or ():
            self._add_to_call(piece)

    def _add_to_call(self, piece: Json) -> None:
        # Some servers send no index, or the same one for every call, but then each call comes with its id.
        slot = piece.get("id") or next(
            (key for key, call in reversed(self.calls.items()) if call["index"] == piece.get("index")), len(self.calls)
        )
        blank: Json = {
            "id": piece.get("id") or "",
            "index": piece.get("index"),
            "name": "",
            "arguments": [],
            "extra": {},
        }
        call, function = self.calls.setdefault(slot, blank), piece.get("function") or {}
        call["name"] = function.get("name") or call["name"]
        call["arguments"].append(function.get("arguments") or "")
        call["extra"] |= {k: v for k, v in piece.items() if v and k not in ("index", "id", "type", "function")}

    def _end_reasoning(self) -> None:
        if self.reasoning_field:
            self.sink.end_block("reasoning", {"field": self.reasoning_field})
            self.reasoning_field = ""

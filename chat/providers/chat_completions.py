"""Plain Chat Completions, as vLLM, SGLang, Ollama, llama.cpp and OpenRouter offer it."""

import math
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any

from chat.providers import failures
from chat.providers.base import Finish, Provider, Reader, Report, Request, Sink
from memory.blocks import Block, Entry
from memory.cache import CacheRules
from memory.parts import Kind
from memory.prompt import Prompt
from memory.values import Json

_FINISHES: dict[str, Finish] = {"length": "length", "content_filter": "content-filter"}
_CALL_FIELDS = ("index", "id", "type", "function")


class ChatCompletions(Provider):
    def cache_rules(self, model: str, long_cache: bool) -> CacheRules:
        # These servers evict by memory, not by age, and count in blocks.
        return CacheRules(minimum=0, lifetime=math.inf, slack=64)

    def price_list_lookup(self) -> dict[str, str] | None:
        return {"provider_api_url": self.url}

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
        prefix = request.prompt.prefix
        body: Json = {
            "model": prefix.model,
            "messages": _conversation(request.prompt),
            "stream_options": {"include_usage": True},
        }
        if prefix.tools:
            body["tools"] = [{"type": "function", "function": tool} for tool in prefix.tools]
        if prefix.effort:
            body["reasoning_effort"] = prefix.effort
        if request.max_output_tokens:
            body["max_tokens"] = request.max_output_tokens
        return body

    def _connect(self, **options: Any) -> Any:
        import openai

        # A key is always given, and the headers left out, or the SDK would send OpenAI's own to this server.
        private: dict[str, Any] = {"OpenAI-Organization": openai.omit, "OpenAI-Project": openai.omit}
        client = openai.AsyncOpenAI(api_key=self.key or "none", default_headers=private, **options)
        client.chat.completions.with_streaming_response  # noqa: B018 (it imports lazily, which must not be on the loop)
        return client

    def _open(self, client: Any, body: Json) -> AbstractAsyncContextManager[Any]:
        create = client.chat.completions.with_streaming_response.create
        return create(model=body["model"], messages=[], stream=True, extra_body=body)

    def _reader(self, request: Request, sink: Sink, report: Report) -> Reader:
        return ChunkReader(sink, report)


def _conversation(prompt: Prompt) -> list[Json]:
    messages: list[Json] = []
    if prompt.prefix.system.strip():
        messages.append({"role": "system", "content": prompt.prefix.system})
    previous_role = "assistant"
    for entry in prompt.entries:
        # Many chat templates refuse two turns in a row from one side.
        if entry.role == "assistant" and previous_role == "assistant":
            messages.append({"role": "user", "content": "(go on)"})
        elif entry.role == "user" and previous_role != "assistant":
            messages.append({"role": "assistant", "content": "(no reply)"})
        messages += _messages(entry)
        previous_role = entry.role
    return messages


def _messages(entry: Entry) -> list[Json]:
    if entry.role == "tool":
        return [{"role": "tool", "tool_call_id": block.call_id, "content": block.text} for block in entry.blocks]
    if any(block.kind == "image" for block in entry.blocks):
        return [{"role": "user", "content": [_content_part(block) for block in entry.blocks]}]
    text = "\n\n".join(block.text for block in entry.blocks if block.kind == "text")
    calls = [_tool_call(block) for block in entry.blocks if block.kind == "call"]
    if not calls:
        return [{"role": entry.role, "content": text}]
    message: Json = {"role": entry.role, "content": text or None, "tool_calls": calls}
    # Models that think between calls need that thinking back, under the name that it came with.
    for block in entry.blocks:
        if block.kind == "reasoning":
            field_name = block.opaque.get("field", "reasoning_details")
            message[field_name] = block.opaque.get("details", block.text)
    return [message]


def _tool_call(block: Block) -> Json:
    function = {"name": block.name, "arguments": block.text}
    return {"id": block.call_id, "type": "function", "function": function} | block.opaque


def _content_part(block: Block) -> Json:
    if block.kind == "image":
        return {"type": "image_url", "image_url": {"url": f"data:{block.name};base64,{block.text}"}}
    return {"type": "text", "text": block.text}


@dataclass
class _PartialCall:
    """A tool call that is arriving in pieces."""

    id: str
    index: int | None
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    opaque: Json = field(default_factory=dict)  # fields of the server's own, such as Gemini's signature


class ChunkReader(Reader):
    def __init__(self, sink: Sink, report: Report) -> None:
        super().__init__(sink, report)
        self.reasoning_field = ""  # the name under which the open reasoning came
        self.reasoning_details: list[Json] = []
        self.calls: list[_PartialCall] = []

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
            self._count(usage, llama_timings=event.get("timings") or {})

    def close(self) -> None:
        self._end_reasoning()
        self.sink.end_block(Kind.TEXT)
        if self.calls and self.reasoning_details:  # OpenRouter's signed form, which its models need with their calls
            self.sink.end_block(Kind.REASONING, {"details": self.reasoning_details})
        for call in self.calls:
            self.sink.call(call.id, call.name, "".join(call.arguments), call.opaque)

    def _count(self, usage: Json, llama_timings: Json) -> None:
        details = usage.get("prompt_tokens_details") or {}
        self.report.input_tokens = usage.get("prompt_tokens")
        self.report.output_tokens = usage.get("completion_tokens")
        self.report.cache_read_tokens = details.get("cached_tokens", llama_timings.get("cache_n"))
        self.report.cache_write_tokens = details.get("cache_write_tokens")

    def _add(self, delta: Json) -> None:
        field_name = "reasoning_content" if delta.get("reasoning_content") else "reasoning"
        if thought := delta.get(field_name):
            self.reasoning_field = field_name
            self.sink.write(Kind.REASONING, thought)
        self.reasoning_details += delta.get("reasoning_details") or ()
        content = delta.get("content")
        if isinstance(content, list):  # Mistral's reasoning models send parts
            for part in content:
                thinking = "".join(piece.get("text", "") for piece in part.get("thinking") or ())
                self._add({"content": part.get("text")})
                self.sink.write(Kind.REASONING, thinking)
        elif content:
            self._end_reasoning()
            self.sink.write(Kind.TEXT, content)
        for piece in delta.get("tool_calls") or ():
            self._add_to_call(piece)

    def _add_to_call(self, piece: Json) -> None:
        call = self._call_for(piece)
        function = piece.get("function") or {}
        call.name = function.get("name") or call.name
        call.arguments.append(function.get("arguments") or "")
        call.opaque |= {name: value for name, value in piece.items() if value and name not in _CALL_FIELDS}

    def _call_for(self, piece: Json) -> _PartialCall:
        """Find or begin the call that a piece belongs to.

        Some servers send no index, or the same one for every call, but then each call comes with its id.
        """
        call_id = piece.get("id") or ""
        index = piece.get("index")
        for call in reversed(self.calls):
            if call_id and call.id == call_id:
                return call
            if not call_id and call.index == index:
                return call
        self.calls.append(_PartialCall(call_id, index))
        return self.calls[-1]

    def _end_reasoning(self) -> None:
        if self.reasoning_field:
            self.sink.end_block(Kind.REASONING, {"field": self.reasoning_field})
            self.reasoning_field = ""

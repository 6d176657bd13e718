"""Reads a Chat Completions stream, with the many ways in which servers send reasoning, calls and counts."""

import math
from dataclasses import dataclass, field

from chat.providers import failures
from chat.providers.base import Finish, Reader, Report
from chat.providers.inline_thinking import InlineThinking
from chat.providers.sink import Sink
from memory.parts import Kind
from memory.values import Json, is_valid_id

_FINISHES: dict[str, Finish] = {"length": "length", "content_filter": "content-filter"}
_CALL_FIELDS = ("index", "id", "type", "function")
_GROWING_FIELDS = ("text", "summary")  # of a reasoning detail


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
        self.inline = InlineThinking(sink)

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
        self.inline.close()
        self.sink.end_block(Kind.TEXT)
        if self.calls and self.reasoning_details:  # OpenRouter's signed form, which its models need with their calls
            self.sink.end_block(Kind.REASONING, {"details": _merged(self.reasoning_details)})
        for call in self.calls:
            # Kimi's ids, such as functions.search:0, are none that Rawi or others take, and it goes wrong without them.
            own_id = {"id": call.id} if call.id and not is_valid_id(call.id) else {}
            self.sink.call(call.id, call.name, "".join(call.arguments), call.opaque | own_id)

    def _count(self, usage: Json, llama_timings: Json) -> None:
        details = usage.get("prompt_tokens_details") or {}
        self.report.input_tokens = usage.get("prompt_tokens")
        self.report.output_tokens = usage.get("completion_tokens")
        if (
            usage.get("total_tokens") and self.report.input_tokens is not None
        ):  # Gemini and xAI count thinking only here
            self.report.output_tokens = max(
                self.report.output_tokens or 0, usage["total_tokens"] - usage["prompt_tokens"]
            )
        self.report.cost = _reported_cost(usage)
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
            self.inline.write(content)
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


def _merged(fragments: list[Json]) -> list[Json]:
    """Join the pieces of each of OpenRouter's reasoning details, since a signature holds only for the whole text."""
    details: list[Json] = []
    for fragment in fragments:
        detail = next((each for each in reversed(details) if _goes_on(each, fragment)), None)
        if detail is None:
            details.append(dict(fragment))
            continue
        for name, value in fragment.items():
            if value:
                detail[name] = (detail.get(name) or "") + value if name in _GROWING_FIELDS else value
    return details


def _goes_on(detail: Json, fragment: Json) -> bool:
    is_whole = bool(detail.get("data") and fragment.get("data"))  # as an encrypted one comes
    return not is_whole and all(detail.get(name) == fragment.get(name) for name in ("index", "type"))


def _reported_cost(usage: Json) -> float | None:
    cost = usage.get("cost")
    if not isinstance(cost, int | float) or not 0 <= cost < math.inf:
        return None
    # With the site's own key to the provider behind it, OpenRouter's cost is only its fee.
    upstream = (usage.get("cost_details") or {}).get("upstream_inference_cost") if usage.get("is_byok") else None
    return float(cost + (upstream or 0))

"""Tells a reply as OpenAI would: as the chunks of a stream, or whole."""

import json
import time
from collections.abc import Iterator

from chat import wording
from chat.errors import Refusal
from chat.replies.rows import ReplyState
from memory import blocks, clients, parts, tool_calls
from memory.models import Message, Status
from memory.parts import Kind, Part
from memory.values import Json

_FIELDS = {"reasoning_content": Kind.REASONING, "content": Kind.TEXT}
# For a reply that ended badly: the status, and OpenAI's code where it has one.
_FAILURES = {
    "too-long": (400, "context_length_exceeded"),
    "refused": (400, "refused"),
    "no-tools": (400, "no-tools"),
    "rate-limited": (429, "rate_limit_exceeded"),
    "budget": (429, "insufficient_quota"),
    "blocked": (400, "content_filter"),
    "reply-blocked": (400, "content_filter"),
    "withheld": (503, "screening_unavailable"),
    "screening-down": (503, "screening_unavailable"),
    "overloaded": (503, "overloaded"),
    "internal": (500, "internal"),
}


class Answer:
    """The part of a reply that answers one request."""

    def __init__(self, reply: Message, agent: str) -> None:
        self._asking = reply.metadata["client"]
        self._head = {
            "id": f"chatcmpl-{reply.key}-{self._asking['first_part']}",
            "created": round(time.time()),
            "model": agent,
        }
        shape: clients.Shape = json.loads(self._asking["shape"] or "{}")
        self._is_json = "schema" in shape or "any_json" in shape
        self._told = dict.fromkeys(_FIELDS, 0)  # characters

    def whole(self, ended: ReplyState) -> Json:
        message: Json = {"role": "assistant", "content": self._text(ended, Kind.TEXT), "refusal": None}
        if thought := self._text(ended, Kind.REASONING):
            message["reasoning_content"] = thought
        if cited := self._annotations(ended):
            message["annotations"] = cited
        if calls := self._calls(ended):
            message |= {"content": message["content"] or None, "tool_calls": calls}
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": _finish_reason(ended)}
        return self._head | {"object": "chat.completion", "choices": [choice], "usage": self._usage(ended)}

    def opening(self) -> Json:
        return self._chunk({"role": "assistant", "content": ""})

    def has_begun(self, state: ReplyState) -> bool:
        return any(part.get("text") for part in self._own(state))

    def changes(self, state: ReplyState) -> Iterator[Json]:
        for name, kind in _FIELDS.items():
            text = self._text(state, kind)
            if delta := text[self._told[name] :]:
                self._told[name] = len(text)
                yield self._chunk({name: delta})

    def ending(self, ended: ReplyState, with_usage: bool) -> Iterator[Json]:
        if cited := self._annotations(ended):
            yield self._chunk({"annotations": cited})
        for index, call in enumerate(self._calls(ended)):
            yield self._chunk({"tool_calls": [{"index": index, **call}]})
        yield self._chunk({}, _finish_reason(ended))
        if with_usage:
            yield self._chunk({}) | {"choices": [], "usage": self._usage(ended)}

    def _own(self, state: ReplyState) -> list[Part]:
        return state.parts[self._asking["first_part"] :]

    def _text(self, state: ReplyState, kind: Kind) -> str:
        own = self._own(state)
        if kind is Kind.TEXT and self._is_json:  # words before one of the agent's own tool calls would spoil it
            own = [] if state.is_streaming else list(blocks.steps(own))[-1]
        return "\n\n".join(part["text"] for part in parts.of_kind(own, kind) if part["text"])

    def _annotations(self, ended: ReplyState) -> list[Json]:
        """List the sources on the web, each with the place of its label or its address in the text, if it has one."""
        text = self._text(ended, Kind.TEXT)
        annotations = []
        for source in parts.of_kind(self._own(ended), Kind.WEB_SOURCE):
            mention = next((each for each in (source["sourceId"], source["url"]) if each in text), "")
            start = text.index(mention) if mention else len(text)
            place = {"start_index": start, "end_index": start + len(mention)}
            citation = {"url": source["url"], "title": source["title"], **place}
            annotations.append({"type": "url_citation", "url_citation": citation})
        return annotations

    def _calls(self, ended: ReplyState) -> list[Json]:
        return [
            {
                "id": call["toolCallId"],
                "type": "function",
                "function": {
                    "name": tool_calls.name_of(call).removeprefix(clients.TOOL_PREFIX),
                    "arguments": json.dumps(call["input"], ensure_ascii=False),
                },
            }
            for call in filter(tool_calls.waits_for_its_client, ended.parts)
        ]

    def _usage(self, ended: ReplyState) -> Json:
        so_far: Json = dict(ended.metadata.get("usage", {}))

        def count(name: str) -> int:
            return int(so_far.get(name, 0) - self._asking["usage_before"].get(name, 0))

        return {
            "prompt_tokens": count("inputTokens"),
            "completion_tokens": count("outputTokens"),
            "total_tokens": count("inputTokens") + count("outputTokens"),
            "prompt_tokens_details": {
                "cached_tokens": count("cacheReadTokens"),
                "cache_write_tokens": count("cacheWriteTokens"),
            },
        }

    def _chunk(self, delta: Json, finish_reason: str | None = None) -> Json:
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}
        return self._head | {"object": "chat.completion.chunk", "choices": [choice]}


def failure_of(ended: ReplyState) -> Refusal | None:
    """Return the error that a reply must end in, if it is not whole. A clean end would pass for a success."""
    reason = ended.metadata.get("reason", "")
    if ended.status == Status.STOPPED:
        return _refusal("This reply was stopped.", 409, "stopped")
    if ended.status in (Status.FAILED, Status.INTERRUPTED) or reason in _FAILURES:
        return _refusal(
            wording.ending(ended.status, ended.metadata), *_FAILURES.get(reason, (502, reason or ended.status))
        )
    return None


def _refusal(sentence: str, status: int, code: str) -> Refusal:
    refusal = Refusal(sentence, code)
    refusal.status = status
    return refusal


def _finish_reason(ended: ReplyState) -> str:
    reason = ended.metadata.get("reason")
    if reason:
        return "content_filter" if reason == "content-filter" else "length"
    return "tool_calls" if ended.status == Status.AWAITING_APPROVAL else "stop"

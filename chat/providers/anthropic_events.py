"""Reads the stream of Anthropic's Messages API."""

import json

from chat.providers import failures
from chat.providers.base import Finish, Reader, Report
from chat.providers.sink import Sink
from memory import web
from memory.parts import Kind
from memory.values import Json

_FINISHES: dict[str, Finish] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "content-filter",
    "schema_enforcement_failed": "content-filter",
}


class EventReader(Reader):
    def __init__(self, sink: Sink, report: Report, joins_texts: bool = False) -> None:
        """A model that searches begins a new block of text at each citation, even in the middle of a sentence."""
        super().__init__(sink, report)
        self.joins_texts = joins_texts
        self.block: Json = {}
        self.collected: list[str] = []  # a signature, a call's arguments, or a text that is to be joined
        self.texts: list[Json] = []  # the blocks that the open text is made of
        self.usage: Json = {}
        self.stop_reason = ""

    def read(self, event: Json) -> None:
        match event["type"]:
            case "content_block_delta":
                self._add(event["delta"])
            case "content_block_start":
                self.block = event["content_block"]
                self.collected = []
                if self.block["type"] != "text":
                    self._end_texts()
            case "content_block_stop":
                self._end_block()
            case "message_start":
                self.count(event["message"]["usage"] | {"output_tokens": None})  # that count is not final yet
            case "message_delta":
                self._end_texts()
                self.stop_reason = event["delta"].get("stop_reason") or ""
                self.count(event.get("usage") or {})
            case "message_stop":
                self.report.finish = _FINISHES.get(self.stop_reason, "stop")
                self.report.is_paused = self.stop_reason == "pause_turn"
            case "error":
                raise failures.from_event(event)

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
        self.report.searches = (usage.get("server_tool_use") or {}).get("web_search_requests", self.report.searches)

    def _add(self, delta: Json) -> None:
        match delta["type"]:
            case "text_delta":
                self.sink.write(Kind.TEXT, delta["text"])
                if self.joins_texts:
                    self.collected.append(delta["text"])
            case "thinking_delta":
                self.sink.write(Kind.REASONING, delta["thinking"])
            case "citations_delta":
                self.block["citations"] = [*(self.block.get("citations") or ()), delta["citation"]]
            case _:
                self.collected.append(delta.get("signature") or delta.get("partial_json") or "")

    def _end_block(self) -> None:
        collected = "".join(self.collected)
        match self.block["type"]:
            case "text" if self.joins_texts:
                self._join_text(collected)
            case "text":
                self.sink.end_block(Kind.TEXT)
            case "thinking":
                self.sink.end_block(Kind.REASONING, {"signature": collected} if collected else None)
            case "redacted_thinking":
                self.sink.end_block(Kind.REASONING, {"redacted": self.block["data"]})
            case "tool_use":
                self.sink.call(self.block["id"], self.block["name"], collected)
            case "server_tool_use":
                self._begin_search(self.block | {"input": json.loads(collected or "{}") or self.block.get("input", {})})
            case "web_search_tool_result":
                self._end_search(self.block)

    def _join_text(self, text: str) -> None:
        block: Json = {"type": "text", "text": text}
        if citations := self.block.get("citations"):
            block["citations"] = citations
        if labels := dict.fromkeys(web.label_of(url) for url, _title in _pages_cited(block)):
            self.sink.write(Kind.TEXT, f" [{', '.join(labels)}]")
        if text.strip():
            self.texts.append(block)
        elif self.texts:  # it sends blocks of white space alone, and refuses to be sent them
            self.texts[-1]["text"] += text

    def _end_texts(self) -> None:
        if not self.joins_texts:
            return
        is_plain = len(self.texts) < 2 and not any("citations" in block for block in self.texts)
        self.sink.end_block(Kind.TEXT, None if is_plain else {web.AS_SENT: self.texts})
        for block in self.texts:
            for url, title in _pages_cited(block):
                self.sink.cite(url, title)
        self.texts = []

    def _begin_search(self, call: Json) -> None:
        self.sink.end_block(Kind.REASONING, {web.AS_SENT: call, web.OPENS: call["id"]})
        self.sink.begin_search(call["id"], web.WEB_SEARCH, call["input"])

    def _end_search(self, result: Json) -> None:
        """It comes in the next response, if the model also called one of Rawi's tools, or was paused."""
        search_id = result["tool_use_id"]
        self.sink.end_block(Kind.REASONING, {web.AS_SENT: result, web.CLOSES: search_id})
        found = result["content"]
        if isinstance(found, dict):
            self.sink.end_search(search_id, [], f"The search failed: {found.get('error_code')}.")
            return
        self.report.searches += 1  # which stands if the reply is stopped before the provider's own count
        pages = [web.source(page["url"], page.get("title")) for page in found if web.is_address(page.get("url"))]
        self.sink.end_search(search_id, pages)


def _pages_cited(block: Json) -> list[tuple[str, str]]:
    cited = block.get("citations", ())
    return [(each["url"], each.get("title") or "") for each in cited if web.is_address(each.get("url"))]

"""Anthropic's own web search: its blocks, and what it refuses when they come back."""

import hashlib
import secrets
from typing import Any

from .cache import Refused

Json = dict[str, Any]


def sealed(url: str) -> str:
    return hashlib.sha256(url.encode()).hexdigest() * 20


def unanswered(turns: list[tuple[str, list[Json]]]) -> Json | None:
    """Check the searches of a request, and return the one that has yet to run."""
    waiting, found = None, set()
    for role, blocks in turns:
        if waiting and role == "user" and any(block["type"] != "tool_result" for block in blocks):
            raise Refused("a server_tool_use was found without its web_search_tool_result")
        for block in blocks:
            if block["type"] == "server_tool_use":
                waiting = block
            if block["type"] == "web_search_tool_result":
                if not waiting or waiting["id"] != block["tool_use_id"]:
                    raise Refused("a web_search_tool_result has no server_tool_use before it")
                waiting = None
                for page in block["content"] if isinstance(block["content"], list) else ():
                    if page["encrypted_content"] != sealed(page["url"]):
                        raise Refused("Invalid `encrypted_content` in `search_result` block")
                    found.add(page["url"])
            if any(cited["url"] not in found for cited in block.get("citations", ())):
                raise Refused("Could not find search result for citation index.")
    return waiting


def call(order: Json) -> Json:
    named = {"id": f"srvtoolu_{secrets.token_hex(8)}", "name": "web_search"}
    return {"type": "server_tool_use", **named, "input": {"query": order["query"]}}


def result(order: Json, asked: Json) -> Json:
    pages = [
        {"type": "web_search_result", "url": url, "title": f"Page {number}", "encrypted_content": sealed(url)}
        for number, url in enumerate(order.get("urls", ()), 1)
    ]
    error = {"type": "web_search_tool_result_error", "error_code": order.get("error")}
    return {
        "type": "web_search_tool_result",
        "tool_use_id": asked["id"],
        "content": error if "error" in order else pages,
    }


def cited(order: Json) -> list[Json]:
    """A sentence in three blocks, of which the second cites the last page."""
    urls = order["urls"]
    citation = {"type": "web_search_result_location", "url": urls[-1], "title": f"Page {len(urls)}"}
    citation |= {"cited_text": "06:41", "encrypted_index": "x"}
    claim = {"type": "text", "text": "at 06:41", "citations": [citation]}
    return [{"type": "text", "text": "High water is "}, claim, {"type": "text", "text": ". "}]

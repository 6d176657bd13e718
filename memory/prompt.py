"""Builds a request in a neutral form: tools, system prompt, summary, history, newest turn.

The same stored turns always give the same bytes, so each request extends the one before.
"""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Literal

from memory import tokens
from memory.parts import Json, Part, is_tool, replay_data, to_json, tool_name

ENTRY_TOKENS = 4
OPENING = "(The conversation opens with your message.)"


@dataclass(slots=True)
class Block:
    kind: Literal["text", "image", "reasoning", "call", "result"]
    text: str  # an image's base64, a call's arguments
    name: str = ""  # an image's media type, a call's tool
    call_id: str = ""
    failed: bool = False
    opaque: Json = field(default_factory=dict)  # what the provider asked to have back
    image_tokens: int = 0

    @property
    def tokens(self) -> int:
        return self.image_tokens or tokens.estimate(self.text + self.name + self.call_id)


@dataclass(slots=True)
class Entry:
    role: Literal["user", "assistant", "tool"]
    blocks: list[Block]


@dataclass(slots=True)
class Said:
    """A stored message, with its files and search results filled in."""

    role: str
    parts: list[Part]
    header: str = ""
    position: int = 0
    message_id: int = 0
    chat_id: int = 0


@dataclass(frozen=True)
class Static:
    """The layers that are the same bytes for every user."""

    provider: str
    model: str
    system: str
    tools_json: str = "[]"
    effort: str = ""
    sees_images: bool = True

    @cached_property
    def tools(self) -> list[Json]:
        return list(json.loads(self.tools_json))

    @property
    def origin(self) -> str:
        return f"{self.provider}/{self.model}"

    @cached_property
    def fingerprint(self) -> str:
        return _link("", to_json([self.origin, self.effort, self.tools_json, self.system]))

    @property
    def tool_tokens(self) -> int:
        return tokens.estimate(self.tools_json) if self.tools else 0

    @property
    def tokens(self) -> int:
        return self.tool_tokens + tokens.estimate(self.system)


@dataclass
class Prompt:
    static: Static
    entries: list[Entry] = field(default_factory=list)
    chain: list[str] = field(default_factory=list)  # the fingerprint of everything up to each entry
    tokens: int = 0

    @property
    def tip(self) -> str:
        return self.chain[-1] if self.chain else self.static.fingerprint

    def append(self, entry: Entry) -> None:
        pieces = (
            f"{b.kind}\0{b.name}\0{b.call_id}\0{to_json(b.opaque) if b.opaque else ''}\0{b.text}" for b in entry.blocks
        )
        self.chain.append(_link(self.tip, "\0".join([entry.role, *pieces])))
        self.entries.append(entry)
        self.tokens += ENTRY_TOKENS + sum(block.tokens for block in entry.blocks)


def context_header(now: datetime, locale: str, tier: str, chat: int | None = None) -> str:
    """What varies between requests. It is stored with the turn, and so never varies again."""
    where = f"; chat {chat}" if chat else ""
    return f"<context>{now:%a %Y-%m-%d %H:%M} {now.tzinfo}; locale {locale}; tier {tier}{where}</context>"


def wire_name(name: str) -> str:
    """A tool's name as every provider accepts it. The hash keeps two mapped names apart."""
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    return name if safe == name and 0 < len(name) <= 64 else f"{safe[:55]}_{_link('', name)[:8]}"


def build(static: Static, summary: str, messages: list[Said]) -> Prompt:
    prompt, used_ids = Prompt(static, tokens=static.tokens), set[str]()
    opening = [Block("text", f"<earlier_summary>\n{summary}\n</earlier_summary>")] if summary else []
    for said in messages:
        if said.role == "user":
            if blocks := _user_blocks(said, static.sees_images):
                prompt.append(Entry("user", blocks if prompt.entries else opening + blocks))
            continue
        for step in _steps(said.parts):
            for entry in _step_entries(step, static, prompt.tip, used_ids):
                if not prompt.entries:
                    prompt.append(Entry("user", opening or [Block("text", OPENING)]))
                prompt.append(entry)
    return prompt


def size(said: Said) -> int:
    """The estimated tokens of one message."""
    if said.role == "user":
        return ENTRY_TOKENS + sum(block.tokens for block in _user_blocks(said, sees_images=True))
    total = ENTRY_TOKENS
    for part in said.parts:
        if is_tool(part):
            total += 2 * ENTRY_TOKENS + sum(block.tokens for block in _exchange(part, part["toolCallId"]))
        elif "text" in part:
            total += tokens.estimate(part["text"])
    return total


def _link(previous: str, content: str) -> str:
    return hashlib.blake2b((previous + content).encode(), digest_size=12).hexdigest()


def _user_blocks(said: Said, sees_images: bool) -> list[Block]:
    files = [_file_block(part, sees_images) for part in said.parts if part["type"] == "file"]
    texts = [Block("text", part["text"]) for part in said.parts if part["type"] == "text" and part["text"].strip()]
    header = [Block("text", said.header)] if said.header else []
    return header + files + texts


def _file_block(part: Part, sees_images: bool) -> Block:
    name = to_json(part.get("filename", ""))
    if "image" not in part:
        return Block("text", f"<file name={name}>\n{part.get('content', '(no longer available)')}\n</file>")
    if not sees_images:
        return Block("text", f"<file name={name}>(an image, which you cannot see)</file>")
    return Block("image", part["image"], name=part["imageType"], image_tokens=part["tokens"])


def _steps(parts: list[Part]) -> Iterator[list[Part]]:
    step: list[Part] = []
    for part in parts:
        if part["type"] == "step-start":
            yield step
            step = []
        else:
            step.append(part)
    yield step


def _step_entries(step: list[Part], static: Static, prefix: str, used_ids: set[str]) -> list[Entry]:
    spoken: list[Block] = []
    results: list[Block] = []
    for part in step:
        replay = replay_data(part)
        opaque = replay["data"] if replay.get("origin") == static.origin else {}
        if part["type"] == "reasoning":
            # A signature holds only under the very prefix that it was made under.
            if opaque and replay["prefix"] == prefix:
                spoken.append(Block("reasoning", part["text"], opaque=opaque))
        elif part["type"] == "text" and part["text"].strip():
            spoken.append(Block("text", part["text"], opaque=opaque))
        elif is_tool(part):
            call, result = _exchange(part, _unused(part["toolCallId"], used_ids))
            spoken.append(replace(call, opaque=opaque))
            results.append(result)
    while spoken and spoken[-1].kind == "reasoning":  # refused unless something follows it
        spoken.pop()
    if not results:
        return [Entry("assistant", spoken)] if spoken else []
    if static.tools:
        return [Entry("assistant", spoken), Entry("tool", results)]
    # A request that defines no tools may not be allowed to mention any, so the calls become text.
    told = [Block("text", f"(Called {b.name} with {b.text})") if b.kind == "call" else b for b in spoken]
    return [Entry("assistant", told), Entry("user", [Block("text", f"(Result: {b.text})") for b in results])]


def _exchange(part: Part, call_id: str) -> tuple[Block, Block]:
    if part["state"] == "output-available":
        outcome = part["output"] if isinstance(part["output"], str) else to_json(part["output"])
    elif part["state"] == "output-denied":
        outcome = f"The user did not allow this call. {part['approval'].get('reason', '')}".rstrip()
    else:
        outcome = part.get("errorText", "The call gave no result.")
    return (
        Block("call", to_json(part["input"]), name=wire_name(tool_name(part)), call_id=call_id),
        Block("result", outcome if outcome.strip() else "(empty)", "", call_id, part["state"] != "output-available"),
    )


def _unused(call_id: str, used: set[str]) -> str:
    """Some servers number their calls from zero in every reply, and others refuse a repeated id."""
    if call_id in used:
        call_id = f"{call_id[:50]}_{len(used)}"
    used.add(call_id)
    return call_id

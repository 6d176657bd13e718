"""Builds a request in a form that belongs to no provider: the prefix, the preamble, then the turns.

The same stored turns always give the same bytes, so each request extends the one before.
"""

import hashlib
import json
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

from memory import blocks, parts, tokens, web
from memory.blocks import ENTRY_TOKENS, Block, Entry, StoredMessage, Written
from memory.clients import Shape
from memory.parts import Part
from memory.values import Json, to_json

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")  # of reasoning
INSTRUCTIONS_LEAD = "The user wrote these for every chat. Follow them, unless your own instructions say otherwise."
BY_THE_PROVIDER = "by_the_provider"  # in the definition of a tool that stands for the provider's own
OPENING = "(The conversation opens with your message.)"


@dataclass(frozen=True)
class Prefix:
    """The start of a request, which is the same bytes for every user of an agent."""

    provider: str
    model: str
    system: str
    tools_json: str = "[]"
    effort: str = ""
    sees_images: bool = True
    document_tokens: int = 0  # of `system`, which ends with the agent's documents
    document_names: str = ""
    shape_json: str = ""  # only where a client asks for one

    @cached_property
    def tools(self) -> list[Json]:
        return list(json.loads(self.tools_json))

    @cached_property
    def shape(self) -> Shape:
        shape: Shape = json.loads(self.shape_json or "{}")
        return shape

    @property
    def has_own_search(self) -> bool:
        """Whether the provider is to search the web itself."""
        return any(BY_THE_PROVIDER in tool for tool in self.tools)

    @property
    def origin(self) -> str:
        return f"{self.provider}/{self.model}"

    @cached_property
    def fingerprint(self) -> str:
        return _digest(to_json([self.origin, self.effort, self.tools_json, self.system]) + self.shape_json)

    @property
    def tool_tokens(self) -> int:
        return tokens.estimate(self.tools_json) if self.tools else 0

    @property
    def system_tokens(self) -> int:
        return tokens.estimate(self.system)

    @property
    def tokens(self) -> int:
        return self.tool_tokens + self.system_tokens


@dataclass(frozen=True)
class Preamble:
    """All that stands between the system prompt and the history.

    It comes from a user, so it is sent as the start of the first user entry, and never in the system prompt.
    """

    instructions: str = ""
    notes: str = ""  # as memory.note_lines writes them
    summary: str = ""
    documents: tuple[Block, ...] = ()  # first of all, so that a new note never has them written again
    users_documents: frozenset[str] = frozenset()  # the keys of the user's own that are there whole

    def shared_blocks(self) -> list[Block]:
        """Return the layer that is the same in all of the user's chats."""
        instructions = (
            self.instructions and f"<instructions>\n{INSTRUCTIONS_LEAD}\n{self.instructions}\n</instructions>"
        )
        return [Block("text", text) for text in (instructions, self.notes) if text]

    def blocks(self) -> list[Block]:
        summary = [Block("text", f"<earlier_summary>\n{self.summary}\n</earlier_summary>")] if self.summary else []
        return [*self.documents, *self.shared_blocks(), *summary]


@dataclass
class Prompt:
    prefix: Prefix
    entries: list[Entry] = field(default_factory=list)
    chain: list[str] = field(default_factory=list)  # the fingerprint of everything up to each entry
    tokens: int = 0
    # How many of the first entry's blocks are documents, and how many after those are instructions and notes.
    document_blocks: int = 0
    shared_blocks: int = 0

    @property
    def tip(self) -> str:
        """The fingerprint of the whole request."""
        return self.chain[-1] if self.chain else self.prefix.fingerprint

    def up_to(self, tip: str) -> "Prompt":
        """Return the earlier request that had this fingerprint. Its `tokens` are left as they are."""
        end = self.chain.index(tip) + 1
        return replace(self, entries=self.entries[:end], chain=self.chain[:end])

    def append(self, entry: Entry) -> None:
        content = "\0".join([entry.role, *map(_identity, entry.blocks)])
        self.chain.append(_digest(self.tip + content))
        self.entries.append(entry)
        self.tokens += ENTRY_TOKENS + sum(block.tokens for block in entry.blocks)


def build(prefix: Prefix, preamble: Preamble, messages: list[StoredMessage]) -> Prompt:
    prompt = Prompt(prefix, tokens=prefix.tokens, shared_blocks=len(preamble.shared_blocks()))
    prompt.document_blocks = len(preamble.documents)
    call_ids: set[str] = set()
    for message in messages:
        written = message.written
        if written and prompt.chain and written.before == prompt.chain[-1]:
            prompt.entries.append(written.entry)
            prompt.chain.append(written.fingerprint)
            prompt.tokens += written.tokens
            continue
        before, entries_before, tokens_before = prompt.tip, len(prompt.entries), prompt.tokens
        _add(prompt, preamble, message, call_ids, has_ended=message is not messages[-1])
        if entries_before and len(prompt.entries) == entries_before + 1 and _is_only_words(message):
            message.written = Written(before, prompt.entries[-1], prompt.tip, prompt.tokens - tokens_before)
    return prompt


def context_header(now: datetime, locale: str, tier: str, chat: int | None = None) -> str:
    """Write the line that holds what varies between requests. It is stored with its turn, and never varies again."""
    where = f"; chat {chat}" if chat else ""
    return f"<context>{now:%a %Y-%m-%d %H:%M} {now.tzinfo}; locale {locale}; tier {tier}{where}</context>"


def _is_only_words(message: StoredMessage) -> bool:
    """Say whether its entry depends on nothing but itself, and the fingerprint before it."""
    return parts.are_only_words(message.parts) and not any(map(web.is_own_search, message.parts))


def _add(prompt: Prompt, preamble: Preamble, message: StoredMessage, call_ids: set[str], has_ended: bool) -> None:
    if message.role == "user":
        _add_question(prompt, preamble, message)
    elif has_ended and any(map(web.is_own_search, message.parts)):
        _add_reply(prompt, preamble, _with_whole_searches(prompt, preamble, message.parts, call_ids), call_ids)
    else:
        _add_reply(prompt, preamble, message.parts, call_ids)


def _add_question(prompt: Prompt, preamble: Preamble, message: StoredMessage) -> None:
    content = blocks.of_question(message, prompt.prefix.sees_images)
    if not content:
        return
    if not prompt.entries:
        content = preamble.blocks() + content
    prompt.append(Entry("user", content))


def _with_whole_searches(prompt: Prompt, preamble: Preamble, reply: list[Part], call_ids: set[str]) -> list[Part]:
    """Return an ended reply with all of its provider's own searches, or with none.

    A search may begin in one step and end in the next. If a deletion has changed what lies between them, only its
    beginning could be sent, which the provider refuses.
    """
    reply = web.without_unanswered(reply)
    trial = replace(prompt, entries=list(prompt.entries), chain=list(prompt.chain))
    _add_reply(trial, preamble, reply, set(call_ids))
    added = [block for entry in trial.entries[len(prompt.entries) :] for block in entry.blocks]
    all_are_sent = sum(block.kind == "search" for block in added) == sum(map(web.is_own_search, reply))
    return reply if all_are_sent else list(map(parts.without_replay_data, reply))


def _add_reply(prompt: Prompt, preamble: Preamble, reply: list[Part], call_ids: set[str]) -> None:
    for step in blocks.steps(reply):
        spoken, results = blocks.of_step(step, prompt.prefix.origin, prompt.tip, call_ids)
        if not spoken:
            continue
        if not prompt.entries:  # providers want the user to speak first
            prompt.append(Entry("user", _opening(preamble)))
        if not results:
            prompt.append(Entry("assistant", spoken))
        elif prompt.prefix.tools:
            prompt.append(Entry("assistant", spoken))
            prompt.append(Entry("tool", results))
        else:
            # A request that defines no tools may not be allowed to mention any, so the calls become text.
            prompt.append(Entry("assistant", [blocks.in_words(block) for block in spoken]))
            prompt.append(Entry("user", [blocks.in_words(block) for block in results]))


def _opening(preamble: Preamble) -> list[Block]:
    return preamble.blocks() if preamble.summary else [*preamble.blocks(), Block("text", OPENING)]


def _identity(block: Block) -> str:
    opaque = to_json(block.opaque) if block.opaque else ""
    return f"{block.kind}\0{block.name}\0{block.call_id}\0{opaque}\0{block.text}"


def _digest(content: str) -> str:
    return hashlib.blake2b(content.encode(), digest_size=12).hexdigest()

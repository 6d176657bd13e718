"""Turns stored messages into blocks, the pieces of a request that every provider has in some form."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from memory import clients, parts, tokens, tool_calls, web
from memory.parts import Kind, Part
from memory.tool_calls import State
from memory.values import Json, to_json

ENTRY_TOKENS = 4  # the markup around each entry
MAX_TOOL_NAME = 64


@dataclass(slots=True)
class Block:
    kind: Literal["text", "image", "reasoning", "call", "result", "search"]
    text: str  # or an image's base64, a call's arguments, or the JSON of a provider's own search
    name: str = ""  # an image's media type, or a call's tool
    call_id: str = ""
    failed: bool = False
    opaque: Json = field(default_factory=dict)  # what the provider asked to have back
    image_tokens: int = 0
    is_whole_file: bool = False  # or one of its scanned pages

    @property
    def tokens(self) -> int:
        return self.image_tokens or tokens.estimate(self.text + self.name + self.call_id)


@dataclass(slots=True)
class Entry:
    """One message of a request. A reply that used tools becomes several."""

    role: Literal["user", "assistant", "tool"]
    blocks: list[Block]


class Written(NamedTuple):
    """The one entry that a message became, in a request that had this fingerprint `before` it."""

    before: str
    entry: Entry
    fingerprint: str
    tokens: int


@dataclass(slots=True)
class StoredMessage:
    """A message as plain values, with its files and search results filled in. It is never changed in place."""

    role: str
    parts: list[Part]
    header: str = ""
    position: int = 0  # its place in the memory that it was read from
    message_id: int = 0
    chat_id: int = 0
    told: dict[str, str] = field(default_factory=dict)  # the notes that its header tells of: see memory.note_lines
    news: str = ""  # those notes, written out. They do not count toward the window.
    found: Json | None = None  # the `ids` of the passages that were found for it, and their `tokens`
    # What memory.shelves fills in.
    excerpts: str = ""
    files: dict[str, list[Block]] = field(default_factory=dict)  # its documents, by key. They do not count either.
    documents: frozenset[str] = frozenset()  # the keys of the user's documents that these two draw on
    # What has been worked out from the rest, and which `replace` therefore leaves behind.
    known_size: int = field(default=0, init=False, compare=False, repr=False)
    written: Written | None = field(default=None, init=False, compare=False, repr=False)

    @property
    def excerpt_ids(self) -> list[int]:
        return list(self.found["ids"]) if self.found else []

    @property
    def excerpt_tokens(self) -> int:
        return int(self.found["tokens"]) if self.found else 0


def size(message: StoredMessage) -> int:
    """Estimate the tokens of one message."""
    if not message.known_size:
        message.known_size = _size(message)
    return message.known_size


def _size(message: StoredMessage) -> int:
    if message.role == "user":
        is_filled_in = message.news or message.excerpts or message.files
        bare = replace(message, news="", excerpts="", files={}) if is_filled_in else message
        return (
            ENTRY_TOKENS + message.excerpt_tokens + sum(block.tokens for block in of_question(bare, sees_images=True))
        )
    total = ENTRY_TOKENS
    for part in message.parts:
        if parts.is_prose(part):
            total += tokens.estimate(part["text"] or _own_search_in(part))
        elif tool_calls.needs_an_answer(part):
            call, result = _call_and_result(part, part["toolCallId"])
            total += 2 * ENTRY_TOKENS + call.tokens + result.tokens
    return total


def turns(messages: list[StoredMessage]) -> list[list[StoredMessage]]:
    """Group each question with what follows it."""
    grouped: list[list[StoredMessage]] = []
    for message in messages:
        if message.role == "user" or not grouped:
            grouped.append([])
        grouped[-1].append(message)
    return grouped


def wire_name(name: str) -> str:
    """Return a tool's name as every provider accepts it. A hash keeps two changed names apart."""
    name = name.removeprefix(clients.TOOL_PREFIX)
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if safe == name and 0 < len(name) <= MAX_TOOL_NAME:
        return name
    digest = hashlib.blake2b(name.encode(), digest_size=12).hexdigest()
    return f"{safe[:55]}_{digest[:8]}"


def of_question(message: StoredMessage, sees_images: bool) -> list[Block]:
    """Return the header, then the files, then the user's words."""
    header = [Block("text", text) for text in (message.header, message.news, message.excerpts) if text]
    files = []
    texts = []
    for part in message.parts:
        kind = parts.kind_of(part)
        if kind is Kind.FILE:
            files += message.files.get(parts.file_key(part)) or [_of_file(part, sees_images)]
        elif kind is Kind.TEXT and part["text"].strip():
            texts.append(Block("text", part["text"]))
    return header + files + texts


def steps(reply: list[Part]) -> Iterator[list[Part]]:
    """Split a reply into the parts of each of its model calls."""
    step: list[Part] = []
    for part in reply:
        if parts.kind_of(part) is Kind.STEP_START:
            yield step
            step = []
        else:
            step.append(part)
    yield step


def of_step(step: list[Part], origin: str, fingerprint: str, call_ids: set[str]) -> tuple[list[Block], list[Block]]:
    """Return what the model said in one step, and the results of the tools that it called.

    `origin` and `fingerprint` are those of the request so far. `call_ids` are its ids, to which this step's are added.
    """
    spoken: list[Block] = []
    results: list[Block] = []
    for part in step:
        kind = parts.kind_of(part)
        replay = parts.replay_data(part)
        opaque = replay["data"] if replay and replay["origin"] == origin else {}
        # A signature, a provider's own search and its citations hold only under the request that they were made under.
        still_holds = bool(replay and opaque and replay["prefix"] == fingerprint)
        if kind is Kind.REASONING and still_holds:
            search = _own_search_in(part)
            spoken.append(Block("search", search) if search else Block("reasoning", part["text"], opaque=opaque))
        elif kind is Kind.TEXT and part["text"].strip():
            spoken.append(
                Block("text", part["text"], opaque=opaque if still_holds or web.AS_SENT not in opaque else {})
            )
        elif tool_calls.needs_an_answer(part):
            call, result = _call_and_result(part, _claim_id(part["toolCallId"], call_ids))
            spoken.append(replace(call, opaque=opaque))
            results.append(result)
    while spoken and spoken[-1].kind == "reasoning":  # it is refused unless something follows it
        spoken.pop()
    return spoken, results


def in_words(block: Block) -> Block:
    """Retell a call or its result as text."""
    if block.kind == "call":
        return Block("text", f"(Called {block.name} with {block.text})")
    if block.kind == "result":
        return Block("text", f"(Result: {block.text})")
    return block


def _own_search_in(part: Part) -> str:
    """A provider's own search is stored as reasoning with no text, since only that provider can read it."""
    replay = parts.replay_data(part)
    return to_json(replay["data"][web.AS_SENT]) if replay and web.AS_SENT in replay["data"] else ""


def _of_file(part: Part, sees_images: bool) -> Block:
    name = to_json(part.get("filename", ""))
    if "image" not in part:
        return Block("text", f"<file name={name}>(its text is not shown here)</file>")
    if not sees_images:
        return Block("text", f"<file name={name}>(an image, which you cannot see)</file>")
    return Block("image", part["image"], name=part["imageType"], image_tokens=part["tokens"])


def _call_and_result(part: Part, call_id: str) -> tuple[Block, Block]:
    call = Block("call", to_json(part["input"]), name=wire_name(tool_calls.name_of(part)), call_id=call_id)
    outcome = _outcome(part)
    if not outcome.strip():
        outcome = "(empty)"
    result = Block("result", outcome, call_id=call_id, failed=part["state"] != State.SUCCEEDED)
    return call, result


def _outcome(call: Part) -> str:
    if call["state"] == State.SUCCEEDED:
        output = call["output"]
        return output if isinstance(output, str) else to_json(output)
    if call["state"] == State.DENIED:
        reason = call["approval"].get("reason", "")
        return f"The user did not allow this call. {reason}".rstrip()
    return call.get("errorText", "The call gave no result.")


def _claim_id(call_id: str, used: set[str]) -> str:
    """Make a call's id unique in the request.

    Some servers number their calls from zero in every reply, and others refuse a repeated id.
    """
    if call_id in used:
        call_id = f"{call_id[:50]}_{len(used)}"
    used.add(call_id)
    return call_id

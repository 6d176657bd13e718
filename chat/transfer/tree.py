"""The neutral form that each format is read into, and the repair of its tree."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum
from typing import Any, NamedTuple

from django.utils.translation import gettext_lazy as _

from chat.documents.uploads import Upload
from memory.parts import Part
from memory.values import Json

# What reading an export raises when its JSON has another shape than its format's.
WRONG_SHAPE = (KeyError, TypeError, ValueError, AttributeError, IndexError, OverflowError, RecursionError)


class BadChat(Exception):
    """One chat cannot be imported. Its words are the reason that the user is given."""


class LeftOut(Enum):
    """Why something of a chat is not imported. The report counts each cause."""

    INSTRUCTIONS = 1
    TOOL = 2
    FILE = 3
    UNKNOWN = 4

    @property
    def reason(self) -> str:
        return str(_REASONS[self])


_REASONS = {
    LeftOut.INSTRUCTIONS: _("System messages and custom instructions, since the agent has its own"),
    LeftOut.TOOL: _("Calls of the other app's tools, and their results"),
    LeftOut.FILE: _("Files, images and audio that the export does not hold, or that cannot be read"),
    LeftOut.UNKNOWN: _("Content of a kind that Rawi does not know"),
}


@dataclass(eq=False)
class Node:
    """One message, as its export has it."""

    id: str
    parent: str | None
    role: str = ""  # "user" or "assistant"; any other is left out, and its children move up
    parts: list[Part] = field(default_factory=list)
    at: datetime | None = None
    uploads: list[Upload] = field(default_factory=list)
    message_fields: Json = field(default_factory=dict)  # only Rawi's own export has these
    missing_files: list[str] = field(default_factory=list)  # their names, for a note in the message
    left_out: list[LeftOut] = field(default_factory=list)
    # A joined reply is named after its first node that is no extra, so that it keeps the name of earlier imports.
    is_extra: bool = False

    @property
    def says_something(self) -> bool:
        has_content = self.parts or self.uploads or self.missing_files or self.message_fields
        return self.role in ("user", "assistant") and bool(has_content)

    @property
    def timestamp(self) -> float:
        return self.at.timestamp() if self.at else 0


@dataclass(kw_only=True)
class Conversation:
    source: str  # the format's name
    id: str
    title: Any
    nodes: list[Node]
    current: str | None = None  # the id of the node at which the shown branch ends
    created_at: datetime | None = None
    updated_at: datetime | None = None
    model: str = ""  # and the effort, that its user had chosen
    effort: str = ""
    via: str = ""  # the key, and the system messages, of the OpenAI client that had it
    instructions: str = ""
    pinned: bool = False
    archived: bool = False
    remembered: bool = True
    agent: str = ""  # the slug of the one that it had in Rawi
    joins_replies: bool = False  # whether one answer may span several nodes


@dataclass(eq=False)
class Placed:
    """A node with its place in Rawi's tree."""

    node: Node
    parent: "Placed | None"
    depth: int
    shown: bool = False


class _Visit(NamedTuple):
    node: Node
    parent: Placed | None
    is_only_child: bool  # whether there is no fork between it and that parent


def arrange(conversation: Conversation) -> list[Placed]:
    """Return the messages, parents first, without the nodes that say nothing, and with the shown branch marked."""
    nodes = {node.id: node for node in conversation.nodes}
    children = _children(nodes)
    placed: list[Placed] = []
    stands_for: dict[str, Placed | None] = {}  # by a node's id: its own message, or the nearest above it

    # The roots, and then any node that they did not reach. It is in a cycle, which starting there breaks.
    starts = [*children[None], *nodes.values()]
    stack = [_Visit(node, None, is_only_child=False) for node in reversed(starts)]
    while stack:
        node, parent, is_only_child = stack.pop()
        if node.id in stands_for:
            continue
        if node.says_something:
            may_join = conversation.joins_replies and is_only_child and node.role == "assistant"
            if may_join and parent and parent.node.role == "assistant":
                _join(parent.node, node)
            else:
                parent = Placed(node, parent, depth=parent.depth + 1 if parent else 0)
                placed.append(parent)
            is_only_child = True
        stands_for[node.id] = parent
        below = children[node.id]
        stack += [_Visit(child, parent, is_only_child and len(below) == 1) for child in reversed(below)]

    _mark_shown(stands_for.get(conversation.current or "") or _newest_leaf(placed))
    return placed


def _join(reply: Node, following: Node) -> None:
    reply.parts += following.parts
    reply.missing_files += following.missing_files
    following.missing_files = []  # or the report would count them twice
    if reply.is_extra:
        reply.id = following.id
        reply.is_extra = following.is_extra


def _children(nodes: dict[str, Node]) -> dict[str | None, list[Node]]:
    """Group nodes by their parent's id, oldest first. One whose parent is missing is a root."""
    children: dict[str | None, list[Node]] = defaultdict(list)
    for node in sorted(nodes.values(), key=lambda node: node.timestamp):
        children[node.parent if node.parent in nodes else None].append(node)
    return children


def _newest_leaf(placed: list[Placed]) -> Placed | None:
    parents = {entry.parent for entry in placed}
    leaves = [entry for entry in reversed(placed) if entry not in parents]
    return max(leaves, key=lambda leaf: leaf.node.timestamp, default=None)


def _mark_shown(leaf: Placed | None) -> None:
    while leaf:
        leaf.shown = True
        leaf = leaf.parent

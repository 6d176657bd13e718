"""The neutral form that each format is read into, and the repair of its tree."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from chat.documents.uploads import Upload
from memory import parts as p
from memory.parts import Json, Part


class BadChat(Exception):
    """One chat cannot be imported. Its words are the reason that the user is given."""


@dataclass(eq=False)
class Node:
    id: str
    parent: str | None
    role: str = ""  # "user" or "assistant"; any other is left out, and its children move up
    parts: list[Part] = field(default_factory=list)
    at: datetime | None = None
    uploads: list[Upload] = field(default_factory=list)
    kept: Json = field(default_factory=dict)  # Message fields, which only Rawi's own export has


@dataclass
class Conversation:
    source: str
    id: str
    title: Any
    nodes: list[Node]
    current: str | None = None
    created_at: datetime | None = None
    updated_at: datetime | None = None
    pinned: bool = False
    archived: bool = False
    remembered: bool = True
    joins_replies: bool = False  # whether one answer may span several nodes


@dataclass(eq=False)
class Placed:
    node: Node
    parent: "Placed | None"
    depth: int
    shown: bool = False


def moment(value: Any) -> datetime | None:
    """From seconds or a finer unit since 1970, or from ISO 8601."""
    try:
        if isinstance(value, str):
            found = datetime.fromisoformat(value)
            found = found.astimezone(UTC) if found.tzinfo else found.replace(tzinfo=UTC)
            return found if found.year >= 1970 else None
        while 1e11 < value < 1e20:
            value /= 1000
        return datetime.fromtimestamp(value, UTC) if value > 0 else None
    except (ValueError, TypeError, OverflowError, OSError):
        return None


def said(text: Any, kind: str = "text") -> list[Part]:
    part = p.text_part(text, kind) if isinstance(text, str) else None
    return [part] if part and part["text"].strip() else []


def called(call_id: Any, name: Any, arguments: Any, output: Any, failed: bool = False) -> list[Part]:
    """A finished tool call, and the start of the step that follows it."""
    given = p.canonical(arguments if isinstance(arguments, dict) else {"input": arguments} if arguments else {})
    usable_id = call_id if isinstance(call_id, str) and p.is_valid_id(call_id) else "imported"
    label = p.clean(str(name or "tool"))[:100]
    label = f"{label}_imported" if f"tool-{label}" == p.SEARCH_PART else label
    part = {"type": f"tool-{label}", "toolCallId": usable_id, "input": given, "providerExecuted": True}
    done = p.with_error(part, str(output)) if failed else p.with_output(part, p.canonical(output or ""))
    return [done, {"type": "step-start"}]


def arrange(conversation: Conversation) -> list[Placed]:
    """Parents first, without the nodes that say nothing, and with the shown branch marked."""
    nodes = {node.id: node for node in conversation.nodes}
    children: dict[str | None, list[Node]] = defaultdict(list)
    for node in nodes.values():
        children[node.parent if node.parent in nodes else None].append(node)

    placed: list[Placed] = []
    stands_for: dict[str, Placed | None] = {}
    # A node that is not reached from a root is in a cycle. Starting there breaks the cycle.
    for root in [*_by_time(children[None]), *nodes.values()]:
        stack: list[tuple[Node, Placed | None, bool]] = [(root, None, False)]
        while stack:
            node, parent, only_child = stack.pop()
            if node.id in stands_for:
                continue
            if node.role in ("user", "assistant") and (node.parts or node.uploads or node.kept):
                if (
                    conversation.joins_replies
                    and only_child
                    and parent
                    and parent.node.role == node.role == "assistant"
                ):
                    parent.node.parts += node.parts
                else:
                    placed.append(parent := Placed(node, parent, parent.depth + 1 if parent else 0))
                only_child = True
            stands_for[node.id] = parent
            below = _by_time(children[node.id])
            stack += [(child, parent, only_child and len(below) == 1) for child in reversed(below)]

    leaf = stands_for.get(conversation.current or "") or _newest_leaf(placed)
    while leaf:
        leaf.shown, leaf = True, leaf.parent
    return placed


def _by_time(nodes: list[Node]) -> list[Node]:
    return sorted(nodes, key=lambda node: node.at.timestamp() if node.at else 0)


def _newest_leaf(placed: list[Placed]) -> Placed | None:
    parents = {entry.parent for entry in placed}
    leaves = [entry for entry in reversed(placed) if entry not in parents]
    return max(leaves, key=lambda entry: entry.node.at.timestamp() if entry.node.at else 0, default=None)

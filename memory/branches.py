"""Messages form a tree, of which a chat shows one path. Callers that change it hold `storage.writing`."""

from collections import defaultdict

from django.db.models import Min

from memory import summary
from memory.models import Chat, Message


def last_shown(chat: Chat) -> Message | None:
    return chat.messages.filter(shown=True).order_by("-depth").first()


def end_at(chat: Chat, message: Message | None) -> None:
    """Show the path that ends at `message`, ready for a new child."""
    _show(chat, message, descend=False)


def show(chat: Chat, message: Message) -> None:
    """Show the path through `message`, and on through its newest descendants."""
    if not message.shown:
        _show(chat, message, descend=True)


def page(chat: Chat, limit: int, before: int | None = None) -> tuple[list[Message], bool]:
    """The newest shown messages above depth `before`, oldest first, and whether there are older ones."""
    rows = chat.messages.filter(shown=True)
    newest = list((rows if before is None else rows.filter(depth__lt=before)).order_by("-depth")[: limit + 1])
    return newest[:limit][::-1], len(newest) > limit


def siblings(chat: Chat, messages: list[Message]) -> dict[int, list[str]]:
    """For each of these messages that has alternatives, the keys of them all, oldest first."""
    if not messages:
        return {}
    children: dict[int | None, list[str]] = defaultdict(list)
    nearby = chat.messages.filter(depth__range=(messages[0].depth, messages[-1].depth))
    for _, parent, key in sorted(nearby.values_list("id", "parent", "key")):
        children[parent].append(key)
    return {message.pk: children[message.parent_id] for message in messages if len(children[message.parent_id]) > 1}


def _show(chat: Chat, message: Message | None, descend: bool) -> None:
    path, fork = list[int](), message.depth + 1 if message else 0
    if message and not message.shown:
        parents = dict(chat.messages.filter(shown=False).order_by("id").values_list("id", "parent"))
        at: int | None = message.pk
        while at in parents:
            path.append(at)
            at = parents[at]
        fork -= len(path)
        newest_child = {parent: child for child, parent in parents.items()}
        at = message.pk
        while descend and (at := newest_child.get(at)):
            path.append(at)
    leaving = chat.messages.filter(shown=True, depth__gte=fork)
    logged = leaving.aggregate(first=Min("log_position"))["first"]
    if leaving.update(shown=False):
        summary.branch_changed(chat, fork, logged)
    for n in range(0, len(path), 500):
        Message.objects.filter(pk__in=path[n : n + 500]).update(shown=True)

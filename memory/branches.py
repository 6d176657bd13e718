"""Messages form a tree, of which a chat shows one path. Callers that change it hold `storage.writing`."""

import time
from collections import defaultdict

from django.db.models import F, Q, QuerySet

from memory import prepared, ranking
from memory.models import Chat, Message

UPDATE_BATCH = 500

Parents = dict[int, int | None]  # the parent's id for each message's id, with those last in view last


def last_shown(chat: Chat) -> Message | None:
    return next(iter(in_chat(chat, _last_shown(chat.pk))), None)


def in_chat(chat: Chat, messages: list[Message]) -> list[Message]:
    """Give them this very object as their chat, as `chat.messages` would."""
    for message in messages:
        message.chat = chat
    return messages


def end_at(chat: Chat, message: Message | None) -> None:
    """Show the path that ends at `message`, ready for a new child."""
    if message is None:
        _switch(chat, fork_depth=0, path=[])
        return
    path = [] if message.shown else _path_up(_parents_of_unshown(chat), message.pk)
    _switch(chat, fork_depth=message.depth + 1 - len(path), path=path)


def show(chat: Chat, message: Message) -> None:
    """Show the path through `message`, and on through the descendants that were last in view."""
    if message.shown:
        return
    fork_depth, path = _fork_to(chat, message)
    _switch(chat, fork_depth, path)


def path_of(chat: Chat, through: Message | None = None) -> QuerySet[Message]:
    """Return the shown path, or the one that `show` would show for this message."""
    if through is None or through.shown:
        return chat.messages.filter(shown=True)
    fork_depth, path = _fork_to(chat, through)
    return chat.messages.filter(Q(shown=True, depth__lt=fork_depth) | ranking.with_ids(path))


def fork_since_last_sent(chat: Chat) -> int | None:
    """Return the depth at which the shown branch leaves the one that was last sent on, or None if it does not."""
    if chat.sent_branch_end is None:
        return None
    left = _path_up(_parents_of_unshown(chat), chat.sent_branch_end)
    return chat.messages.filter(pk__in=left[-1:]).values_list("depth", flat=True).first()


def mark_as_sent_on(chat: Chat) -> None:
    if chat.sent_branch_end is not None:
        chat.sent_branch_end = None
        Chat.objects.filter(pk=chat.pk).update(sent_branch_end=None)


def page(rows: QuerySet[Message], limit: int, before: int | None = None) -> tuple[list[Message], bool]:
    """Return a path's newest messages above depth `before`, oldest first, and whether there are older ones."""
    if before is not None:
        rows = rows.filter(depth__lt=before)
    newest_first = list(rows.order_by("-depth")[: limit + 1])
    has_older = len(newest_first) > limit
    return list(reversed(newest_first[:limit])), has_older


def siblings(chat: Chat, messages: list[Message]) -> dict[int, list[str]]:
    """For each of these messages that has alternatives, return the keys of them all, oldest first."""
    if not messages:
        return {}
    children: dict[int | None, list[str]] = defaultdict(list)
    nearby = chat.messages.filter(depth__range=(messages[0].depth, messages[-1].depth))
    for _id, parent, key in sorted(nearby.values_list("id", "parent", "key")):
        children[parent].append(key)
    return {message.pk: children[message.parent_id] for message in messages if len(children[message.parent_id]) > 1}


def _fork_to(chat: Chat, message: Message) -> tuple[int, list[int]]:
    """Return the depth at which the path through an unshown message leaves the shown one, and its ids from there."""
    parents = _parents_of_unshown(chat)
    above = _path_up(parents, message.pk)
    return message.depth + 1 - len(above), above + _path_down(parents, message.pk)


def _parents_of_unshown(chat: Chat) -> Parents:
    unshown = chat.messages.filter(shown=False).order_by(F("left_at").asc(nulls_first=True), "id")
    return dict(unshown.values_list("id", "parent"))


def _path_up(parents: Parents, start: int) -> list[int]:
    """Return `start` and its ancestors, as far as they are not shown."""
    path = []
    current: int | None = start
    while current in parents:
        path.append(current)
        current = parents[current]
    return path


def _path_down(parents: Parents, start: int) -> list[int]:
    """Return the child of `start` that was last in view, or else its newest, and so on from that child."""
    chosen_child = {parent: child for child, parent in parents.items()}
    path = []
    current = start
    while current in chosen_child:
        current = chosen_child[current]
        path.append(current)
    return path


def _switch(chat: Chat, fork_depth: int, path: list[int]) -> None:
    """Show the messages of `path` in place of all that is shown from `fork_depth` on."""
    leaving = chat.messages.filter(shown=True, depth__gte=fork_depth)
    if old_end := leaving.order_by("-depth").values_list("pk", flat=True).first():
        row = Chat.objects.filter(pk=chat.pk)
        row.filter(sent_branch_end=None).update(sent_branch_end=old_end)
        chat.sent_branch_end = row.values_list("sent_branch_end", flat=True).first()
        leaving.update(shown=False, left_at=time.time())
    for start in range(0, len(path), UPDATE_BATCH):
        Message.objects.filter(pk__in=path[start : start + UPDATE_BATCH]).update(shown=True)


@prepared.rows
def _last_shown(chat_pk: int) -> QuerySet[Message]:
    return Message.objects.filter(chat=chat_pk, shown=True).order_by("-depth")[:1]

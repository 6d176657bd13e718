"""One reader a format. They are told apart by their keys, never by a file's name."""

from collections.abc import Callable
from functools import partial
from typing import Any

from chat.transfer.formats import chatgpt, claude, librechat, open_webui, rawi
from chat.transfer.tree import Conversation


def reader_for(item: Any, read_file: Callable[[str], bytes]) -> Callable[[], Conversation] | None:
    if not isinstance(item, dict):
        return None
    if "rawi" in item:
        return partial(rawi.read, item, read_file)
    for keys, module in (
        ({"mapping"}, chatgpt),
        ({"chat_messages"}, claude),
        ({"conversationId"}, librechat),
        ({"chat", "history"}, open_webui),
    ):
        if keys & item.keys():
            return partial(module.read, item)
    return None

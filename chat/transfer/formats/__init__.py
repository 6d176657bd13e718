"""One reader for each app's export. They are told apart by their keys, never by a file's name."""

from collections.abc import Callable
from functools import partial
from typing import Any

from chat.transfer.formats import chatgpt, claude, librechat, open_webui, rawi
from chat.transfer.tree import Conversation
from memory.values import Json

ReadChat = Callable[[], Conversation]

# The first key that a chat has decides.
_READERS: dict[str, Callable[[Json], Conversation]] = {
    "mapping": chatgpt.read,
    "chat_messages": claude.read,
    "conversationId": librechat.read,
    "chat": open_webui.read,
    "history": open_webui.read,
}


def reader_for(item: Any, read_attachment: Callable[[str], bytes]) -> ReadChat | None:
    """Return what reads this item of an export, or None if it is no chat."""
    if not isinstance(item, dict):
        return None
    if "rawi" in item:
        return partial(rawi.read, item, read_attachment)
    for key, read in _READERS.items():
        if key in item:
            return partial(read, item)
    return None

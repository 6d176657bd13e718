"""What Rawi does on hearing that a user has a chat open, or is typing in it."""

from chat.agents import choosing
from chat.agents.choosing import Choice
from chat.calls import keep_alives, prefill, upcoming
from memory.scope import Scope


def note(scope: Scope, is_typing: bool) -> None:
    """`scope.chat` may be unsaved, for a chat that has no message yet."""
    if not upcoming.is_open_to_warming(scope, Choice.of(scope.chat)):
        return
    scope = choosing.applied(scope)
    keep_alives.note_presence(scope, is_typing)
    if is_typing:
        prefill.start_if_cold(scope)

"""What goes into `sending.send`, and what comes out. chat.web.chat_request reads the first from a client's JSON."""

from dataclasses import dataclass

from chat.documents.uploads import Upload
from memory.clients import Asking
from memory.models import Message
from memory.parts import Approval, Part
from memory.scope import Scope


@dataclass(frozen=True, kw_only=True)
class NewMessage:
    """A user's message: a new one, an edit, or one that is to be answered again."""

    chat_id: str  # empty if the client named none
    message_id: str
    ancestors: list[str]  # the ids before it, nearest first
    texts: list[str]
    uploads: list[Upload]
    regenerate: bool
    edits: str  # the id of the message that it replaces, if any
    locale: str
    time_zone: str
    temporary: bool = False  # whether its chat is, or is to be
    folder: str = ""  # the key of a new chat's
    is_from_the_pages: bool = False
    # Those that its chat is to keep. None changes nothing, and empty is the agent's own.
    model: str | None = None
    effort: str | None = None
    # From an OpenAI client.
    asking: Asking | None = None
    fingerprint: str | None = None
    so_far: list[Part] | None = None  # which its reply is to begin with


@dataclass(frozen=True, kw_only=True)
class Decisions:
    """A user's answers to a reply that awaits approval."""

    chat_id: str
    message_id: str
    approvals: dict[str, Approval]  # by their ids


ChatRequest = NewMessage | Decisions


@dataclass(frozen=True)
class ReplyToFollow:
    scope: Scope
    reply: Message
    already_shown: list[Part] | None = None  # what the client holds of it, when it goes on after an approval

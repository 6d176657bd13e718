"""A message as a viewer sees it. Pages, streams, REST, exports, shares and staff all get messages from here."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from django.utils.translation import gettext as _

from chat import wording
from memory import citations, metadata, parts, references, refused, web
from memory.models import Message
from memory.parts import Kind, Part
from memory.scope import Scope
from memory.values import Json


class Viewer(Enum):
    OWNER = auto()
    STAFF = auto()  # with the right `read_transcript`; also reads what a moderator has hidden
    EXPORT = auto()  # keeps search results and notes as references, which an import restores
    READER = auto()  # of a shared chat, who gets only what was said, and its sources on the web
    READER_WITH_FILES = auto()


@dataclass(frozen=True)
class SeenMessage:
    """`message` is for its key, role, status and times. What it says is read from here alone."""

    message: Message
    numbered_parts: dict[int, Part]  # by their place in the stored message, which is how a stream names them

    @property
    def parts(self) -> list[Part]:
        return list(self.numbered_parts.values())

    @property
    def text(self) -> str:
        return parts.text_of(self.parts)

    def as_ui_message(self) -> Json:
        """Return it as the AI SDK's `UIMessage`."""
        message = self.message
        return {"id": message.client_id, "role": message.role, "metadata": ui_metadata(message), "parts": self.parts}


def as_seen(scope: Scope, message: Message, viewer: Viewer = Viewer.OWNER) -> SeenMessage:
    """Leave out what this viewer may not see and what only the provider needs, and fill in references."""
    content = _readable_parts(message, viewer)
    if viewer is not Viewer.EXPORT:
        content = references.for_a_viewer(scope, content)
    numbered = {index: parts.without_replay_data(part) for index, part in enumerate(content) if parts.is_visible(part)}
    return SeenMessage(message, numbered)


def plain_text(message: Message, viewer: Viewer) -> str:
    """Return only the text that this viewer sees. It needs no query, so it suits a list."""
    return parts.text_of(_readable_parts(message, viewer))


def is_blocked_question(message: Message) -> bool:
    return message.role == "user" and message.screened.get("blocked", False)


def _readable_parts(message: Message, viewer: Viewer) -> list[Part]:
    if is_blocked_question(message) and viewer in (Viewer.OWNER, Viewer.EXPORT):  # whose own words these are
        return parts.of_kind(message.parts, Kind.TEXT)
    if message.hidden and viewer is not Viewer.STAFF:
        return []
    if viewer in (Viewer.READER, Viewer.READER_WITH_FILES):
        return list(_shared(message, with_files=viewer is Viewer.READER_WITH_FILES))
    return message.parts


def _shared(message: Message, with_files: bool) -> Iterator[Part]:
    """Build each part anew, so that nothing which is added to parts later is shared by accident."""
    for part in message.parts:
        match parts.kind_of(part):
            case Kind.TEXT if message.role == "assistant":
                yield parts.text_part(citations.without_those_of_documents(part["text"]))
            case Kind.TEXT:
                yield parts.text_part(part["text"])
            case Kind.WEB_SOURCE:
                yield from web.listed_in([part])
            case Kind.FILE if with_files:
                yield {
                    "type": part["type"],
                    "mediaType": part["mediaType"],
                    "filename": part["filename"],
                    "url": part["url"],
                }
            case Kind.FILE:
                yield parts.text_part(_("[An attachment that was not shared]"))


def ui_metadata(message: Message) -> Json:
    """Return the `metadata` that clients get with a message."""
    identity: Json = {"key": message.key, "createdAt": message.created_at.isoformat()}
    if advice := message.screened.get("notices"):
        identity["advice"] = advice
    if message.role == "user":
        return identity
    shown: Json = {"status": message.status, **metadata.public(message.metadata)}
    if notice := wording.ending(message.status, message.metadata):
        shown["notice"] = notice
    if message.metadata.get("reason") in refused.REASONS:
        shown["leftOut"] = True
    return shown | identity

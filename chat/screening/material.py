"""What there is to judge in a message: its words, its tool calls, and the text and images of its files."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from memory import clients, parts, references
from memory.models import Attachment, Message, Note, Passage, Scan
from memory.parts import Kind, Part


@dataclass(frozen=True)
class Image:
    data: str  # base64
    media_type: str
    tokens: int


@dataclass(frozen=True)
class Piece:
    """A text or an image, and the message that it is of."""

    message_id: int
    text: str = ""
    image: Image | None = None


def of(message: Message, with_images: bool) -> list[Piece]:
    said = "\n\n".join(text for part in message.parts for text in _texts_in(part))
    pieces = [Piece(message.pk, said), *(Piece(message.pk, note.text) for note in notes_made_by(message))]
    if parts.of_kind(message.parts, Kind.FILE):
        for document in message.documents.order_by("id"):
            passages = Passage.objects.filter(document=document).order_by("id")
            pieces.append(Piece(message.pk, "".join(passages.values_list("text", flat=True))))
        if with_images:
            pieces += [Piece(message.pk, image=image) for image in _images_of(message)]
    return [piece for piece in pieces if piece.image or piece.text.strip()]


def results_in(reply: Message, first_part: int) -> list[Piece]:
    """Return what a client's own tools have answered."""
    outputs = [part.get("output") for part in reply.parts[first_part:] if clients.is_call(part)]
    said = "\n\n".join(_strings_in(outputs))
    return [Piece(reply.pk, said)] if said.strip() else []


def notes_made_by(reply: Message) -> list[Note]:
    """The calls that made them no longer hold their words."""
    keys = list(references.new_notes(reply.parts))
    return list(Note.objects.filter(user=reply.user_id, key__in=keys, by_user=False)) if keys else []


def _texts_in(part: Part) -> Iterator[str]:
    if parts.is_prose(part):
        yield part["text"]
    elif parts.kind_of(part) is Kind.FILE:
        yield part["filename"]
    elif parts.is_tool(part):
        yield from _strings_in(part.get("input"))
        if clients.is_call(part):  # whose result came from the user's own program
            yield from _strings_in(part.get("output"))


def _strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(item)


def _images_of(message: Message) -> Iterator[Image]:
    attached = Attachment.objects.filter(message=message).exclude(image_type="")
    scanned = Scan.objects.filter(document__message=message)
    for data, media_type, tokens in [
        *attached.values_list("image", "image_type", "tokens"),
        *scanned.values_list("image", "media_type", "tokens"),
    ]:
        yield Image(base64.b64encode(data).decode(), media_type, tokens)

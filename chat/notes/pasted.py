"""Turns a pasted list, such as ChatGPT shows under its saved memories, into notes."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from django.utils import timezone
from django.utils.translation import gettext as _

from chat import limits
from chat.errors import Refusal
from chat.notes import keeping
from memory.models import Note, Project, User

MOST_CHARACTERS = limits.NOTES * limits.NOTE_CHARACTERS * 2

_BULLET = re.compile(r"(?:[-*+–]|\d{1,4}[.)])(?:\s+|$)|[•◦▪·]\s*")
_DATE = re.compile(r"\[(\d{4}-\d\d-\d\d|unknown)\][\s.:–—-]*", re.I)
_NO_ENTRY = re.compile(r"```.*|#{1,6} .*|[-*_=]{3,}|\*\*[^*]{1,40}\*\*|[^.]{1,40}:")  # fences, rules and headings
_SENTENCE_END = re.compile(r"(?<=[.!?؟])\s+|(?<=[。！？])")
_INVISIBLE = "\ufeff\u200b\u200e\u200f"


@dataclass(frozen=True)
class Outcome:
    added: int
    already_known: int


def add_list(user: User, project: Project, pasted: str) -> Outcome:
    """Make a note of each entry, all of them or none."""
    if len(pasted) > MOST_CHARACTERS:
        raise Refusal(_("This list is too long. At most %(limit)s notes can be kept.") % {"limit": f"{limits.NOTES:,}"})
    notes = []
    for entry in _entries(pasted):
        noted_at, text = _dated(entry)
        for piece in _pieces(text):
            notes.append(Note(user=user, project=project, by_user=True, text=piece, created_at=noted_at))
    if not notes:
        raise Refusal(_("The list is blank."), "blank_note")
    added = sum(note is stored for note, stored in zip(notes, keeping.add_all(notes), strict=True))
    return Outcome(added, len(notes) - added)


def _entries(pasted: str) -> list[str]:
    """Take each line for an entry, unless it is indented under a bullet, and so goes on from that."""
    entries: list[list[str]] = []
    bullet_indent = None
    for line in pasted.splitlines():
        text = line.strip().strip(_INVISIBLE).strip()
        indent = len(line) - len(line.lstrip())
        if not text or _NO_ENTRY.fullmatch(text):
            bullet_indent = None
        elif bullet := _BULLET.match(text):
            entries.append([text[bullet.end() :]])
            bullet_indent = indent
        elif bullet_indent is not None and indent > bullet_indent:
            entries[-1].append(text)
        else:
            entries.append([text])
            bullet_indent = None
    return [" ".join(lines) for lines in entries]


def _dated(entry: str) -> tuple[datetime, str]:
    """Split off a date such as [2025-03-14]. One that is no real day stays in the text."""
    now = timezone.now()
    prefix = _DATE.match(entry)
    if prefix is None:
        return now, entry
    text = entry[prefix.end() :]
    if prefix[1].isalpha():
        return now, text
    try:
        noon = datetime.fromisoformat(prefix[1]).replace(hour=12, tzinfo=UTC)  # the same day in nearly every zone
    except ValueError:
        return now, entry
    return (noon, text) if noon <= now else (now, entry)


def _pieces(text: str) -> Iterator[str]:
    """Split a long entry between sentences, or else between words, so that nothing of it is lost."""
    if len(text) <= limits.NOTE_CHARACTERS:
        yield from filter(str.strip, [text])
        return
    piece = ""
    for sentence in _SENTENCE_END.split(text):
        for part in textwrap.wrap(sentence, limits.NOTE_CHARACTERS):
            if len(piece) + 1 + len(part) > limits.NOTE_CHARACTERS and piece:
                yield piece
                piece = ""
            piece = f"{piece} {part}".strip()
    yield piece

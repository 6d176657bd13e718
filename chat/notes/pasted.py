"""Turns a pasted list, such as ChatGPT shows under its saved memories, into notes."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from itertools import zip_longest

from django.utils import timezone
from django.utils.translation import gettext as _

from chat import limits
from chat.errors import Refusal
from chat.notes import keeping
from memory.models import Note, Project, User

MOST_CHARACTERS = limits.NOTES * limits.NOTE_CHARACTERS * 2
MOST_LINES = limits.NOTES * 10
EARLIEST_DAY = date(2020, 1, 1)  # an earlier one is part of the fact, and not the day on which it was noted

_BULLET = re.compile(
    r"(?:[*+]|\(?\d{1,4}[.)-]|\(?[a-zء-ي][)-]|[a-z]\.|\[[ x]\])(?:\s+|$)"  # numbers and letters need a space
    r"|o\t|-(?!\d)\s*|[–—•◦▪·●○■☐☑\uf0a7\uf0b7]\s*"  # Word copies its bullets as private characters
)
_DATE = re.compile(r"(?:\[(\d{4}-\d\d-\d\d|unknown)\]|(\d{4}-\d\d-\d\d)(?= [–—-] ))[\s.:–—-]*", re.I)
# Fences, rules, a table's rule, and the words of ChatGPT's own dialog.
_NO_ENTRY = re.compile(r"```.*|[-*_=|: ]{3,}|saved memories:?|\d+% full|delete all", re.I)
_HEADING = re.compile(r"#{1,6} (.*)|\*{1,2}([^*]*[^*.])\*{1,2}:?|(.*):")
_EMPHASIS = re.compile(r"\*\*([^*]+)\*\*")
_SENTENCE_END = re.compile(r"(?<=[.!?؟])\s+|(?<=[。！？])")
_INVISIBLE = re.compile("[\ufeff\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069]")
LABEL_CHARACTERS = 40  # a longer heading only introduces the list


@dataclass(frozen=True)
class Outcome:
    added: int
    already_known: int


@dataclass
class _Line:
    text: str
    indent: int
    has_bullet: bool


def tidied(pasted: str) -> str:
    """Write the notes that a list would make, one to a line, for the user to check."""
    return "\n".join(f"[{day}] {text}" if day else text for day, text in _read(pasted))


def add_list(user: User, project: Project, pasted: str) -> Outcome:
    """Make a note of each entry, all of them or none."""
    now = timezone.now()
    notes = [
        Note(user=user, project=project, by_user=True, text=text, created_at=min(_noon(day), now) if day else now)
        for day, text in _read(pasted)
    ]
    added = sum(note is stored for note, stored in zip(notes, keeping.add_all(notes), strict=True))
    return Outcome(added, len(notes) - added)


def _read(pasted: str) -> list[tuple[date | None, str]]:
    if len(pasted) > MOST_CHARACTERS or pasted.count("\n") > MOST_LINES:
        raise Refusal(_("This list is too long. At most %(limit)s notes can be kept.") % {"limit": f"{limits.NOTES:,}"})
    notes = []
    for label, entry in _labelled(_lines(pasted)):
        day, text = _dated(entry)
        text = _EMPHASIS.sub(r"\1", f"{label}: {text}" if label and text else text)
        notes += [(day, piece) for piece in _pieces(text)]
    if not notes:
        raise Refusal(_("The list is blank."), "blank_note")
    return notes


def _lines(pasted: str) -> list[_Line]:
    """Take off the bullets. A line that is indented under one, and has none, goes on from it."""
    lines: list[_Line] = []
    for raw in _INVISIBLE.sub("", pasted).splitlines():
        text = raw.strip()
        if not text or _NO_ENTRY.fullmatch(text):
            continue
        bullet = _BULLET.match(text)
        line = _Line(text[bullet.end() :] if bullet else text, len(raw) - len(raw.lstrip()), bool(bullet))
        if lines and lines[-1].has_bullet and not bullet and line.indent > lines[-1].indent:
            lines[-1].text += f" {text}"
        else:
            lines.append(line)
    return lines


def _labelled(lines: list[_Line]) -> Iterator[tuple[str, str]]:
    """Yield each entry with the heading that it needs: "Peanuts" means nothing without "Allergic to"."""
    headings: list[tuple[_Line, str]] = []
    for line, following in zip_longest(lines, lines[1:]):
        headings = [(above, label) for above, label in headings if _stands_under(line, above)]
        heading = _HEADING.fullmatch(line.text)
        if heading and following and _stands_under(following, line):
            label = heading[heading.lastindex or 0].strip("*: ")
            headings.append((line, label if len(label) <= LABEL_CHARACTERS else ""))
        elif not headings:
            yield "", line.text
        else:
            above, label = headings[-1]
            stands_alone = line.text.endswith(".") and not above.text.rstrip("*").endswith(":")
            yield "" if stands_alone else label, line.text


def _stands_under(line: _Line, heading: _Line) -> bool:
    if heading.has_bullet:
        return line.indent > heading.indent
    return line.has_bullet or (not heading.text.endswith(":") and not _HEADING.fullmatch(line.text))


def _dated(entry: str) -> tuple[date | None, str]:
    """Split off a date such as [2025-03-14]. One that is no real day, or is still to come, stays in the text."""
    prefix = _DATE.match(entry)
    if prefix is None:
        return None, entry
    written = prefix[1] or prefix[2]
    if written.isalpha():
        return None, entry[prefix.end() :]
    try:
        day = date.fromisoformat(written)
    except ValueError:
        return None, entry
    return (day, entry[prefix.end() :]) if EARLIEST_DAY <= day <= timezone.localdate() else (None, entry)


def _noon(day: date) -> datetime:
    return datetime.combine(day, time(12), UTC)  # the same day in nearly every zone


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

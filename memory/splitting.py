"""Splits a text into passages, between paragraphs where it can. Joined, they are the text again."""

from collections.abc import Callable

TARGET = 600  # characters, after which a passage ends with its paragraph
MOST = 2000
PIECE = 500  # characters, which is about the 128 tokens that small embedding models were trained on
MOST_PIECES = 32  # so that a text's signs fit in an entry of a PostgreSQL index
_BREAKS = ("\n", ". ", "؟ ", "? ", "! ", "。", " ")


def passages(text: str) -> list[str]:
    found = []
    start = 0
    while start < len(text):
        end = _end(text, start)
        found.append(text[start:end])
        start = end
    return found


def _end(text: str, start: int) -> int:
    limit = start + MOST
    paragraph_end = text.find("\n\n", start + TARGET, limit)
    if paragraph_end >= 0:
        return paragraph_end + 2
    if limit >= len(text):
        return len(text)
    # From the middle on, so that a long stretch does not leave a scrap.
    return _after_a_break(text.find, start + MOST // 2, limit)


def pieces(text: str) -> list[tuple[int, str]]:
    """Split a text into the stretches that get a vector each, with where they start. Stored vectors rely on this."""
    found: list[tuple[int, str]] = []
    start = 0
    while start < len(text) and len(found) < MOST_PIECES:
        end = _end_of_piece(text, start)
        if piece := text[start:end].strip():
            found.append((start, piece))
        start = end
    return found


def _end_of_piece(text: str, start: int) -> int:
    limit = start + PIECE
    if limit >= len(text):
        return len(text)
    return _after_a_break(text.rfind, start + PIECE // 3, limit)


def _after_a_break(find: Callable[[str, int, int], int], earliest: int, limit: int) -> int:
    """Return the place after the strongest break that `find` meets between these two, or else the limit."""
    for mark in _BREAKS:
        place = find(mark, earliest, limit)
        if place >= 0:
            return place + len(mark)
    return limit

"""Splits a text into passages, between paragraphs where it can. Joined, they are the text again."""

TARGET = 600  # characters, after which a passage ends with its paragraph
MOST = 2000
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
    for mark in _BREAKS:
        # From the middle on, so that a long stretch does not leave a scrap.
        place = text.find(mark, start + MOST // 2, limit)
        if place >= 0:
            return place + len(mark)
    return limit

"""Which addresses become links, and where one ends that stands bare in a sentence."""

import re
from collections.abc import Iterator
from html import escape

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Thai, Japanese, Chinese and Korean
# It never holds a formula's placeholder, nor the punctuation of other scripts.
_CHARACTER = rf"[^\s<>\"()`|\ue0f0،؛؟«»\u2014-\u2026\u3000-\u303f\uff00-\uffef{_UNSPACED}]"
# Words of those scripts belong to it only where they begin a part of it, as in /wiki/北京. Brackets do if they pair up.
# A wiki's title may mix them with Latin letters, as in C语言, unless what follows is a Japanese particle.
_WIKI_TITLE = rf"/wiki/{_CHARACTER}*+(?![\u3040-\u309f])(?>(?:{_CHARACTER}|[{_UNSPACED}])+)"
_PIECE = rf"{_WIKI_TITLE}|{_CHARACTER}|(?<=[/=#_(%+\ue0f5-])[{_UNSPACED}]++"
BARE_ADDRESS = re.compile(rf"https?://(?>(?:{_PIECE}|\((?>(?:{_PIECE})*)\))+)")

_SAFE = re.compile(r"https?://|mailto:", re.I)
_SENTENCE_PUNCTUATION = ".,;:!?]'*"


def is_safe(url: str) -> bool:
    return bool(_SAFE.match(url))


def link(url: str, html: str, attributes: str = "") -> str:
    return f'<a href="{escape(url)}"{attributes}>{html}</a>' if is_safe(url) else html


def prose_and_addresses(text: str) -> Iterator[tuple[str, str]]:
    """Yield each stretch of prose, with the bare address that follows it."""
    position = 0
    for found in BARE_ADDRESS.finditer(text):
        address = found[0].rstrip(_SENTENCE_PUNCTUATION)
        yield text[position : found.start()], address
        position = found.start() + len(address)
    yield text[position:], ""

"""Turns a reply's labels into links, once its text is HTML."""

import re
from html import escape
from typing import NamedTuple

from django.utils.translation import gettext as _

from memory import parts
from memory.citations import CITATION
from memory.document_text import LABEL
from memory.parts import Kind, Part

_TAG = re.compile(r"(<[^<>]*>)")
_KEEPS_ITS_TEXT = re.compile(r"<(/?)(?:a|code|pre|math)[\s>]")


class Source(NamedTuple):
    url: str
    name: str
    place: str  # such as "p. 3"


def sources_of(reply: list[Part]) -> dict[str, Source]:
    """Return a reply's citations by their labels."""
    sources = {}
    for part in parts.of_kind(reply, Kind.SOURCE):
        number = part["sourceId"].partition(":")[2]
        place = _("p. %(page)s") % {"page": number} if "?page=" in part["url"] else f"¶ {number}"
        sources[part["sourceId"]] = Source(part["url"], part["filename"], place)
    return sources


def linked(html: str, sources: dict[str, Source]) -> str:
    names_files = len({source.name for source in sources.values()}) > 1

    def link(label: str) -> str:
        if (source := sources.get(label)) is None:
            return f"[{label}]"
        name = f"<bdi>{escape(source.name)}</bdi> " if names_files else ""
        title = escape(f"{source.name}, {source.place}")
        return f'<a class="citation" href="{escape(source.url)}" title="{title}">{name}{escape(source.place)}</a>'

    def links(citation: re.Match[str]) -> str:
        labels = re.findall(LABEL, citation[1])
        return " ".join(map(link, labels)) if sources.keys() & set(labels) else citation[0]

    pieces = _TAG.split(html)
    depth = 0
    for index, piece in enumerate(pieces):
        if tag := _KEEPS_ITS_TEXT.match(piece):
            depth += -1 if tag[1] else 1
        elif not depth and not piece.startswith("<"):
            pieces[index] = CITATION.sub(links, piece)
    return "".join(pieces)


def spelt_out(text: str, sources: dict[str, Source]) -> str:
    """Name the sources in a text that is to be copied, where a label would mean nothing."""

    def name(label: re.Match[str]) -> str:
        source = sources.get(label[0])
        return f"{source.name}, {source.place}" if source else label[0]

    return CITATION.sub(lambda citation: re.sub(LABEL, name, citation[0]), text) if sources else text

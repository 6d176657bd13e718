"""Turns a reply's labels into links, once its text is HTML."""

import re
from dataclasses import dataclass
from html import escape
from urllib.parse import urlsplit

from django.utils.translation import gettext as _

from memory import parts, web
from memory.citations import ANY_LABEL, CITATION
from memory.parts import Kind, Part

_TAG = re.compile(r"(<[^<>]*>)")
_KEEPS_ITS_TEXT = re.compile(r"<(/?)(?:a|code|pre|math)[\s>]")


@dataclass(frozen=True)
class Place:
    """A place in a document."""

    url: str
    name: str
    place: str  # such as "p. 3"

    def link(self, names_files: bool) -> str:
        name = f"<bdi>{escape(self.name)}</bdi> " if names_files else ""
        return (
            f'<a class="citation" href="{escape(self.url)}" title="{escape(str(self))}">{name}{escape(self.place)}</a>'
        )

    def __str__(self) -> str:
        return f"{self.name}, {self.place}"


@dataclass(frozen=True)
class WebPage:
    url: str
    title: str
    number: int = 0

    @property
    def host(self) -> str:
        return host_of(self.url)

    def link(self, names_files: bool) -> str:
        title = escape(f"{self.title} ({self.host})" if self.title else self.host)
        outward = 'target="_blank" rel="noopener noreferrer nofollow"'
        return f'<a class="citation" href="{escape(self.url)}" title="{title}" {outward}>{self.number}</a>'

    def __str__(self) -> str:
        return self.url


Source = Place | WebPage


def host_of(url: str) -> str:
    try:
        return (urlsplit(url).hostname or "").removeprefix("www.")
    except ValueError:
        return ""


def sources_of(reply: list[Part]) -> dict[str, Source]:
    """Return a reply's citations by their labels."""
    sources: dict[str, Source] = {}
    for part in parts.of_kind(reply, Kind.SOURCE):
        number = part["sourceId"].partition(":")[2]
        place = _("p. %(page)s") % {"page": number} if "?page=" in part["url"] else f"¶ {number}"
        sources[part["sourceId"]] = Place(part["url"], part["filename"], place)
    for count, part in enumerate(web.listed_in(reply), start=1):
        sources[part["sourceId"]] = WebPage(part["url"], part["title"], count)
    return sources


def linked(html: str, sources: dict[str, Source]) -> str:
    names_files = len({source.name for source in sources.values() if isinstance(source, Place)}) > 1

    def link(label: str) -> str:
        return sources[label].link(names_files) if label in sources else f"[{label}]"

    def links(citation: re.Match[str]) -> str:
        labels = re.findall(ANY_LABEL, citation[1])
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
        return str(sources.get(label[0], label[0]))

    return CITATION.sub(lambda citation: re.sub(ANY_LABEL, name, citation[0]), text) if sources else text

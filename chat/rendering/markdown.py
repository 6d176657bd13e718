"""Markdown to safe HTML. Raw HTML stays text, and images become links."""

import re
from dataclasses import dataclass, field
from html import escape
from typing import Any

import pyromark
from django.utils.translation import gettext as _

from chat.rendering import allowed_html, maths
from chat.rendering.code import code_block
from chat.rendering.direction import direction

MAX_DEPTH = 40
OPTIONS = pyromark.Options.ENABLE_TABLES | pyromark.Options.ENABLE_STRIKETHROUGH | pyromark.Options.ENABLE_TASKLISTS

_PLAIN_TAGS = {"Emphasis": "em", "Strong": "strong", "Strikethrough": "del", "TableRow": "tr", "Item": "li"}
# It ends before a formula's placeholder, and leaves out the sentence's own punctuation.
_BARE_URL = re.compile(r"(https?://[^\s<>\ue0f0]*[^\s<>\ue0f0.,;:!?)\]'\"،؟])")
_SAFE_URL = re.compile(r"https?://|mailto:", re.I)
_LINE_BREAK = re.compile(r"<br\s*/?>")
_LANGUAGE = re.compile(r"[\w+#.-]{1,30}")


def render(text: str) -> str:
    return "".join(blocks(text))


def blocks(text: str, growing: bool = False) -> list[str]:
    """Return the HTML of each top-level block, which is always one element."""
    source, formulas = maths.lift(text)
    writer = _Writer(formulas, growing)
    for event in pyromark.events(source, options=OPTIONS):
        writer.add(*_name_and_value(event))
    return [allowed_html.clean(html) for html in writer.document.html]


def _name_and_value(tagged: Any) -> tuple[str, Any]:
    """Read one of pyromark's values, which is a name, or a dictionary of one name."""
    if isinstance(tagged, str):
        return tagged, None
    ((name, value),) = tagged.items()
    return name, value


@dataclass(slots=True)
class _Element:
    name: str
    detail: Any = None
    html: list[str] = field(default_factory=list)
    prose: list[str] = field(default_factory=list)  # which decides its direction


class _Writer:
    """Builds HTML from the parser's events."""

    def __init__(self, formulas: list[maths.Formula], growing: bool) -> None:
        self.document = _Element("")
        self._open = [self.document]  # outermost first
        self._levels_past_the_limit = 0
        self._formulas = formulas
        self._growing = growing

    def add(self, event: str, value: Any) -> None:
        if event == "Start":
            self._start(value)
        elif event == "End":
            self._end()
        else:
            self._open[-1].html.append(self._leaf(event, value))

    def _start(self, tag: Any) -> None:
        if len(self._open) > MAX_DEPTH:
            self._levels_past_the_limit += 1
            return
        name, detail = _name_and_value(tag)
        self._open.append(_Element(name, detail))

    def _end(self) -> None:
        if self._levels_past_the_limit:
            self._levels_past_the_limit -= 1
            return
        element = self._open.pop()
        parent = self._open[-1]
        parent.html.append(self._whole(element))
        parent.prose += element.prose

    def _leaf(self, event: str, value: Any) -> str:
        if self._open[-1].name == "CodeBlock":
            return maths.as_written(value, self._formulas)  # escaped when the block ends
        match event:
            case "Code":
                return f'<code dir="ltr">{escape(maths.as_written(value, self._formulas))}</code>'
            case "SoftBreak" | "HardBreak":
                return "<br>"
            case "InlineHtml" if _LINE_BREAK.fullmatch(value):  # a table's cell has no other way to break a line
                return "<br>"
            case "Rule":
                return "<hr>"
            case "TaskListMarker":
                return "☑ " if value else "☐ "
        return self._text(value)

    def _text(self, text: str) -> str:
        may_hold_urls = "://" in text and not any(element.name in ("Link", "Image") for element in self._open)
        pieces = _BARE_URL.split(text) if may_hold_urls else [text]  # prose and addresses, by turns
        html = []
        for number, piece in enumerate(pieces):
            if number % 2:
                html.append(_link(piece, escape(piece)))
            else:
                html.append(escape(piece))
                self._open[-1].prose.append(piece)
        self._open[-1].prose.append(" ")
        return maths.as_mathml("".join(html), self._formulas)

    def _whole(self, element: _Element) -> str:
        inner = "".join(element.html)
        detail = element.detail
        if tag := _PLAIN_TAGS.get(element.name):
            return f"<{tag}>{inner}</{tag}>"
        match element.name:
            case "CodeBlock":
                language = _LANGUAGE.match(detail["Fenced"]) if isinstance(detail, dict) else None
                return code_block(inner, language[0] if language else "", self._growing)
            case "Link":
                url = maths.as_written(detail["dest_url"], self._formulas)
                return _link(f"mailto:{url}" if detail["link_type"] == "Email" else url, inner)
            case "Image":  # fetching it would tell its host what the model put in the address
                label = _("Image")
                description = inner or escape(detail["dest_url"])
                return _link(detail["dest_url"], f"{label}: {description}", ' class="image"')
            case "TableHead":
                return f"<thead><tr>{inner}</tr></thead>"
            case "TableCell":
                return self._table_cell(inner)
        return _block(element, inner)

    def _table_cell(self, inner: str) -> str:
        table, row = self._open[-2:]
        tag = "th" if row.name == "TableHead" else "td"
        column = len(row.html)
        alignments = table.detail
        alignment = alignments[column].lower() if column < len(alignments) else "none"
        if alignment == "none":
            return f"<{tag}>{inner}</{tag}>"
        return f'<{tag} class="{alignment}">{inner}</{tag}>'


def _block(element: _Element, inner: str) -> str:
    """Write an element that has a direction of its own."""
    flow = f'dir="{direction("".join(element.prose))}"'
    match element.name:
        case "Table":
            return f'<div class="table" tabindex="0" {flow}><table>{inner}</table></div>'
        case "Heading":
            written_level = int(element.detail["level"].removeprefix("H"))
            level = min(6, written_level + 1)  # the page has the h1
            return f"<h{level} {flow}>{inner}</h{level}>"
        case "List" if element.detail is None:
            return f"<ul {flow}>{inner}</ul>"
        case "List":
            return f'<ol start="{element.detail}" {flow}>{inner}</ol>'
        case "BlockQuote":
            return f"<blockquote {flow}>{inner}</blockquote>"
        case "HtmlBlock":
            return f'<div class="plain" {flow}>{inner.rstrip()}</div>'
    return f"<p {flow}>{inner}</p>"


def _link(url: str, html: str, attributes: str = "") -> str:
    return f'<a href="{escape(url)}"{attributes}>{html}</a>' if _SAFE_URL.match(url) else html

"""Markdown to safe HTML. Raw HTML stays text, and images become links."""

import re
from dataclasses import dataclass, field
from html import escape
from typing import Any

import pyromark
from django.utils.translation import gettext as _
from pyromark import Options

from chat.rendering import allowed_html, direction, disguises, fences, links, mathml, maths, tables
from chat.rendering.code import CodeWriter
from memory.citations import CITATION

MAX_CHARACTERS = 200_000  # what follows is shown as plain text
MAX_DEPTH = 40

_OPTIONS = Options.ENABLE_STRIKETHROUGH | Options.ENABLE_TASKLISTS | Options.ENABLE_FOOTNOTES
_PLAIN_TAGS = {"Emphasis": "em", "Strong": "strong", "Strikethrough": "del", "TableRow": "tr", "Item": "li"}
_LINE_BREAK = re.compile(r"<br\s*+/?>")
_LANGUAGE = re.compile(r"[\w+#.-]{1,30}")
_FOOTNOTE_NUMBER = re.compile(r"(?<!/)\[\^([1-9]\d{0,2})\]")  # whose note has not been written yet, or never is


def render(text: str) -> str:
    return "".join(blocks(text))


def blocks(text: str, growing: bool = False) -> list[str]:
    """Return the HTML of each top-level block, which is always one element."""
    if len(text) > MAX_CHARACTERS:
        end = text.rfind("\n", 0, MAX_CHARACTERS) + 1
        rest = f'<div class="plain" dir="auto">{escape(text[end:])}</div>'
        return [*blocks(text[:end], growing), rest]
    text = disguises.without_ours(text).replace("\r\n", "\n").replace("\r", "\n")
    source, formulas = maths.lift(fences.with_tabs_kept(fences.nested(text)))
    source = disguises.disguised(tables.with_whole_cells(source))
    writer = _Writer(formulas, CodeWriter(len(text), growing), direction.has_right_to_left(text))
    for event in pyromark.events(source, options=_options_for(source)):
        writer.add(*_name_and_value(event))
    isolated = (direction.with_runs_isolated(html, 'dir="rtl"' in html) for html in writer.document.html)
    return [allowed_html.clean(html) for html in isolated]


def last_block_start(text: str) -> int:
    """Find where the last top-level block begins."""
    text = text[:MAX_CHARACTERS]
    depth = 0
    start_byte = 0
    for event, span in pyromark.events_with_range(text, options=_options_for(text)):
        if depth == 0:
            start_byte = span["start"]
        name, _value = _name_and_value(event)
        depth += (name == "Start") - (name == "End")
    return len(text.encode()[:start_byte].decode())


def _options_for(text: str) -> Options:
    return _OPTIONS if tables.are_mostly_padding(text) else _OPTIONS | Options.ENABLE_TABLES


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

    def __init__(self, formulas: list[maths.Formula], code: CodeWriter, has_right_to_left: bool) -> None:
        self.document = _Element("")
        self._open = [self.document]  # outermost first
        self._levels_past_the_limit = 0
        self._formulas = formulas
        self._code = code
        self._has_right_to_left = has_right_to_left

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
            return self._as_written(value)  # escaped when the block ends
        match event:
            case "Code":
                return f'<code dir="ltr">{escape(self._as_written(value))}</code>'
            case "SoftBreak" | "HardBreak":
                return "<br>"
            case "InlineHtml" if _LINE_BREAK.fullmatch(value):  # a table's cell has no other way to break a line
                return "<br>"
            case "Rule":
                return "<hr>"
            case "TaskListMarker":
                return "☑ " if value else "☐ "
            case "FootnoteReference":
                return f"<sup>{escape(self._as_written(value))}</sup>"
        return self._text(disguises.restored(value))

    def _as_written(self, text: str) -> str:
        return maths.as_written(disguises.restored(text), self._formulas)

    def _text(self, text: str) -> str:
        may_hold_addresses = "://" in text and not any(element.name in ("Link", "Image") for element in self._open)
        html = []
        for prose, address in links.prose_and_addresses(text) if may_hold_addresses else [(text, "")]:
            self._open[-1].prose.append(CITATION.sub("", prose) + " ")
            html.append(self._prose(prose))
            if address:
                html.append(links.link(address, escape(address), ' dir="ltr"' if self._has_right_to_left else ""))
        return "".join(html)

    def _prose(self, text: str) -> str:
        html = escape(direction.with_runs_marked(text) if self._has_right_to_left else text)
        if "[^" in html:
            html = _FOOTNOTE_NUMBER.sub(r"<sup>\1</sup>", html)
        if self._formulas:
            html = maths.PLACEHOLDER.sub(lambda found: mathml.html(maths.formula_of(found, self._formulas)), html)
        return html

    def _whole(self, element: _Element) -> str:
        inner = "".join(element.html)
        detail = element.detail
        if tag := _PLAIN_TAGS.get(element.name):
            return f"<{tag}>{inner}</{tag}>"
        match element.name:
            case "CodeBlock":
                language = _LANGUAGE.match(detail["Fenced"]) if isinstance(detail, dict) else None
                return self._code.block(inner, language[0] if language else "")
            case "Link":
                url = self._address(detail)
                return links.link(f"mailto:{url}" if detail["link_type"] == "Email" else url, inner)
            case "Image":  # fetching it would tell its host what the model put in the address
                label = _("Image")
                url = self._address(detail)
                return links.link(url, f"{label}: {inner or escape(url)}", ' class="image"')
            case "FootnoteDefinition":
                inner = f"<sup>{escape(self._as_written(detail))}</sup><div>{inner}</div>"
            case "TableHead":
                return f"<thead><tr>{inner}</tr></thead>"
            case "TableCell":
                return self._table_cell(inner)
        return _block(element, inner)

    def _address(self, link: Any) -> str:
        address = link["dest_url"]
        is_defined_elsewhere = link["link_type"] not in ("Inline", "Autolink")
        if is_defined_elsewhere and maths.PLACEHOLDER.search(address):  # each use would copy the whole formula
            return ""
        return self._as_written(address)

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
    flow = f'dir="{direction.direction("".join(element.prose))}"'
    match element.name:
        case "Table":
            label = _("Download as CSV")
            save = f'<button class="save-table">{label}</button>'
            return f'<div class="table" tabindex="0" {flow}><table>{inner}</table>{save}</div>'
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
        case "FootnoteDefinition":
            return f'<div class="footnote" {flow}>{inner}</div>'
        case "HtmlBlock":
            return f'<div class="plain" {flow}>{inner.rstrip()}</div>'
    return f"<p {flow}>{inner}</p>"

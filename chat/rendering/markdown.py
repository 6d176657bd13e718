"""Markdown to safe HTML. Raw HTML stays text and images become links; nh3 then checks the result."""

import re
from dataclasses import dataclass, field
from html import escape
from typing import Any

import nh3
import pyromark
from django.utils.translation import gettext as _

from chat.rendering import maths
from chat.rendering.code import code_block
from chat.rendering.direction import direction

MAX_DEPTH = 40
OPTIONS = pyromark.Options.ENABLE_TABLES | pyromark.Options.ENABLE_STRIKETHROUGH | pyromark.Options.ENABLE_TASKLISTS

_INLINE = {"Emphasis": "em", "Strong": "strong", "Strikethrough": "del", "TableRow": "tr", "Item": "li"}
_MATHML = """math mrow mi mn mo ms mtext mspace msub msup msubsup mfrac msqrt mroot mover munder munderover mtable mtr
    mtd mstyle mpadded mphantom menclose"""
_MATHML_ATTRIBUTES = """display mathvariant stretchy fence form accent displaystyle scriptlevel linethickness
    columnalign movablelimits minsize maxsize lspace rspace"""
_HTML = "p h2 h3 h4 h5 h6 blockquote ul ol li em strong del a code pre div span button br hr table thead tbody tr th td"
_cleaner = nh3.Cleaner(
    tags={*_HTML.split(), *_MATHML.split()},
    attributes={
        "*": {"dir"},
        "a": {"href", "class"},
        "ol": {"start"},
        "mspace": {"width"},
        **{tag: {"class", "tabindex"} for tag in ("div", "span", "pre", "button", "th", "td")},
        **{tag: set(_MATHML_ATTRIBUTES.split()) for tag in _MATHML.split() if tag != "mspace"},
    },
    set_tag_attribute_values={"a": {"target": "_blank"}},
    link_rel="noopener noreferrer nofollow",
    url_schemes={"http", "https", "mailto"},
)
_BARE_URL = re.compile(r"(https?://[^\s<>\ue0f0]*[^\s<>\ue0f0.,;:!?)\]'\"،؟])")
_SAFE_URL = re.compile(r"https?://|mailto:", re.I)


@dataclass(slots=True)
class _Element:
    name: str
    detail: Any = None
    html: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)  # its prose, which decides its direction


def render(text: str) -> str:
    return "".join(blocks(text))


def blocks(text: str, growing: bool = False) -> list[str]:
    """The HTML of each top-level block, which is always one element."""
    source, formulas = maths.lift(text)
    stack, too_deep = [_Element("")], 0
    for event in pyromark.events(source, options=OPTIONS):
        kind, value = (event, None) if isinstance(event, str) else next(iter(event.items()))
        if kind == "Start" and len(stack) > MAX_DEPTH:
            too_deep += 1
        elif kind == "Start":
            stack.append(_Element(value) if isinstance(value, str) else _Element(*next(iter(value.items()))))  # type: ignore[attr-defined]
        elif kind == "End" and too_deep:
            too_deep -= 1
        elif kind == "End":
            element = stack.pop()
            stack[-1].html.append(_closed(element, stack, formulas, growing))
            stack[-1].text += element.text
        else:
            _add_leaf(stack, kind, value, formulas)
    return [_cleaner.clean(html) for html in stack[0].html]


def _add_leaf(stack: list[_Element], kind: str, value: Any, formulas: list[maths.Formula]) -> None:
    top = stack[-1]
    if top.name == "CodeBlock":
        top.html.append(maths.as_written(value, formulas))
    elif kind == "Code":
        top.html.append(f'<code dir="ltr">{escape(maths.as_written(value, formulas))}</code>')
    elif kind in ("SoftBreak", "HardBreak") or (kind == "InlineHtml" and re.fullmatch(r"<br\s*/?>", value)):
        top.html.append("<br>")
    elif kind == "Rule":
        top.html.append("<hr>")
    elif kind == "TaskListMarker":
        top.html.append("☑ " if value else "☐ ")
    else:
        linkable = "://" in value and not any(element.name in ("Link", "Image") for element in stack)
        pieces = _BARE_URL.split(value) if linkable else [value]
        html = "".join(_link(piece, escape(piece)) if n % 2 else escape(piece) for n, piece in enumerate(pieces))
        top.html.append(maths.as_mathml(html, formulas))
        top.text += [*pieces[::2], " "]


def _link(url: str, html: str, css: str = "") -> str:
    return f'<a href="{escape(url)}"{css}>{html}</a>' if _SAFE_URL.match(url) else html


def _closed(element: _Element, stack: list[_Element], formulas: list[maths.Formula], growing: bool) -> str:
    name, detail, inner = element.name, element.detail, "".join(element.html)
    if name in _INLINE:
        return f"<{_INLINE[name]}>{inner}</{_INLINE[name]}>"
    match name:
        case "CodeBlock":
            language = re.match(r"[\w+#.-]{0,30}", detail["Fenced"]) if isinstance(detail, dict) else None
            return code_block(inner, language[0] if language else "", growing)
        case "Link":
            url = maths.as_written(detail["dest_url"], formulas)
            return _link(f"mailto:{url}" if detail["link_type"] == "Email" else url, inner)
        case "Image":  # fetching it would tell its host what the model put in the address
            label = _("Image")
            return _link(detail["dest_url"], f"{label}: {inner or escape(detail['dest_url'])}", ' class="image"')
        case "TableHead":
            return f"<thead><tr>{inner}</tr></thead>"
        case "TableCell":
            tag, table = "th" if stack[-1].name == "TableHead" else "td", stack[-2].detail
            alignment = table[len(stack[-1].html)].lower() if len(stack[-1].html) < len(table) else "none"
            return f"<{tag}>{inner}</{tag}>" if alignment == "none" else f'<{tag} class="{alignment}">{inner}</{tag}>'
    flow = f' dir="{direction("".join(element.text))}"'
    match name:
        case "Table":
            return f'<div class="table" tabindex="0"{flow}><table>{inner}</table></div>'
        case "Heading":  # the page has the h1
            level = min(6, int(detail["level"][1]) + 1)
            return f"<h{level}{flow}>{inner}</h{level}>"
        case "List":
            return f"<ul{flow}>{inner}</ul>" if detail is None else f'<ol start="{detail}"{flow}>{inner}</ol>'
        case "BlockQuote":
            return f"<blockquote{flow}>{inner}</blockquote>"
        case "HtmlBlock":
            return f'<div class="plain"{flow}>{inner.rstrip()}</div>'
    return f"<p{flow}>{inner}</p>"

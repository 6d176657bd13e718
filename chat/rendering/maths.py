"""Lifts LaTeX out of Markdown before its backslashes and underscores are read, and makes MathML of it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from html import escape
from typing import NamedTuple
from xml.etree.ElementTree import tostring

import pyromark
from latex2mathml.converter import convert_to_element

MAX_FORMULA = 2000
# Private-use characters stand in for a formula while Markdown is parsed.
PLACEHOLDER = re.compile("\ue0f0(\\d+)\ue0f1")
_FORMULA = re.compile(
    rf"""\\[\\$]
    | (?<!\$)\$\$(?![$),;*])(?P<dollars>(?:[^$]|\\\$){{1,{MAX_FORMULA}}}?)\$\$(?!\$)
    | \\\[(?P<brackets>(?:(?!\\\[).){{1,{MAX_FORMULA}}}?)\\\]
    | \\\((?P<parentheses>(?:(?!\\\().){{1,{MAX_FORMULA}}}?)\\\)
    | (?<![A-Za-z0-9$])\$(?![\s$])(?P<dollar>[^$\n]{{1,{MAX_FORMULA}}})(?<![\s\\])\$(?![A-Za-z0-9$])""",
    re.S | re.X,
)
# What lies between the dollars of two prices: a number, then words or a dash.
_PRICE = re.compile(r"\d[\d.,]*(?:[^\\^_=+<>]*(?:\s[^\W\d]|\s\([A-Z]|\*\*)[^\\^_=+<>]*|[-–/])")
# `$$` is also a price band. What lies between two is then rows, items or words, with no sign of mathematics.
_MATHS_SIGN = re.compile(r"[\\^_=+<>]")
_PROSE = re.compile(r"\n\s*(?:\||[-*] |\d+\. )|\s[^\W\d]{2,}\s")
_QUOTATION_MARK = re.compile(r"\n[ \t]*>")
_UNKNOWN_TO_THE_LIBRARY = re.compile(r"(\\(?:begin|end))\{(?:aligned|gathered|gather\*?)\}")


class Formula(NamedTuple):
    written: str  # with its delimiters
    latex: str
    is_block: bool


def lift(text: str) -> tuple[str, list[Formula]]:
    """Replace each formula outside code with a placeholder, and return the text with the formulas."""
    text = text.replace("\ue0f0", "")
    formulas: list[Formula] = []
    if "$" not in text and "\\(" not in text and "\\[" not in text:
        return text, formulas

    def placeholder(match: re.Match[str]) -> str:
        delimiter = match.lastgroup
        if delimiter is None or _is_about_prices(match):  # None is an escaped backslash or dollar
            return match[0]
        latex = match[delimiter]
        if "\n>" in match[0]:  # it spans lines of a quotation
            latex = _QUOTATION_MARK.sub("\n", latex)
        formulas.append(Formula(match[0], latex, is_block=delimiter in ("dollars", "brackets")))
        return f"\ue0f0{len(formulas) - 1}\ue0f1"

    pieces = [_FORMULA.sub(placeholder, prose) + code for prose, code in _prose_and_code(text)]
    return "".join(pieces), formulas


def as_written(text: str, formulas: list[Formula]) -> str:
    """Put the formulas back as they were written."""
    if not formulas:
        return text
    return PLACEHOLDER.sub(lambda match: _formula_of(match, formulas).written, text)


def as_mathml(html: str, formulas: list[Formula]) -> str:
    if not formulas:
        return html
    return PLACEHOLDER.sub(lambda match: _mathml(_formula_of(match, formulas)), html)


def _prose_and_code(text: str) -> Iterator[tuple[str, str]]:
    """Yield each stretch of prose, with the code that follows it."""
    source = text.encode()  # the parser counts in bytes
    position = 0
    for event, span in pyromark.events_with_range(text):
        if _begins_code(event):
            yield source[position : span["start"]].decode(), source[span["start"] : span["end"]].decode()
            position = span["end"]
    yield source[position:].decode(), ""


def _begins_code(event: object) -> bool:
    match event:
        case {"Code": _} | {"Start": {"CodeBlock": _}}:
            return True
    return False


def _is_about_prices(match: re.Match[str]) -> bool:
    if between := match["dollars"]:
        return bool(_PROSE.search(between)) and not _MATHS_SIGN.search(between)
    return bool(match["dollar"] and _PRICE.fullmatch(match["dollar"]))


def _formula_of(placeholder: re.Match[str], formulas: list[Formula]) -> Formula:
    number = int(placeholder[1][:9])
    if number >= len(formulas):  # a character reference can spell a placeholder too
        return Formula("", "", is_block=False)
    return formulas[number]


@lru_cache(maxsize=512)
def _mathml(formula: Formula) -> str:
    try:
        latex = _UNKNOWN_TO_THE_LIBRARY.sub(r"\1{align*}", formula.latex)
        tree = convert_to_element(latex, display="block" if formula.is_block else "inline")
        # The library's own text form would unescape `<`. It writes symbols as character references.
        return tostring(tree, encoding="unicode").replace("&amp;#x", "&#x")
    except Exception:  # it has a dozen kinds of its own, and RecursionError
        return f"<code>{escape(formula.written)}</code>"

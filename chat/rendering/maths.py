"""Lifts LaTeX out of Markdown before its backslashes and underscores are read, and makes MathML of it."""

import re
from functools import lru_cache
from html import escape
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
_PRICE = re.compile(r"\d[\d.,]*(?:[^\\^_=+<>]*(?:\s[^\W\d]|\s\([A-Z]|\*\*)[^\\^_=+<>]*|[-–/])")
# `$$` is also a price band. What lies between two is then rows, items or words, with no sign of mathematics.
_MATHS_SIGN, _PROSE = re.compile(r"[\\^_=+<>]"), re.compile(r"\n\s*(?:\||[-*] |\d+\. )|\s[^\W\d]{2,}\s")
_UNKNOWN_TO_THE_LIBRARY = re.compile(r"(\\(?:begin|end))\{(?:aligned|gathered|gather\*?)\}")

Formula = tuple[str, str, bool]  # as it was written, its LaTeX, and whether it stands on its own line


def lift(text: str) -> tuple[str, list[Formula]]:
    text = text.replace("\ue0f0", "")
    formulas: list[Formula] = []
    if "$" not in text and "\\(" not in text and "\\[" not in text:
        return text, formulas

    def stand_in(match: re.Match[str]) -> str:
        if match.lastgroup is None or _is_about_prices(match):
            return match[0]
        latex = re.sub(r"\n[ \t]*>", "\n", match[match.lastgroup]) if match[0].count("\n>") else match[match.lastgroup]
        formulas.append((match[0], latex, match.lastgroup in ("dollars", "brackets")))
        return f"\ue0f0{len(formulas) - 1}\ue0f1"

    source, pieces, at = text.encode(), [], 0
    for event, span in pyromark.events_with_range(text):
        if isinstance(event, dict) and ("Code" in event or "CodeBlock" in str(event.get("Start"))[:12]):
            prose, code = source[at : span["start"]].decode(), source[span["start"] : span["end"]].decode()
            pieces += [_FORMULA.sub(stand_in, prose), code]
            at = span["end"]
    return "".join([*pieces, _FORMULA.sub(stand_in, source[at:].decode())]), formulas


def _is_about_prices(match: re.Match[str]) -> bool:
    if between := match["dollars"]:
        return bool(_PROSE.search(between)) and not _MATHS_SIGN.search(between)
    return bool(match["dollar"] and _PRICE.fullmatch(match["dollar"]))


def as_written(text: str, formulas: list[Formula]) -> str:
    return PLACEHOLDER.sub(lambda match: _nth(formulas, match)[0], text) if formulas else text


def as_mathml(html: str, formulas: list[Formula]) -> str:
    return PLACEHOLDER.sub(lambda match: _mathml(*_nth(formulas, match)), html) if formulas else html


def _nth(formulas: list[Formula], match: re.Match[str]) -> Formula:
    number = int(match[1][:9])  # a character reference can spell a placeholder too
    return formulas[number] if number < len(formulas) else ("", "", False)


@lru_cache(maxsize=512)
def _mathml(written: str, latex: str, block: bool) -> str:
    try:
        known = _UNKNOWN_TO_THE_LIBRARY.sub(r"\1{align*}", latex)
        tree = convert_to_element(known, display="block" if block else "inline")
        # The library's own text form would unescape `<`. It writes symbols as character references.
        return tostring(tree, encoding="unicode").replace("&amp;#x", "&#x")
    except Exception:  # it has a dozen kinds of its own, and RecursionError
        return f"<code>{escape(written)}</code>"

"""Finds the LaTeX in Markdown, and lifts it out before its backslashes and underscores are read."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import pyromark

from chat.rendering import prices

MAX_FORMULA = 4000
# Private-use characters stand in for a formula while Markdown is parsed.
PLACEHOLDER = re.compile("\ue0f0(\\d{1,9})\ue0f1")
ENVIRONMENTS = (
    r"(?:equation|align|aligned|alignat|eqnarray|gather|gathered|multline|[dr]?cases|array|[pbBvV]?matrix)\*?"
)

_OPENING = re.compile(rf"\\[\\$\[(]|\$+|\\begin\{{({ENVIRONMENTS})\}}")
_TEXT = r"\\text\{(?>(?:[^{}\n$]|\$(?!\$)){1,200})\}"  # which may hold a formula between dollars of its own
# What follows each opening. None goes past the next opening of its kind, so the whole search takes linear time.
_RESTS = {
    "$$": re.compile(rf"(?![),;*])((?:{_TEXT}|[^\\$]|\\.){{1,{MAX_FORMULA}}}+)\$\$(?!\$)", re.S),
    "$": re.compile(rf"((?:[^\\$\n]|\\.){{1,{MAX_FORMULA}}}+)\$(?!\$)"),
    "\\[": re.compile(rf"((?:[^\\]|\\[^\[\]]){{1,{MAX_FORMULA}}}+)\\\]"),
    "\\(": re.compile(rf"((?:[^\\]|\\[^()]){{1,{MAX_FORMULA}}}+)\\\)"),
}
_QUOTATION_MARK = re.compile(r"\n[ \t]*+>")


class Formula(NamedTuple):
    written: str  # with its delimiters
    latex: str
    is_block: bool


def lift(text: str) -> tuple[str, list[Formula]]:
    """Replace each formula outside code with a placeholder, and return the text with the formulas."""
    formulas: list[Formula] = []
    if not _OPENING.search(text):
        return text, formulas
    pieces = []
    for prose, code in _prose_and_code(text):
        position = 0
        for start, formula in _formulas_in(prose):
            pieces += [prose[position:start], f"\ue0f0{len(formulas)}\ue0f1"]
            formulas.append(formula)
            position = start + len(formula.written)
        pieces += [prose[position:], code]
    return "".join(pieces), formulas


def as_written(text: str, formulas: list[Formula]) -> str:
    """Put the formulas back as they were written."""
    if not formulas:
        return text
    return PLACEHOLDER.sub(lambda placeholder: formula_of(placeholder, formulas).written, text)


def formula_of(placeholder: re.Match[str], formulas: list[Formula]) -> Formula:
    return formulas[int(placeholder[1])]


def _formulas_in(prose: str) -> Iterator[tuple[int, Formula]]:
    position = 0
    while opening := _OPENING.search(prose, position):
        position = opening.end()
        formula = _bare_environment(prose, opening) if opening[1] else _delimited(prose, opening)
        if formula is None:
            continue
        if "\n>" in formula.written:  # it spans lines of a quotation
            formula = formula._replace(latex=_QUOTATION_MARK.sub("\n", formula.latex))
        yield opening.start(), formula
        position = opening.start() + len(formula.written)


def _delimited(prose: str, opening: re.Match[str]) -> Formula | None:
    delimiter = opening[0]
    rest = _RESTS[delimiter].match(prose, opening.end()) if delimiter in _RESTS else None
    if rest is None:
        return None
    latex = rest[1]
    before = prose[max(0, opening.start() - prices.CONTEXT) : opening.start()]
    after = prose[rest.end() : rest.end() + prices.CONTEXT]
    if delimiter == "$" and prices.lies_between_prices(before, latex, after):
        return None
    if delimiter == "$$" and prices.lies_between_price_bands(latex):
        return None
    return Formula(delimiter + rest[0], latex, is_block=delimiter in ("$$", "\\["))


def _bare_environment(prose: str, opening: re.Match[str]) -> Formula | None:
    closing = f"\\end{{{opening[1]}}}"
    closing_start = prose.find(closing, opening.end(), opening.end() + MAX_FORMULA)
    if closing_start < 0:
        return None
    written = prose[opening.start() : closing_start] + closing
    return Formula(written, written, is_block=True)


def _prose_and_code(text: str) -> Iterator[tuple[str, str]]:
    """Yield each stretch of prose, with the code that follows it."""
    source = text.encode()  # the parser counts in bytes
    position = 0
    for event, span in pyromark.events_with_range(text, options=pyromark.Options.ENABLE_FOOTNOTES):
        if _begins_code(event):
            yield source[position : span["start"]].decode(), source[span["start"] : span["end"]].decode()
            position = span["end"]
    yield source[position:].decode(), ""


def _begins_code(event: object) -> bool:
    match event:
        case {"Code": _} | {"Start": {"CodeBlock": _}}:
            return True
    return False

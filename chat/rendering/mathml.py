"""A formula as MathML or, where that would not say the same, as its source."""

import re
from functools import lru_cache
from html import escape
from xml.etree.ElementTree import Element, ParseError, SubElement, fromstring, tostring

from math_core import LatexError, LatexToMathML

from chat.rendering import latex
from chat.rendering.maths import Formula

LONG_FORMULA = 30  # characters of LaTeX; a longer one may be broken across lines

# A formula's own macro can double its argument at every step. A reference has nothing here to refer to.
_REFUSED = re.compile(r"\\(?:[a-z]*command|[gex]?def|let|futurelet|Declare[A-Za-z]*|eqref|ref)(?![A-Za-z])")
_BREAKS_AFTER = set("=<>≤≥≈≠≡+−⇒⟹⇔⟺→,")

# The Content-Security-Policy allows no `style` attribute, so each declaration becomes a class of prose.css.
_CLASSES = {
    "text-align:left": "left",
    "text-align:right": "right",
    "padding-left:0": "tight-left",
    "padding-right:0": "tight-right",
    "padding-top:0": "tight-rows",
    "padding-left:1em": "spaced",
    "width:100%": "full",
    "width:50%": "margin",
    "border-top:0.05em solid currentcolor": "rule-top",
    "border-left:0.05em solid currentcolor": "rule-left",
    "border-right:0.05em solid currentcolor": "rule-right",
    "border-top:0.05em dashed currentcolor": "dashes-top",
    "border-left:0.05em dashed currentcolor": "dashes-left",
    "border-right:0.05em dashed currentcolor": "dashes-right",
    "margin-left:-0.16666667em": "closer",
}
_ENCLOSURES = {"box": "boxed", "updiagonalstrike": "updiagonalstrike", "downdiagonalstrike": "downdiagonalstrike"}
_LINES = {"mover": "overline", "munder": "underline"}
_ONLY_SPACING = ("justify-items", "padding", "margin", "width", "height", "font-size")

_converter = LatexToMathML(macros=latex.MACROS, allow_unreliable_rendering=True, fancy_error=False)


class _CannotDraw(Exception):
    pass


@lru_cache(maxsize=512)
def html(formula: Formula) -> str:
    try:
        return tostring(_tree(formula), encoding="unicode", short_empty_elements=False)
    except (_CannotDraw, LatexError, ParseError, RecursionError):
        return f'<code dir="ltr">{escape(formula.written)}</code>'


def _tree(formula: Formula) -> Element:
    if _REFUSED.search(formula.latex):
        raise _CannotDraw
    markup = _converter.convert_with_local_state(latex.standard(formula.latex), displaystyle=formula.is_block)
    tree = fromstring(markup.replace("&ApplyFunction;", "\N{FUNCTION APPLICATION}"))  # a name that XML lacks
    tree.attrib = {"display": "block" if formula.is_block else "inline"}
    for element in list(tree.iter()):
        _without_style(element)
        _with_lines_as_classes(element)
    for table in tree.iter("mtable"):
        _with_last_rule_below(table)
    for operator in tree.iter("mo"):
        if operator.text == "\N{COMBINING RIGHT ARROW ABOVE}":  # which Chromium draws over the letter before
            operator.text = "→"
            operator.set("class", "vector")
    if not formula.is_block and len(formula.latex) > LONG_FORMULA:
        _make_breakable(tree)
    return tree


def _without_style(element: Element) -> None:
    classes = []
    for declaration in filter(None, element.attrib.pop("style", "").split(";")):
        name, _colon, value = map(str.strip, declaration.partition(":"))
        if known := _CLASSES.get(f"{name}:{value}"):
            classes.append(known)
        elif name == "color":
            element.set("mathcolor", value)
        elif name == "width" and element.tag == "mspace":
            element.set("width", value)
        elif not name.startswith(_ONLY_SPACING):
            raise _CannotDraw
    element.attrib.pop("class", None)
    if classes:
        element.set("class", " ".join(classes))


def _with_lines_as_classes(element: Element) -> None:
    """Leave boxes, strikes and long lines to prose.css, since not every browser draws them."""
    if element.tag == "menclose":
        names = [_ENCLOSURES.get(notation) for notation in element.get("notation", "").split()]
    elif element.tag in _LINES and element[-1].text == "\N{COMBINING LOW LINE}":
        names = [_LINES[element.tag]]
        del element[-1]
    else:
        return
    if None in names:
        raise _CannotDraw
    element.tag = "mrow"
    element.attrib = {"class": " ".join(filter(None, names))}


def _with_last_rule_below(table: Element) -> None:
    """math-core gives a closing \\hline a row of one empty cell."""
    last_cells = list(table[-1]) if len(table) > 1 else []
    if len(last_cells) == 1 and not len(last_cells[0]) and "rule-top" in last_cells[0].get("class", ""):
        del table[-1]
        table.set("class", f"{table.get('class', '')} rule-bottom".strip())


def _make_breakable(tree: Element) -> None:
    """Group a formula into rows that end in its outermost operators. Browsers break no line inside MathML."""
    terms = list(tree)
    tree[:] = []
    tree.set("class", "long")
    row = SubElement(tree, "mrow")
    for term in terms:
        row.append(term)
        if term.tag == "mo" and term.text in _BREAKS_AFTER and len(row) > 1:
            term.set("form", "infix")  # which it would not be at the end of a row
            row = SubElement(tree, "mrow")

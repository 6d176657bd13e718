"""Rewrites LaTeX as models write it into the part of LaTeX that math-core reads, with the same meaning."""

import re

# Commands that math-core lacks.
MACROS = {
    "substack": r"\begin{subarray}{c}#1\end{subarray}",
    "cancelto": r"\overset{#1}{\cancel{#2}}",
    "mbox": r"\text{#1}",
    "hbox": r"\text{#1}",
    "fbox": r"\boxed{\text{#1}}",
    "pmb": r"\boldsymbol{#1}",
    "mathds": r"\mathbb{#1}",
    "sgn": r"\operatorname{sgn}",
    **dict.fromkeys(("dotsb", "dotsm", "dotsi"), r"\cdots"),
    **dict.fromkeys(("dotsc", "dotso"), r"\ldots"),
    "mathclap": "#1",
}

# What begins each environment, by the name that is written. The plain forms of numbered ones are used, since every
# formula would be number 1.
_ENVIRONMENTS = {
    "equation": "{equation*}",
    "align": "{align*}",
    "gather": "{gather*}",
    "multline": "{multline*}",
    "split": "{aligned}",
    "alignat": "{align*}",
    "alignedat": "{aligned}",
    "eqnarray": "{darray}{rcl}",
    "smallmatrix": "{subarray}{c}",
}
_ENVIRONMENT = re.compile(
    rf"\\(begin|end)\{{({'|'.join(_ENVIRONMENTS)})\*?\}}(?:(?<=at\}})\{{\d\}}|(?<=at\*\}})\{{\d\}})?"
)
_TEXT = re.compile(r"\\(text(?:bf|it|rm|tt)?)\{((?>(?:[^\\{}]|\\[^\\])*))\}")
_SPECIAL_IN_TEXT = re.compile(r"(?<!\\)[&_#]")
_SPACE_AFTER_ESCAPE = re.compile(r"(?<=\\[%&#$_]) ")
_ROW_GAP = re.compile(r"\\\\ *+\[ *+-?[\d.]++ *+[a-z]{2} *+\]")
_BARE_PERCENT = re.compile(r"(?<!\\)%")
_SIZE = re.compile(r"\\(?:[Ll]arge|LARGE|[Hh]uge|small|footnotesize|normalsize)(?![A-Za-z])")
_STRUCTURE = re.compile(r"\\begin|\\end|\\.|[{}&]", re.S)


def standard(latex: str) -> str:
    latex = _BARE_PERCENT.sub(r"\\%", latex)  # as a comment, it would swallow the rest of "50% of x"
    latex = _ROW_GAP.sub(r"\\\\", latex)
    latex = _SIZE.sub("", latex)
    latex = _TEXT.sub(_text, latex)
    latex = _ENVIRONMENT.sub(_environment, latex)
    return _in_rows(latex)


def _text(command: re.Match[str]) -> str:
    """Take formulas out of a text, and escape what only a formula may hold."""
    name, content = command.groups()
    pieces = re.split(r"(?<!\\)\$", content)  # text and formulas, by turns
    if len(pieces) % 2 == 0:  # a dollar that means money
        pieces = [r"\$".join(pieces)]
    for number in range(0, len(pieces), 2):
        escaped = _SPECIAL_IN_TEXT.sub(r"\\\g<0>", pieces[number])
        escaped = _SPACE_AFTER_ESCAPE.sub(r"\\ ", escaped)  # which math-core would drop
        pieces[number] = f"\\{name}{{{escaped}}}"
    return "".join(pieces) if len(pieces) == 1 else f"{{{''.join(pieces)}}}"


def _environment(command: re.Match[str]) -> str:
    begin_or_end, name = command.groups()
    opening = _ENVIRONMENTS[name]
    return f"\\begin{opening}" if begin_or_end == "begin" else f"\\end{opening[: opening.index('}') + 1]}"


def _in_rows(latex: str) -> str:
    """Put rows, columns and tags that stand outside any environment into one, where they mean something."""
    outermost = set()
    depth = 0
    for mark in _STRUCTURE.findall(latex):
        depth += (mark in ("\\begin", "{")) - (mark in ("\\end", "}"))
        if depth == 0:
            outermost.add(mark)
    has_a_tag = "\\tag" in latex and not latex.lstrip().startswith(
        ("\\begin{equation", "\\begin{align*", "\\begin{gather*")
    )
    if "&" in outermost:
        name = "align*"
    elif "\\\\" in outermost or has_a_tag:
        name = "gather*"
    else:
        return latex
    return f"\\begin{{{name}}}{latex}\\end{{{name}}}"

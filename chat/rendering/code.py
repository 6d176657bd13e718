"""Highlighted code blocks."""

from functools import lru_cache
from html import escape
from typing import Any

from django.utils.translation import gettext as _
from pygments import highlight
from pygments.formatters.html import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

MAX_CHARACTERS = 100_000
MAX_LINE = 2000  # some lexers take quadratic time on one long line
LINES_AT_A_TIME = 30

_FORMATTER = HtmlFormatter(nowrap=True)


def code_block(code: str, language: str, growing: bool) -> str:
    body = _coloured(code, language, growing).removesuffix("\n")
    copy = _("Copy")
    head = f'<div class="code-head"><span>{escape(language)}</span><button class="copy-code">{copy}</button></div>'
    return f'<div class="code" dir="ltr">{head}<pre tabindex="0"><code>{body}</code></pre></div>'


def _coloured(code: str, language: str, growing: bool) -> str:
    lexer = _lexer(language.lower())
    lines = code.splitlines(keepends=True)
    longest_line = max(map(len, lines), default=0)
    if lexer is None or len(code) > MAX_CHARACTERS or longest_line > MAX_LINE:
        return escape(code, quote=False)
    if not growing:
        return str(highlight(code, lexer, _FORMATTER))
    # In runs of lines, so that each batch colours only the last run again.
    runs = ["".join(lines[start : start + LINES_AT_A_TIME]) for start in range(0, len(lines), LINES_AT_A_TIME)]
    return "".join(_coloured_run(run, lexer) for run in runs)


@lru_cache(maxsize=512)
def _coloured_run(code: str, lexer: Any) -> str:
    return str(highlight(code, lexer, _FORMATTER))


@lru_cache(maxsize=200)
def _lexer(language: str) -> Any:
    try:
        return get_lexer_by_name(language, stripnl=False) if language else None
    except ClassNotFound:
        return None

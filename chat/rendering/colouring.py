"""Colours code, as a program of its own. It answers each line of JSON on its input with one on its output.

Pygments has hundreds of lexers made of regular expressions, and some text makes one of those run for minutes.
In the server that would stop every thread. Here a timer can interrupt it.
"""

import json
import signal
import sys
import time
from functools import cache
from typing import Any

from pygments import highlight
from pygments.formatters.html import HtmlFormatter
from pygments.lexers import get_all_lexers, get_lexer_by_name

_FORMATTER = HtmlFormatter(nowrap=True)
# Listed once, since Pygments would search all installed packages for each name that it does not know.
_LANGUAGES = {alias for _name, aliases, *_rest in get_all_lexers(plugins=False) for alias in aliases}


class _OutOfTime(BaseException):
    """It is no Exception, since some lexers catch those."""


@cache
def _lexer(language: str) -> Any:
    return get_lexer_by_name(language, stripnl=False)


def _answer(code: str, language: str, seconds: float) -> tuple[str | None, float]:
    """Return the HTML, or None if there is none within `seconds` of processor time, and the seconds that it took."""
    if language not in _LANGUAGES:
        return None, 0
    lexer = _lexer(language)  # loading it is not the text's fault
    began = time.process_time()
    try:
        _set_timer(seconds)
        html = highlight(code, lexer, _FORMATTER)
        _set_timer(0)
    except (_OutOfTime, Exception):
        _set_timer(0)
        return None, seconds
    if html.count("\t") != code.count("\t"):  # a few lexers expand tabs, and Copy would then give other code
        return None, 0
    return html, time.process_time() - began


def _set_timer(seconds: float) -> None:
    if sys.platform != "win32":
        signal.signal(signal.SIGPROF, _interrupt)
        signal.setitimer(signal.ITIMER_PROF, seconds)


def _interrupt(*_: object) -> None:
    raise _OutOfTime


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # it ends with its input, once the server has stopped
    for line in sys.stdin:
        print(json.dumps(_answer(*json.loads(line))), flush=True)


if __name__ == "__main__":
    main()

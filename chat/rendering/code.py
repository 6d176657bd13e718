"""Code blocks, coloured within a limit of time."""

import json
import subprocess
import threading
from contextlib import suppress
from functools import lru_cache
from html import escape

from django.utils.translation import gettext as _

from chat.runtime import children

MAX_CHARACTERS = 100_000
LINES_AT_A_TIME = 30
# What colouring one text may take. Ordinary code needs a quarter of the time for each character.
BASE_SECONDS = 0.05
SECONDS_A_CHARACTER = 20e-6
MAX_SECONDS = 0.5
REMEMBERED_FAILURES = 10_000


class CodeWriter:
    """Writes the code blocks of one text. Once its time is used up, the rest are plain."""

    def __init__(self, text_length: int, growing: bool) -> None:
        self._seconds_left = min(MAX_SECONDS, BASE_SECONDS + text_length * SECONDS_A_CHARACTER)
        self._growing = growing

    def block(self, code: str, language: str) -> str:
        body = self._body(code, language.lower()).removesuffix("\n")
        labels = {"preview-code": _("Preview")} if _can_be_previewed(code, language.lower()) else {}
        labels |= {"save-code": _("Download"), "copy-code": _("Copy")}
        buttons = "".join(f'<button class="{name}">{label}</button>' for name, label in labels.items())
        head = f'<div class="code-head"><span>{escape(language)}</span>{buttons}</div>'
        return f'<div class="code" dir="ltr">{head}<pre tabindex="0"><code>{body}</code></pre></div>'

    def _body(self, code: str, language: str) -> str:
        if not language or len(code) > MAX_CHARACTERS:
            return escape(code, quote=False)
        if not self._growing:
            return self._coloured(code, language)
        # In runs of lines, so that each batch colours only the last run again.
        lines = code.splitlines(keepends=True)
        runs = ["".join(lines[start : start + LINES_AT_A_TIME]) for start in range(0, len(lines), LINES_AT_A_TIME)]
        return "".join(_coloured_run(run, language) for run in runs)

    def _coloured(self, code: str, language: str) -> str:
        html = None
        if self._seconds_left > 0:
            html, seconds = _colourer.colour(code, language, self._seconds_left)
            self._seconds_left -= seconds
        return html or escape(code, quote=False)


def _can_be_previewed(code: str, language: str) -> bool:
    return language in ("html", "svg", "mermaid") or (language == "xml" and "<svg" in code[:500])


@lru_cache(maxsize=512)
def _coloured_run(run: str, language: str) -> str:
    return CodeWriter(len(run), growing=False)._coloured(run, language)


class _Colourer:
    """The process that runs chat.rendering.colouring. It starts with the first code block, and again if it dies."""

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._failed: set[int] = set()  # hashes of what it gave up on, so that a page pays for that once

    def colour(self, code: str, language: str, seconds: float) -> tuple[str | None, float]:
        """Return the HTML, or None, and the seconds that it took."""
        job = (code, language, round(seconds, 3) or 0.001)
        if hash(job) in self._failed:
            return None, seconds
        with self._turn:
            html, taken = self._ask(job)
        if html is None and taken and len(self._failed) < REMEMBERED_FAILURES:
            self._failed.add(hash(job))
        return html, taken

    def _ask(self, job: tuple[str, str, float]) -> tuple[str | None, float]:
        if self._process is None or self._process.poll() is not None:
            self._process = children.start("chat.rendering.colouring")
        assert self._process.stdin
        assert self._process.stdout
        with suppress(OSError, ValueError):  # it has died
            self._process.stdin.write(json.dumps(job).encode() + b"\n")
            self._process.stdin.flush()
            html, taken = json.loads(self._process.stdout.readline())
            return html, taken
        return None, 0


_colourer = _Colourer()

"""Has a file read in a process of its own. Parsers can be made to spin or to swell, and a process can be ended."""

import json
import threading
from contextlib import suppress

from chat.documents import extract
from chat.documents.readers.found import Found, Picture, Progress, Unreadable
from chat.runtime import children

QUICK_TEXT_BYTES = 100_000  # less is read sooner than a process starts


def read(data: bytes, name: str, seconds: float, progress: Progress = lambda _share: None, page_at: str = "") -> Found:
    """Raises Unreadable. Of a web page that was fetched from `page_at`, only the main text is read."""
    may_be_markup = page_at or b"<" in data[:2000] or name.lower().endswith((".html", ".htm"))
    if len(data) < QUICK_TEXT_BYTES and extract.kind_of(data) == "text" and not may_be_markup:
        return extract.read(data, name)
    return _in_a_child({"name": name, "page_at": page_at}, data, seconds, progress)


def cells(data: bytes, seconds: float) -> dict[str, list[list[str]]]:
    """Return a spreadsheet's rows, by sheet. Raises Unreadable."""
    return _in_a_child({"as": "cells"}, data, seconds)["sheets"]


def logo(data: bytes, seconds: float) -> Picture:
    """Raises Unreadable."""
    return _in_a_child({"as": "logo"}, data, seconds)["picture"]


def _in_a_child(wanted: dict[str, str], data: bytes, seconds: float, progress: Progress = lambda _share: None) -> Found:
    with children.start("chat.documents.extract") as child:
        assert child.stdin
        assert child.stdout
        watchdog = threading.Timer(seconds, child.kill)
        watchdog.daemon = True
        watchdog.start()
        try:
            with suppress(BrokenPipeError), child.stdin:
                child.stdin.writelines([json.dumps(wanted).encode(), b"\n", data])
            for line in child.stdout:
                said = json.loads(line) if line.startswith(b"{") and line.endswith(b"\n") else {}
                if "progress" in said:
                    progress(said["progress"])
                elif "fault" in said:
                    raise Unreadable(said["fault"])
                elif "found" in said:
                    return Found(**said["found"])
        finally:
            watchdog.cancel()
            child.kill()
    raise Unreadable("heavy")  # it was ended, or it died

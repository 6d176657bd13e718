"""Files that are text: plain ones, web pages and notebooks."""

import io
import json
import re
from typing import Any

import chardet

from chat.documents.readers.found import Found, Unreadable

_HTML = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?(?:<!--(?>.*?-->)\s*)*<(?:!doctype html|html)\b", re.I | re.S)
_DRAWN = re.compile(r"image/|application/vnd\.")
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
_EMBEDDED_IMAGE = re.compile(r"data:image/[\w+.-]+;base64,[A-Za-z0-9+/=]+")


def read(data: bytes, name: str) -> Found:
    text, encoding = decoded(data)
    found: Found = {"text": text}
    if _HTML.match(text[:2000]) or name.lower().endswith((".html", ".htm")):
        from chat.documents.readers import web

        page = web.read(text)
        found = page if page["text"] else found  # one that shows nothing is source code
    elif text.lstrip().startswith("{") and '"nbformat"' in text:
        found = _notebook(text) or found
    return found | {
        "media_type": "text/plain",
        "encoding": "" if encoding in ("utf-8", "utf-8-sig", "ascii") else encoding,
    }


def decoded(data: bytes) -> tuple[str, str]:
    # All of it, since a long file may begin as plain ASCII.
    guess = chardet.detect(data, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(data) + 1)
    encoding = (guess["encoding"] or "utf-8").lower()  # it has no name for a log that holds control codes
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding).read()
    except UnicodeError:
        raise Unreadable("encoding" if guess["encoding"] else "unsupported") from None
    if "\0" in text:
        raise Unreadable("nul")
    return text, encoding


def _notebook(text: str) -> Found | None:
    """Read a Jupyter notebook's cells, or return None for other JSON."""
    try:
        cells = json.loads(text)["cells"]
        blocks = []
        pictures = 0
        for cell in cells:
            source, embedded = _EMBEDDED_IMAGE.subn("", "".join(cell["source"]))
            blocks.append(f"```\n{source}\n```" if cell["cell_type"] == "code" else source)
            outputs = cell.get("outputs", [])
            blocks += [f"Output:\n{said}" for output in outputs if (said := _output(output))]
            plots = [output for output in outputs if any(map(_DRAWN.match, output.get("data", ())))]
            pictures += embedded + len(plots) + len(cell.get("attachments", ()))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None
    return {"text": "\n\n".join(blocks), "gaps": {"pictures": pictures}}


def _output(output: Any) -> str:
    data = output.get("data", {})
    lines = output.get("text") or data.get("text/markdown") or data.get("text/latex") or data.get("text/plain") or ""
    if "text/html" in data and "".join(lines).startswith("<"):  # which only names the object
        from chat.documents.readers import web

        lines = web.read("".join(data["text/html"]))["text"]
    error = "\n".join(output.get("traceback", ()))
    return _COLOUR_CODE.sub("", "".join(lines) + error).rstrip()

"""Tells a file's kind, and has it read. As a program, it reads the file from its input and writes lines of JSON."""

import json
import os
import re
import sys
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager

from chat import limits
from chat.documents.readers.found import Found, Progress, Unreadable

MAX_MEMORY_BYTES = 2 * 1024**3
PROGRESS_SECONDS = 0.5
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
OPEN_DOCUMENT = "application/vnd.oasis.opendocument."

_SIGNATURES = {
    "image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0\0\0\0|II\*\0|MM\0\*|....ftypavif",
    "heic": rb"....ftyp(?:hei[cxms]|hev[cx]|m[is]f1)",
    "pdf": rb"(?:\xef\xbb\xbf)?\s*%PDF-",
    "zip": rb"PK\x03\x04",
    "rtf": rb"\{\\rtf1",
    "old office": rb"\xd0\xcf\x11\xe0",  # which is also the container of locked Office files
}


def kind_of(data: bytes) -> str:
    """Tell a file's kind by its content, since browsers and users both name files wrongly."""
    if b"%PDF-" in data[:1024] and b"%%EOF" in data[-32:]:  # some servers put a line before it
        return "pdf"
    return next((kind for kind, pattern in _SIGNATURES.items() if re.match(pattern, data[:1024], re.S)), "text")


def read(data: bytes, name: str, progress: Progress = lambda _share: None, page_at: str = "") -> Found:
    """Raises Unreadable."""
    with _naming_faults():
        is_web_page = page_at and kind_of(data) == "text"
        found = _main_text(data, page_at) if is_web_page else _by_kind(data, name, progress)
    texts = found.get("pages", [found.get("text", "")])
    if len(texts) > limits.DOCUMENT_PAGES:
        raise Unreadable("pages")
    if sum(map(len, texts)) > limits.DOCUMENT_CHARACTERS:
        raise Unreadable("long")
    if not (any(map(str.strip, texts)) or found.get("picture") or found.get("scans")):
        raise Unreadable("scan" if "pages" in found or found.get("gaps", {}).get("pictures") else "empty")
    return found


def read_cells(data: bytes) -> Found:
    """Raises Unreadable."""
    from chat.documents.readers import archives, sheets

    with _naming_faults():
        if kind_of(data) == "zip":
            archives.opened(data)  # which refuses one that swells
        return sheets.read_cells(data)


def read_logo(data: bytes) -> Found:
    """Raises Unreadable."""
    from chat.documents.readers import images

    with _naming_faults():
        return images.read_logo(data)


@contextmanager
def _naming_faults() -> Iterator[None]:
    try:
        yield
    except Unreadable:
        raise
    except (MemoryError, RecursionError):
        raise Unreadable("heavy") from None
    except Exception:
        raise Unreadable("damaged") from None


def _main_text(data: bytes, url: str) -> Found:
    from chat.documents.readers import articles

    return articles.read(data, url)


def _by_kind(data: bytes, name: str, progress: Progress) -> Found:
    """Import each reader only for its own kind, since their libraries are slow to load."""
    match kind_of(data):
        case "image" | "heic" as kind:
            from chat.documents.readers import images

            return images.read_heic(data) if kind == "heic" else images.read(data)
        case "pdf":
            from chat.documents.readers import pdf

            return pdf.read(data, progress)
        case "zip":
            from chat.documents.readers import archives

            return _zipped(data, archives.opened(data))
        case "rtf":
            raise Unreadable("office")
        case "old office":
            from chat.documents.readers import sheets

            try:
                return sheets.read(data, "application/vnd.ms-excel")
            except Exception:
                raise Unreadable("office") from None
    from chat.documents.readers import text

    return text.read(data, name)


def _zipped(data: bytes, archive: zipfile.ZipFile) -> Found:
    paths = archive.namelist()
    stated = archive.read("mimetype").decode().strip() if "mimetype" in paths else ""
    folders = {path.partition("/")[0] for path in paths} if "[Content_Types].xml" in paths else set()
    if "word" in folders:
        from chat.documents.readers import word

        return word.read(archive)
    if "xl" in folders:
        from chat.documents.readers import sheets

        return sheets.read(data, XLSX, archive)
    if "ppt" in folders:
        from chat.documents.readers import slides

        return slides.read(data)
    if stated in [OPEN_DOCUMENT + kind for kind in ("text", "presentation", "spreadsheet")]:
        from chat.documents.readers import open_document

        return open_document.read(archive, stated)
    if "META-INF/container.xml" in paths:
        from chat.documents.readers import web

        return web.read_epub(archive)
    raise Unreadable("unsupported")


def main() -> None:
    """The input is a line of JSON that says what is wanted, and then the file's bytes."""
    if sys.platform == "linux":
        import resource

        os.nice(10)  # replies come first
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    wanted = json.loads(sys.stdin.buffer.readline())
    data = sys.stdin.buffer.read()
    told_at = time.monotonic()

    def tell(share: float) -> None:
        nonlocal told_at
        if time.monotonic() - told_at > PROGRESS_SECONDS:
            told_at = time.monotonic()
            print(json.dumps({"progress": share}), flush=True)

    try:
        if "as" in wanted:
            found = {"cells": read_cells, "logo": read_logo}[wanted["as"]](data)
        else:
            found = read(data, wanted["name"], tell, wanted["page_at"])
        print(json.dumps({"found": found}))
    except Unreadable as fault:
        print(json.dumps({"fault": str(fault)}))


if __name__ == "__main__":
    main()

"""Makes what the model gets from a file's bytes. As a program, it reads them from its input and writes JSON."""

import base64
import io
import json
import re
import sys
import zipfile
from typing import Any

MAX_PAGES = 2000
MAX_PIXELS = 110_000_000
MAX_CHARACTERS = 8_000_000
MAX_UNPACKED_BYTES = 300_000_000
MAX_MEMORY_BYTES = 2 << 30
IMAGE_EDGE = 1568  # providers scale larger images down to about this
DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"

Found = dict[str, Any]
_SIGNATURES = {
    "image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0\0\0\0|II\*\0|MM\0\*|....ftypavif",
    "pdf": rb"\s*%PDF-",
    "docx": rb"PK\x03\x04",
}
# What stands for each of these, in place of anything inside it.
_WORD_ELEMENTS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_WORD_ELEMENTS |= {"pPr": "", "moveFrom": "", "Fallback": ""}


def kind_of(data: bytes) -> str:
    """By content, since browsers and users both name files wrongly."""
    return next((kind for kind, pattern in _SIGNATURES.items() if re.match(pattern, data[:1024], re.S)), "text")


def plain_text(data: bytes) -> Found:
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        return {"fault": "office"}
    if b"\0" in data:
        return {"fault": "encoding" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "unsupported"}
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        return {"fault": "encoding"}
    return _document(text, "text/plain", "empty")


def _document(text: str, media_type: str, if_blank: str) -> Found:
    if len(text) > MAX_CHARACTERS:
        return {"fault": "long"}
    return {"text": text, "media_type": media_type} if text.strip() else {"fault": if_blank}


def _pdf(data: bytes) -> Found:
    import pypdf

    reader = pypdf.PdfReader(io.BytesIO(data))
    if reader.is_encrypted and not reader.decrypt(""):
        return {"fault": "locked"}
    if len(reader.pages) > MAX_PAGES:
        return {"fault": "pages"}
    return _document("\n\n".join(page.extract_text() for page in reader.pages), "application/pdf", "scan")


def _docx(data: bytes) -> Found:
    import docx

    archive = zipfile.ZipFile(io.BytesIO(data))
    if not any(name.startswith("word/") for name in archive.namelist()):
        return {"fault": "unsupported"}
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        return {"fault": "heavy"}
    return _document(_word_text(docx.Document(io.BytesIO(data)).element.body).strip(), DOCX, "scan")


def _word_text(element: Any) -> str:
    """From the XML, since python-docx's own text skips tracked insertions, form fields and nested tables."""
    name = element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""
    if name == "t":
        return element.text or ""
    if name in _WORD_ELEMENTS:
        return _WORD_ELEMENTS[name]
    pieces = [text for child in element if (text := _word_text(child))]
    if name == "tr":
        return " | ".join(piece.strip() for piece in pieces) + "\n"
    return "".join(pieces) + "\n" * (name == "p")


def _image(data: bytes) -> Found:
    from PIL import Image, ImageOps

    Image.MAX_IMAGE_PIXELS = None
    original: Image.Image = Image.open(io.BytesIO(data))
    if original.width * original.height > MAX_PIXELS:
        return {"fault": "pixels"}
    photo = original.format in ("JPEG", "MPO")
    media_type = "image/jpeg" if photo else Image.MIME[str(original.format)]
    if original.mode.startswith("I"):  # 16 bits, which a plain conversion would clip to white
        original = original.convert("I").point(lambda value: value / 256).convert("L")
    if original.mode in ("1", "P"):  # Pillow would scale these by dropping pixels, which makes a scan illegible
        original = original.convert("L" if original.mode == "1" else "RGBA")
    original.thumbnail((IMAGE_EDGE, IMAGE_EDGE))
    upright = ImageOps.exif_transpose(original).convert("RGBA")
    # A new image has none of the original's metadata, such as where it was taken.
    scaled = Image.new("RGB", upright.size, "white")
    scaled.paste(upright, mask=upright)
    for image_format in ("JPEG",) if photo else ("PNG", "JPEG"):
        scaled.save(encoded := io.BytesIO(), image_format, quality=85)
        if encoded.tell() < 1_000_000:
            break
    return {
        "media_type": media_type,
        "image": base64.b64encode(encoded.getvalue()).decode(),
        "image_type": f"image/{image_format.lower()}",
        "tokens": scaled.width * scaled.height // 750 + 1,
    }


def main() -> None:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    data = sys.stdin.buffer.read()
    try:
        found = {"pdf": _pdf, "docx": _docx, "image": _image}[kind_of(data)](data)
    except MemoryError:
        found = {"fault": "heavy"}
    except Exception:
        found = {"fault": "damaged"}
    json.dump(found, sys.stdout)


if __name__ == "__main__":
    main()

"""Makes what the model gets from a file's bytes. As a program, it reads them from its input and writes JSON."""

import base64
import io
import json
import re
import sys
import zipfile
from typing import Any, TypedDict

MAX_PAGES = 2000
MAX_PIXELS = 110_000_000
MAX_CHARACTERS = 8_000_000
MAX_UNPACKED_BYTES = 300_000_000
MAX_MEMORY_BYTES = 2 * 1024**3
IMAGE_EDGE = 1568  # providers scale larger images down to about this
PIXELS_PER_TOKEN = 750
MAX_PNG_BYTES = 1_000_000  # a larger one is sent as JPEG
DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"


class Extracted(TypedDict, total=False):
    """What the model gets of a file, or the `fault` that keeps it from being read."""

    fault: str  # a key of chat.documents.faults.SENTENCES
    media_type: str
    text: str
    image: str  # base64
    image_type: str
    tokens: int


_SIGNATURES = {
    "image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0\0\0\0|II\*\0|MM\0\*|....ftypavif",
    "pdf": rb"\s*%PDF-",
    "docx": rb"PK\x03\x04",
}
# What stands for each of these, in place of anything inside it.
_WORD_ELEMENTS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_WORD_ELEMENTS |= {"pPr": "", "moveFrom": "", "Fallback": ""}


def kind_of(data: bytes) -> str:
    """Tell a file's kind by its content, since browsers and users both name files wrongly."""
    return next((kind for kind, pattern in _SIGNATURES.items() if re.match(pattern, data[:1024], re.S)), "text")


def plain_text(data: bytes) -> Extracted:
    if data.startswith(b"\xd0\xcf\x11\xe0"):  # the container of old and of locked Office files
        return {"fault": "office"}
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        is_binary = b"\0" in data and not data.startswith((b"\xff\xfe", b"\xfe\xff"))  # those begin UTF-16
        return {"fault": "unsupported" if is_binary else "encoding"}
    if "\0" in text:
        return {"fault": "nul"}
    return _document(text, "text/plain", if_blank="empty")


def _document(text: str, media_type: str, if_blank: str) -> Extracted:
    if len(text) > MAX_CHARACTERS:
        return {"fault": "long"}
    if not text.strip():
        return {"fault": if_blank}
    return {"text": text, "media_type": media_type}


def _pdf(data: bytes) -> Extracted:
    import pypdf

    reader = pypdf.PdfReader(io.BytesIO(data))
    if reader.is_encrypted and not reader.decrypt(""):
        return {"fault": "locked"}
    if len(reader.pages) > MAX_PAGES:
        return {"fault": "pages"}
    text = "\n\n".join(page.extract_text() for page in reader.pages)
    return _document(text, "application/pdf", if_blank="scan")


def _docx(data: bytes) -> Extracted:
    import docx

    archive = zipfile.ZipFile(io.BytesIO(data))
    if not any(name.startswith("word/") for name in archive.namelist()):
        return {"fault": "unsupported"}
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        return {"fault": "heavy"}
    body = docx.Document(io.BytesIO(data)).element.body
    return _document(_word_text(body).strip(), DOCX, if_blank="scan")


def _word_text(element: Any) -> str:
    """Read the XML itself, since python-docx's text skips tracked insertions, form fields and nested tables."""
    name = element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""
    if name == "t":
        return element.text or ""
    if name in _WORD_ELEMENTS:
        return _WORD_ELEMENTS[name]
    pieces = [text for child in element if (text := _word_text(child))]
    if name == "tr":
        return " | ".join(piece.strip() for piece in pieces) + "\n"
    if name == "p":
        return "".join(pieces) + "\n"
    return "".join(pieces)


def _image(data: bytes) -> Extracted:
    from PIL import Image

    Image.MAX_IMAGE_PIXELS = None
    original = Image.open(io.BytesIO(data))
    if original.width * original.height > MAX_PIXELS:
        return {"fault": "pixels"}
    is_photo = original.format in ("JPEG", "MPO")
    scaled = _scaled(original)
    image_format = "JPEG" if is_photo else "PNG"
    encoded = _encoded(scaled, image_format)
    if not is_photo and len(encoded) >= MAX_PNG_BYTES:
        image_format = "JPEG"
        encoded = _encoded(scaled, image_format)
    return {
        "media_type": "image/jpeg" if is_photo else Image.MIME[str(original.format)],
        "image": base64.b64encode(encoded).decode(),
        "image_type": f"image/{image_format.lower()}",
        "tokens": scaled.width * scaled.height // PIXELS_PER_TOKEN + 1,
    }


def _scaled(image: Any) -> Any:
    """Return the image upright, on white, and no larger than providers take it."""
    from PIL import Image, ImageOps

    if image.mode.startswith("I"):  # 16 bits, which a plain conversion would clip to white
        image = image.convert("I").point(lambda value: value / 256).convert("L")
    if image.mode in ("1", "P"):  # Pillow would scale these by dropping pixels, which makes a scan illegible
        image = image.convert("L" if image.mode == "1" else "RGBA")
    image.thumbnail((IMAGE_EDGE, IMAGE_EDGE))
    upright = ImageOps.exif_transpose(image).convert("RGBA")
    # A new image has none of the original's metadata, such as where it was taken.
    scaled = Image.new("RGB", upright.size, "white")
    scaled.paste(upright, mask=upright)
    return scaled


def _encoded(image: Any, image_format: str) -> bytes:
    file = io.BytesIO()
    image.save(file, image_format, quality=85)
    return file.getvalue()


_READERS = {"pdf": _pdf, "docx": _docx, "image": _image}


def main() -> None:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    data = sys.stdin.buffer.read()
    try:
        found = _READERS[kind_of(data)](data)
    except MemoryError:
        found = {"fault": "heavy"}
    except Exception:
        found = {"fault": "damaged"}
    json.dump(found, sys.stdout)


if __name__ == "__main__":
    main()

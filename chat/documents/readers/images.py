"""Images, as providers take them."""

import base64
import io
from typing import Any

from PIL import Image, ImageOps

from chat import limits
from chat.documents.readers.found import Found, Picture, Unreadable

IMAGE_EDGE = 1568  # providers scale larger images down to about this
LOGO_EDGE = 128
PIXELS_PER_TOKEN = 750
MAX_PNG_BYTES = 1_000_000  # a larger one is sent as JPEG


def read(data: bytes) -> Found:
    Image.MAX_IMAGE_PIXELS = None
    original = Image.open(io.BytesIO(data))
    if original.width * original.height > limits.IMAGE_PIXELS:
        raise Unreadable("pixels")
    if original.format == "TIFF" and getattr(original, "n_frames", 1) > 1:
        return _fax(original)
    media_type = "image/jpeg" if original.format == "MPO" else Image.MIME[str(original.format)]
    return {"media_type": media_type, "picture": picture(original, is_photo=original.format in ("JPEG", "MPO", "HEIF"))}


def read_logo(data: bytes) -> Found:
    """Scale it down for the corner of a page. It keeps its transparency."""
    logo = ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGBA")
    logo.thumbnail((LOGO_EDGE, LOGO_EDGE))
    encoded = io.BytesIO()
    logo.save(encoded, "PNG", optimize=True)
    return {"picture": {"data": base64.b64encode(encoded.getvalue()).decode(), "media_type": "image/png", "tokens": 0}}


def _fax(original: Any) -> Found:
    """Take a TIFF of several pages for a scanned document."""
    pages = range(1, original.n_frames + 1)
    scans = {}
    for page in pages[: limits.SCANNED_PAGES]:
        original.seek(page - 1)
        scans[str(page)] = picture(original.copy(), is_photo=False)
    return {"media_type": "image/tiff", "pages": [""] * len(pages), "scans": scans, "gaps": {"scans": list(pages)}}


def read_heic(data: bytes) -> Found:
    try:
        import pillow_heif
    except ImportError:  # it is an optional extra, since its wheels hold GPL code
        raise Unreadable("heic") from None
    pillow_heif.register_heif_opener()
    return read(data)


def picture(original: Any, is_photo: bool) -> Picture:
    scaled = _scaled(original)
    image_format = "JPEG" if is_photo else "PNG"
    encoded = _encoded(scaled, image_format)
    if not is_photo and len(encoded) >= MAX_PNG_BYTES:
        image_format = "JPEG"
        encoded = _encoded(scaled, image_format)
    return {
        "data": base64.b64encode(encoded).decode(),
        "media_type": f"image/{image_format.lower()}",
        "tokens": scaled.width * scaled.height // PIXELS_PER_TOKEN + 1,
    }


def _scaled(image: Any) -> Any:
    """Return the image upright, on white, and no larger than providers take it."""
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

"""PDFs, page by page. PDFium reads them quickly and draws scans; pypdf reads forms and right-to-left text."""

import ctypes
import io
import re
import unicodedata
from typing import Any

import pypdf
import pypdfium2

from chat import limits
from chat.documents.readers import images, pdf_forms, right_to_left
from chat.documents.readers.found import RAISED_DIGITS, Found, Picture, Progress, Unreadable

SCAN_EDGE = 1400  # pixels
# A page is a scan if images cover such a share of it, and it has fewer characters than this: they are then stamps.
SCANS = {0.25: 100, 0.5: 200, 0.9: 600}
PICTURE_SHARE = 0.1  # a smaller image is a logo
GARBLED_SHARE = 0.3

_LIGATURES = re.compile("[\ufb00-\ufdff\ufe70-\ufefc\u2f00-\u2fd5]+")  # only these, since NFKC flattens 10⁶ too
_NUMBER = re.compile(r"[\w)](?:(?:\r\n)?[-−]?\d){1,30}")
_GARBLED = re.compile("[\x00-\x08\x0e-\x1f\ufffd\ue000-\uf8ff]")  # what a font without a map of its letters gives


def read(data: bytes, progress: Progress) -> Found:
    reader = pypdf.PdfReader(io.BytesIO(data))
    if reader.is_encrypted and not reader.decrypt(""):
        raise Unreadable("locked")
    document = pypdfium2.PdfDocument(data)
    if len(document) > limits.DOCUMENT_PAGES:
        raise Unreadable("pages")
    document.init_forms()
    pages = []
    scanned = []
    scans: dict[str, Picture] = {}
    pictures = 0
    for number, page in enumerate(document, start=1):
        text = _text(page, reader.pages[number - 1])
        shares = _image_shares(page)
        if _is_scan(page, text, sum(shares)):
            text = "" if _is_garbled(text) else text
            scanned.append(number)
            if len(scans) < limits.SCANNED_PAGES:
                drawn = page.render(scale=SCAN_EDGE / max(page.get_size())).to_pil()
                scans[str(number)] = images.picture(drawn, is_photo=True)
        else:
            pictures += sum(PICTURE_SHARE < share < 1 - PICTURE_SHARE for share in shares)  # or it is the background
        pages.append(text)
        page.close()
        progress(number / len(document))
    gaps: Any = {"scans": scanned, "pictures": pictures}
    return {"media_type": "application/pdf", "pages": pages, "scans": scans, "gaps": gaps}


def _text(page: Any, parsed: pypdf.PageObject) -> str:
    letters = page.get_textpage()
    text = letters.get_text_range()
    text = right_to_left.in_logical_order(parsed) if right_to_left.is_in(text) else _with_powers(text, letters)
    text = text.replace("\r\n", "\n").replace("\ufffe", "-\n")  # that is a hyphen at a line's end
    text = _LIGATURES.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    return pdf_forms.filled_in(text, letters, parsed).strip()


def _with_powers(text: str, letters: Any) -> str:
    """Write raised digits as such, or 10⁶ would read as 106."""
    if len(text) != letters.count_chars():  # as with emoji. Places in the text must be those of the letters.
        text = "".join(chr(pypdfium2.raw.FPDFText_GetUnicode(letters, place)) for place in range(letters.count_chars()))

    def with_power(number: re.Match[str]) -> str:
        before = number.start()
        for place in range(before + 1, number.end()):
            if text[place] in "\r\n":  # PDFium may take a power for a new line
                continue
            if _is_raised(letters, place, before):
                return text[number.start() : before + 1] + text[place : number.end()].translate(RAISED_DIGITS)
            before = place
        return number[0]

    with_halves_joined = _NUMBER.sub(with_power, text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return with_halves_joined.replace("\x02", "\ufffe")


def _is_raised(letters: Any, place: int, before: int) -> bool:
    _left, bottom, _right, top = letters.get_charbox(place + 1 if letters.get_text_range(place, 1) in "-−" else place)
    lift = _baseline(letters, place) - _baseline(letters, before)
    is_upright = abs(pypdfium2.raw.FPDFText_GetCharAngle(letters, place)) < 0.01
    return bool(is_upright and 0.2 * (top - bottom) < lift < 1.5 * (top - bottom))


def _baseline(letters: Any, place: int) -> float:
    x, y = ctypes.c_double(), ctypes.c_double()
    pypdfium2.raw.FPDFText_GetCharOrigin(letters, place, x, y)
    return y.value


def _image_shares(page: Any) -> list[float]:
    width, height = page.get_size()
    shares = []
    for image in page.get_objects(filter=[pypdfium2.raw.FPDF_PAGEOBJ_IMAGE]):
        left, bottom, right, top = image.get_bounds()
        area = (right - left) * (top - bottom)
        group = image.container
        while group:  # inside a group, bounds are in the group's own units
            scale = group.get_matrix()
            area *= abs(scale.a * scale.d - scale.b * scale.c)
            group = group.container
        shares.append(area / (width * height))
    return shares


def _is_scan(page: Any, text: str, covered: float) -> bool:
    if not text:  # which includes letters that are drawn as outlines
        return next(page.get_objects(), None) is not None
    return _is_garbled(text) or any(covered > share and len(text) < most for share, most in SCANS.items())


def _is_garbled(text: str) -> bool:
    return len(_GARBLED.findall(text)) > GARBLED_SHARE * len(text)

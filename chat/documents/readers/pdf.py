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
from chat.documents.readers.found import Found, Picture, Progress, Unreadable

SCAN_EDGE = 1400  # pixels
SCAN_SHARE = 0.5  # of a page, that images cover
STAMP_CHARACTERS = 200  # a scanner's stamp, a header and a page's number come to less
PICTURE_SHARE = 0.1  # a smaller image is a logo
GARBLED_SHARE = 0.3

_LIGATURES = re.compile("[\ufb00-\ufdff\ufe70-\ufefc\u2f00-\u2fd5]+")  # only these, since NFKC flattens 10⁶ too
_NUMBER = re.compile(r"[\w)](?:[-−]?\d){1,30}")
_RAISED = str.maketrans("0123456789-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻")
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
    if len(text) != letters.count_chars():  # then places in the one are not places in the other
        return text

    def with_power(number: re.Match[str]) -> str:
        for place in range(number.start() + 1, number.end()):
            if _is_raised(letters, place):
                return text[number.start() : place] + text[place : number.end()].translate(_RAISED)
        return number[0]

    return _NUMBER.sub(with_power, text)


def _is_raised(letters: Any, place: int) -> bool:
    _left, bottom, _right, top = letters.get_charbox(place + 1 if letters.get_text_range(place, 1) in "-−" else place)
    lift = _baseline(letters, place) - _baseline(letters, place - 1)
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
        shares.append((right - left) * (top - bottom) / (width * height))
    return shares


def _is_scan(page: Any, text: str, covered: float) -> bool:
    if not text:  # which includes letters that are drawn as outlines
        return next(page.get_objects(), None) is not None
    return _is_garbled(text) or (covered > SCAN_SHARE and len(text) < STAMP_CHARACTERS)


def _is_garbled(text: str) -> bool:
    return len(_GARBLED.findall(text)) > GARBLED_SHARE * len(text)

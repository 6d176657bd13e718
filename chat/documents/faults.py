"""Why a file is refused, in words for its sender."""

from django.utils.translation import gettext_lazy as _

from chat.documents import extract
from chat.errors import Refusal

SENTENCES = {
    "unsupported": _("%(name)s is of a type that Rawi cannot read. Use an image, PDF, .docx or text file."),
    "encoding": _("%(name)s is not UTF-8 text. Save it with the UTF-8 encoding, and attach it again."),
    "nul": _("%(name)s holds a NUL byte, as binary and UTF-16 files do. Save it as UTF-8 text without that byte."),
    "empty": _("%(name)s is empty."),
    "locked": _("%(name)s is locked with a password. Attach an unlocked copy."),
    "office": _("%(name)s is an old or password-locked Office file. Save it as an unlocked .docx or PDF."),
    "scan": _("%(name)s has no text. If it is a scan, attach its pages as images."),
    "damaged": _("%(name)s is damaged, and cannot be read."),
    "pages": _("%(name)s has more than %(pages)s pages."),
    "pixels": _("%(name)s has more than %(megapixels)s megapixels."),
    "long": _("%(name)s is too long for this agent's model to read. Attach a part of it."),
    "heavy": _("%(name)s takes too much time or memory to read."),
    "blind": _("%(name)s is an image, and this agent's model cannot see images."),
    "gone": _("%(name)s is no longer stored. Attach it again."),
}


def refusal(fault: str, file_name: str) -> Refusal:
    values = {"name": file_name, "pages": f"{extract.MAX_PAGES:,}", "megapixels": extract.MAX_PIXELS // 10**6}
    return Refusal(SENTENCES[fault] % values, "file_unsupported" if fault == "nul" else f"file_{fault}")

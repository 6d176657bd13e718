"""Why a file is refused, in words for its sender."""

from django.utils.translation import gettext_lazy as _

from chat import limits
from chat.errors import Refusal

SENTENCES = {
    "unsupported": _(
        "%(name)s is of a type that Rawi cannot read. "
        "Use an image, a PDF, a text file, or a file of Word, Excel, PowerPoint or LibreOffice."
    ),
    "encoding": _("%(name)s is not UTF-8 text. Save it with the UTF-8 encoding, and attach it again."),
    "nul": _("%(name)s holds a NUL byte, as binary and UTF-16 files do. Save it as UTF-8 text without that byte."),
    "empty": _("%(name)s is empty."),
    "locked": _("%(name)s is locked with a password. Attach an unlocked copy."),
    "office": _("%(name)s is an old or password-locked Office file. Save it as an unlocked .docx or PDF."),
    "heic": _(
        "%(name)s is a HEIC photo. Save it as JPEG, or ask an administrator to install Rawi with its heic extra."
    ),
    "scan": _("%(name)s has no text. If it is a scan, attach its pages as images."),
    "blind scan": _("%(name)s is a scan, and this agent's model cannot see images."),
    "damaged": _("%(name)s is damaged, and cannot be read."),
    "pages": _("%(name)s has more than %(pages)s pages."),
    "pixels": _("%(name)s has more than %(megapixels)s megapixels."),
    "long": _("%(name)s has more than %(characters)s characters. Attach a part of it."),
    "crowded": _("%(name)s is more than this agent's model can take with the other files of this message."),
    "heavy": _("%(name)s takes too much time or memory to read."),
    "blind": _("%(name)s is an image, and this agent's model cannot see images."),
    "image": _("%(name)s is an image. Attach it to a message instead."),
    "blocked": _("%(name)s holds something that is not allowed here."),
    "gone": _("%(name)s is no longer stored. Attach it again."),
}
_SAME_CODE_AS = {"nul": "unsupported", "heic": "unsupported", "blind scan": "scan", "crowded": "long"}


def refusal(fault: str, file_name: str) -> Refusal:
    values = {
        "name": file_name,
        "pages": f"{limits.DOCUMENT_PAGES:,}",
        "characters": f"{limits.DOCUMENT_CHARACTERS:,}",
        "megapixels": limits.IMAGE_PIXELS // 10**6,
    }
    return Refusal(SENTENCES[fault] % values, f"file_{_SAME_CODE_AS.get(fault, fault)}")

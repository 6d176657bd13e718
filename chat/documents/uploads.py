"""Turns a message's `file` parts into attachments that this agent's model can take."""

import base64
import hashlib
import json
import os
import re
import subprocess
import sys
import threading
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote_to_bytes

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from chat import limits
from chat.agents import editing as agents
from chat.documents import extract
from chat.errors import Refusal, TooLarge
from chat.providers import prices
from memory import tokens
from memory.models import Agent, Attachment, User
from memory.models.fields import new_key
from memory.parts import Json, clean

EXTRACT_SECONDS = 60
UNKNOWN_CONTEXT_TOKENS = 128_000

_extracting = threading.Semaphore(2)
_FAULTS = {
    "unsupported": gettext_lazy("%(name)s is of a type that Rawi cannot read. Use an image, PDF, .docx or text file."),
    "encoding": gettext_lazy("%(name)s is not UTF-8 text. Save it with the UTF-8 encoding, and attach it again."),
    "empty": gettext_lazy("%(name)s is empty."),
    "locked": gettext_lazy("%(name)s is locked with a password. Attach an unlocked copy."),
    "office": gettext_lazy("%(name)s is an old or password-locked Office file. Save it as an unlocked .docx or PDF."),
    "scan": gettext_lazy("%(name)s has no text. If it is a scan, attach its pages as images."),
    "damaged": gettext_lazy("%(name)s is damaged, and cannot be read."),
    "pages": gettext_lazy("%(name)s has more than %(pages)s pages."),
    "pixels": gettext_lazy("%(name)s has more than %(megapixels)s megapixels."),
    "long": gettext_lazy("%(name)s is too long for this agent's model to read. Attach a part of it."),
    "heavy": gettext_lazy("%(name)s takes too much time or memory to read."),
    "blind": gettext_lazy("%(name)s is an image, and this agent's model cannot see images."),
    "gone": gettext_lazy("%(name)s is no longer stored. Attach it again."),
}


@dataclass(frozen=True)
class Upload:
    name: str
    data: bytes = b""
    stored_key: str = ""  # instead of data, when an edit keeps a file that Rawi already has


def read_part(part: Json) -> Upload:
    url, name = part.get("url"), part.get("filename") or "file"
    if not isinstance(url, str) or not isinstance(name, str):
        raise Refusal("A file part needs a url, and its filename must be a string.")
    name = re.sub(r"[\x00-\x1f\x7f]", "", PureWindowsPath(clean(name[-1000:])).name)[-255:] or "file"
    if stored := re.fullmatch(r"/api/v1/files/(\w{1,20})", url, re.ASCII):
        return Upload(name, stored_key=stored[1])
    head, comma, payload = url.partition(",")
    if not head.startswith("data:") or not comma:
        raise Refusal("A file's url must be a data URL. Rawi fetches no address that a message names.", "not_data_url")
    try:
        data = base64.b64decode(payload, validate=True) if head.endswith(";base64") else unquote_to_bytes(payload)
    except ValueError:
        raise Refusal("A file's data URL is not valid base64.", "not_data_url") from None
    if len(data) > limits.FILE_BYTES:
        sentence = _("%(name)s is larger than %(limit)s MB.")
        raise TooLarge(sentence % {"name": name, "limit": limits.FILE_BYTES // limits.MB}, "file_too_large")
    return Upload(name, data)


def prepare(user: User, agent: Agent, uploads: list[Upload]) -> list[Attachment]:
    """Unsaved attachments, or a refusal that names the file and the cause."""
    if sum(len(upload.data) for upload in uploads) > limits.FILES_BYTES:
        sentence = _("A message's files may come to %(limit)s MB at most.")
        raise TooLarge(sentence % {"limit": limits.FILES_BYTES // limits.MB}, "file_too_large")
    room = (prices.context_tokens(agent) or UNKNOWN_CONTEXT_TOKENS) * 0.9 - agents.prefix_of(agent).tokens
    files = []
    for upload in uploads:
        file = _copy(user, upload) if upload.stored_key else read(upload)
        if file.image_type and not agents.sees_images(agent):
            raise _refusal("blind", upload)
        if (room := room - file.tokens) < 0:
            raise _refusal("long", upload)
        files.append(file)
    return files


def read(upload: Upload) -> Attachment:
    found = extract.plain_text(upload.data) if extract.kind_of(upload.data) == "text" else _in_child(upload.data)
    if fault := found.get("fault"):
        raise _refusal(fault, upload)
    text = clean(found.get("text", ""))
    return Attachment(
        name=upload.name,
        media_type=found["media_type"],
        digest=hashlib.sha256(upload.data).hexdigest(),
        data=upload.data,
        text=text,
        image=base64.b64decode(found.get("image", "")),
        image_type=found.get("image_type", ""),
        tokens=found.get("tokens") or tokens.estimate(text),
    )


def _copy(user: User, upload: Upload) -> Attachment:
    for file in Attachment.objects.filter(key=upload.stored_key, message__user=user, message__hidden=False):
        file.pk, file.key = None, new_key()
        return file
    raise _refusal("gone", upload)


def _in_child(data: bytes) -> Json:
    """Parsers can be made to spin or to swell. A process of their own can be ended, and holds up no chat."""
    command = [sys.executable, "-P", "-m", "chat.documents.extract"]
    passed_on = {name: os.environ[name] for name in ("SYSTEMROOT", "LD_LIBRARY_PATH") if name in os.environ}
    environment = passed_on | {"PYTHONPATH": str(Path(__file__).parents[2])}
    with _extracting:
        try:
            done = subprocess.run(
                command, input=data, capture_output=True, env=environment, timeout=EXTRACT_SECONDS, check=True
            )
        except subprocess.SubprocessError:
            return {"fault": "heavy"}
    return dict(json.loads(done.stdout))


def _refusal(fault: str, upload: Upload) -> Refusal:
    values = {"name": upload.name, "pages": f"{extract.MAX_PAGES:,}", "megapixels": extract.MAX_PIXELS // 10**6}
    return Refusal(_FAULTS[fault] % values, f"file_{fault}")

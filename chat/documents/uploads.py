"""Turns a message's `file` parts into attachments that this agent's model can take."""

import base64
import re
import threading
from dataclasses import dataclass
from pathlib import PureWindowsPath
from urllib.parse import unquote_to_bytes

from django.db import connection
from django.utils.translation import gettext as _

from chat import limits
from chat.agents import versions
from chat.documents import extracting, faults, storing
from chat.documents.readers.found import Unreadable
from chat.documents.storing import ReadFile
from chat.errors import Refusal, TooLarge
from chat.providers.description import describe
from memory.models import Agent, Attachment, Document, User
from memory.values import Json, clean

EXTRACT_SECONDS = 60
USABLE_CONTEXT = 0.9  # the rest is for the message and its reply
NAME_CHARACTERS = 255
DATA_URL_CHARACTERS = limits.FILE_BYTES * 4 // 3 + 1000  # the largest file as base64, with its media type

_ESCAPED_STRETCH = re.compile(r".{1,50000}(?:(?=%)|(?<=[^%]{2})|\Z)", re.S)  # it never ends inside an escape

_extracting = threading.Semaphore(2)


@dataclass(frozen=True)
class Upload:
    name: str
    data: bytes = b""
    stored_key: str = ""  # instead of data, when an edit keeps a file that Rawi already has


def read_part(part: Json) -> Upload:
    """Read a `file` part as a client sends it: a data URL, or the address of a file that Rawi has."""
    url = part.get("url")
    given_name = part.get("filename") or "file"
    if not isinstance(url, str) or not isinstance(given_name, str):
        raise Refusal("A file part needs a url, and its filename must be a string.")
    name = safe_name(given_name)
    if stored := re.fullmatch(r"/api/v1/files/(\w{1,20})", url, re.ASCII):
        return Upload(name, stored_key=stored[1])
    if len(url) <= DATA_URL_CHARACTERS and len(data := _decode_data_url(url)) <= limits.FILE_BYTES:
        return Upload(name, data)
    raise too_large(name)


def too_large(name: str) -> TooLarge:
    sentence = _("%(name)s is larger than %(limit)s MB.")
    return TooLarge(sentence % {"name": name, "limit": limits.FILE_BYTES // limits.MB}, "file_too_large")


def prepare(user: User, agent: Agent, uploads: list[Upload]) -> list[ReadFile]:
    """Read a message's files, or raise a refusal that names the file and the cause."""
    if sum(len(upload.data) for upload in uploads) > limits.FILES_BYTES:
        sentence = _("A message's files may come to %(limit)s MB at most.")
        raise TooLarge(sentence % {"limit": limits.FILES_BYTES // limits.MB}, "file_too_large")
    model = describe(agent)
    context_tokens = model.context_tokens or versions.UNKNOWN_CONTEXT_TOKENS
    tokens_left = context_tokens * USABLE_CONTEXT - versions.prefix_of(agent).tokens
    files = []
    for upload in uploads:
        each = read(user, _stored(user, upload) if upload.stored_key else upload)
        if each.file.image_type and not model.sees_images:
            raise faults.refusal("blind", upload.name)
        if each.document and _is_only_scans(each.document) and not model.sees_images:
            raise faults.refusal("blind scan", upload.name)
        tokens_left -= each.file.tokens  # of an image, since a document that does not fit is searched
        if each.file.tokens and tokens_left < 0:
            raise faults.refusal("crowded", upload.name)
        files.append(each)
    return files


def read(user: User, upload: Upload) -> ReadFile:
    if connection.vendor == "postgresql" and not connection.in_atomic_block:
        connection.close()  # or those who wait here would empty the pool
    with _extracting:
        try:
            found = extracting.read(upload.data, upload.name, EXTRACT_SECONDS)
        except Unreadable as fault:
            raise faults.refusal(str(fault), upload.name) from None
        return storing.as_attachment(user, upload.name, upload.data, found)


def _is_only_scans(document: Document) -> bool:
    return len(document.gaps.get("scans", ())) == document.pages


def safe_name(given: str) -> str:
    """Drop any folder and control characters, and keep the end of a long name, which has its extension."""
    without_folder = PureWindowsPath(clean(given[-1000:])).name  # it splits at both kinds of slash
    printable = re.sub(r"[\x00-\x1f\x7f]", "", without_folder)
    return printable[-NAME_CHARACTERS:] or "file"


def _decode_data_url(url: str) -> bytes:
    head, comma, payload = url.partition(",")
    if not head.startswith("data:") or not comma:
        raise Refusal("A file's url must be a data URL. Rawi fetches no address that a message names.", "not_data_url")
    try:
        if head.endswith(";base64"):
            return base64.b64decode(payload, validate=True)
        # By stretches, since this takes a hundred times the memory of what it is given.
        return b"".join(unquote_to_bytes(stretch[0]) for stretch in _ESCAPED_STRETCH.finditer(payload))
    except ValueError:
        raise Refusal("A file's data URL is not valid base64.", "not_data_url") from None


def _stored(user: User, upload: Upload) -> Upload:
    own = Attachment.objects.filter(key=upload.stored_key, message__user=user, message__hidden=False)
    for name, data in own.values_list("name", "data"):
        return Upload(name, bytes(data))
    raise faults.refusal("gone", upload.name)

"""What the formats that are zips of XML share."""

import io
import zipfile
from typing import Any

from lxml import etree

from chat.documents.readers.found import Unreadable

MAX_UNPACKED_BYTES = 300_000_000
MAX_TAGS = 4_000_000  # of one member: 2,000 for each of 2,000 pages
MAX_PARAGRAPH_MARKS = 2_000_000


def opened(data: bytes) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(io.BytesIO(data))
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise Unreadable("heavy")
    return archive


def xml(archive: zipfile.ZipFile, path: str) -> Any:
    """Parse a member. One that is missing gives an empty element."""
    if path not in archive.NameToInfo:
        return etree.Element("missing")
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True, huge_tree=True)
    return etree.fromstring(_unless_heavy(archive, path), parser)


def _unless_heavy(archive: zipfile.ZipFile, path: str) -> bytes:
    """Count its tags while it is unpacked. As a tree, each takes twenty times its size."""
    pieces = []
    tags = paragraphs = 0
    with archive.open(path) as member:
        while piece := member.read(1 << 20):
            pieces.append(piece)
            tags += piece.count(b"<") - piece.count(b"</")
            paragraphs += piece.count(b":p>") + piece.count(b":p/>")
            if tags > MAX_TAGS or paragraphs > MAX_PARAGRAPH_MARKS:
                raise Unreadable("heavy")
    return b"".join(pieces)


def name_of(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def attribute(element: Any, name: str, default: str = "") -> str:
    """Read an attribute in any namespace, of an element that may be missing."""
    found = () if element is None else element.attrib.items()
    return next((str(value) for key, value in found if key.rpartition("}")[2] == name), default)


def setting(element: Any, path: str, default: str = "") -> str:
    """Read the `val` of the descendant at a path such as "pPr/pStyle"."""
    return attribute(child(element, path), "val", default)


def child(element: Any, path: str) -> Any:
    return None if element is None else element.find("/".join(f"{{*}}{step}" for step in path.split("/")))

"""Turns the labels in a reply into citations. Only a label that its request held counts."""

import re
from collections.abc import Iterator

from memory import parts, web
from memory.document_text import LABEL
from memory.models import Document
from memory.parts import Kind, Part
from memory.prompt import Prompt

ANY_LABEL = f"(?:{LABEL}|{web.LABEL})"
# Models also put several labels into one pair of brackets.
CITATION = re.compile(rf"\[({ANY_LABEL}(?:[,;،] ?{ANY_LABEL}){{0,20}})\]")


def missing_from(reply: list[Part], request: Prompt, documents: list[Document]) -> list[Part]:
    """Return a `source-document` part for each label that the reply uses and has no such part for."""
    if not documents:
        return []
    cited = {part["sourceId"] for part in parts.of_kind(reply, Kind.SOURCE)}
    used = [each for found in CITATION.findall(parts.text_of(reply)) for each in re.findall(LABEL, found)]
    new = [label for label in dict.fromkeys(used) if label not in cited]
    issued = {label for text in _given(request) for label in re.findall(rf"\[({LABEL})\]", text)} if new else set()
    by_name = {f"d{document.pk}": document for document in documents}
    sources = []
    for label in filter(issued.__contains__, new):
        name, _colon, place = label.partition(":")
        if (document := by_name.get(name)) and 0 < int(place) <= document.places:
            sources.append(_source(label, document, int(place)))
    return sources


def without_those_of_documents(text: str) -> str:
    """Drop the labels that would lead to a document, for a reader who may not open it."""

    def what_stays(citation: re.Match[str]) -> str:
        of_the_web = re.findall(web.LABEL, citation[2])
        return f"{citation[1]}[{', '.join(of_the_web)}]" if of_the_web else ""

    return re.sub(f"( ?){CITATION.pattern}", what_stays, text)


def _given(request: Prompt) -> Iterator[str]:
    yield request.prefix.system
    for entry in request.entries:
        if entry.role != "assistant":
            yield from (block.text for block in entry.blocks if block.kind != "image")


def _source(label: str, document: Document, place: int) -> Part:
    return {
        "type": Kind.SOURCE.value,
        "sourceId": label,
        "mediaType": document.media_type,
        "title": f"{document.name}, {'page' if document.pages else 'passage'} {place}",
        "filename": document.name,
        "url": f"{document.get_absolute_url()}?{'page' if document.pages else 'passage'}={place}",
    }

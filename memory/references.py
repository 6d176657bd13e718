"""Fills in what stored parts only refer to: the content of files, and the messages that a search found.

They are stored as references so that deleting, hiding or forgetting the source takes its text from them too.
"""

import base64

from memory import parts, words
from memory.models import Attachment, Message
from memory.parts import Kind, Part
from memory.scope import Scope
from memory.values import Json

RESULT_CHARACTERS = 1500


def for_the_model(scope: Scope, content: list[Part]) -> list[Part]:
    """Fill in search results, and the text or image of each file."""
    filled = []
    for part in content:
        if parts.kind_of(part) is Kind.FILE:
            part = _with_file(scope, part)
        elif is_finished_search(part):
            part = _with_results(scope, part)
        filled.append(part)
    return filled


def with_search_results(scope: Scope, content: list[Part]) -> list[Part]:
    return [_with_results(scope, part) if is_finished_search(part) else part for part in content]


def is_finished_search(part: Part) -> bool:
    """Say whether this is a call of search_memory whose output is still the stored keys."""
    output = part.get("output")
    return part["type"] == parts.SEARCH_TYPE and isinstance(output, dict) and "messages" in output


def _with_results(scope: Scope, search: Part) -> Part:
    keys = search["output"]["messages"]
    query = str(search["input"].get("query", ""))
    remaining = scope.messages().filter(user=scope.user, key__in=keys).select_related("chat")
    by_key = {message.key: message for message in remaining}
    results = [_result(by_key[key], query) for key in keys if key in by_key]
    return search | {"output": {"results": results}}


def _result(message: Message, query: str) -> Json:
    excerpt = words.excerpt(parts.text_of(message.parts), query, RESULT_CHARACTERS)
    return {
        "chat": message.chat.session_id,
        "message": message.key,
        "role": message.role,
        "date": f"{message.created_at:%Y-%m-%d}",
        "text": "".join(piece.text for piece in excerpt),
    }


def _with_file(scope: Scope, part: Part) -> Part:
    files = Attachment.objects.filter(key=parts.file_key(part), message__user=scope.user)
    for text, image, image_type, tokens in files.values_list("text", "image", "image_type", "tokens"):
        if not image_type:
            return part | {"content": text}
        return part | {"image": base64.b64encode(image).decode(), "imageType": image_type, "tokens": tokens}
    return part

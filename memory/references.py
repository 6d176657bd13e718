"""Fills in what stored parts only refer to: images, what a search found, and the words of a note.

They are stored as references so that deleting, hiding or forgetting the source takes its text from them too.
"""

import base64
from collections.abc import Iterator

from memory import document_text, excerpts, parts, shelves, tool_calls, words
from memory.models import Attachment, Message, Note, Passage
from memory.models.notes import NoteQuerySet
from memory.parts import Kind, Part
from memory.scope import Scope
from memory.tool_calls import State
from memory.values import Json

RESULT_CHARACTERS = 1500

CLOSEST_PLACES = "closest"  # in a stored search: where in each message the piece starts that was closest in meaning
REMEMBER = "remember"
FORGET = "forget"
NOTE_REFERENCE = "rawiNote"  # in a stored output. A site's own tool may be called `remember`, but has no such key.
SEARCH_DOCUMENTS = "search_documents"
READ_DOCUMENT = "read_document"
PASSAGE_REFERENCE = "rawiPassages"
USERS_OWN = "fromUsersFiles"  # whether any of those passages is of a user's document, and not of an agent's


def for_the_model(scope: Scope, content: list[Part]) -> list[Part]:
    filled = []
    for part in content:
        if "text" in part:  # as nearly all of a history is
            filled.append(part)
            continue
        if parts.kind_of(part) is Kind.FILE and part["mediaType"].startswith("image/"):
            part = _with_image(scope, part)
        elif _refers_to_passages(part):
            part = _with_passages(scope, part)
        elif _is_finished_search(part):
            part = _with_results(scope, part, with_titles=False)
        elif _refers_to_a_note(part):
            part = _with_note(scope.notes(), part) if scope.rules.reads_notes else _without_note(part)
        filled.append(part)
    return filled


def for_a_viewer(scope: Scope, content: list[Part]) -> list[Part]:
    """Fill in what the model gets of tool calls, and what only people need: it may change without a cache miss."""
    return [_for_a_viewer(scope, part) if needs_filling(part) else part for part in content]


def needs_filling(part: Part) -> bool:
    """Say whether `for_a_viewer` would have to make a query for this part."""
    if "toolCallId" not in part:  # asked of every part of a stream, at each change
        return False
    return _is_finished_search(part) or _refers_to_a_note(part) or _asks_about_a_note(part) or _refers_to_passages(part)


def without_noted_words(call: Part) -> Part:
    """Take the text out of a call that has made a note. The note holds it from now on."""
    if not _refers_to_a_note(call):
        return call
    return call | {"input": {name: value for name, value in call["input"].items() if name == "replaces"}}


def noted_keys(content: list[Part]) -> Iterator[str]:
    """Yield the notes that these filled-in parts have made."""
    for part in content:
        if is_receipt(part):
            yield part["output"]["note"]


def new_notes(content: list[Part]) -> Iterator[str]:
    """Yield the notes that these stored parts have made, and that were not known before."""
    for part in filter(_refers_to_a_note, content):
        if part["output"].get("status") == "remembered":
            yield part["output"][NOTE_REFERENCE]


def queries_of(arguments: Json) -> list[str]:
    """Return what a call of search_memory asks for."""
    more = arguments.get("more_queries")
    given = [arguments.get("query"), *(more if isinstance(more, list) else ())]
    return list(dict.fromkeys(query for query in given if isinstance(query, str) and query.strip()))


def found_keys(content: list[Part]) -> Iterator[str]:
    """Yield the messages that these filled-in parts show as search results."""
    for part in content:
        if part["type"] == parts.SEARCH_TYPE and isinstance(output := part.get("output"), dict):
            yield from (result["message"] for result in output.get("results", ()))


def found_notes(content: list[Part]) -> Iterator[str]:
    """Yield the notes that these filled-in parts show as search results."""
    for part in content:
        if part["type"] == parts.SEARCH_TYPE and isinstance(output := part.get("output"), dict):
            yield from (note["id"] for note in output.get("notes", ()))


def found_documents(content: list[Part]) -> Iterator[str]:
    """Yield the documents that these filled-in parts quote."""
    for output in map(_output_of_a_document_tool, content):
        if USERS_OWN in output:
            yield from (passage["document"] for passage in output.get("passages", ()))


def quotes_a_users_document(part: Part) -> bool:
    return _output_of_a_document_tool(part).get(USERS_OWN) is True


def is_receipt(part: Part) -> bool:
    """Say whether this is a filled-in call that has made a note."""
    output = part.get("output")
    return _calls(part, REMEMBER) and isinstance(output, dict) and {"note", "status"} <= output.keys()


def _for_a_viewer(scope: Scope, call: Part) -> Part:
    if _is_finished_search(call):
        return _with_results(scope, call, with_titles=True)
    if _refers_to_passages(call):
        return _with_passages(scope, call)
    if _refers_to_a_note(call):
        return _with_lineage(scope, _with_note(_notes(scope), call))
    named = str(call["input"].get("note") or call["input"].get("replaces") or "")
    return call | {"title": _notes(scope).filter(key=named).values_list("text", flat=True).first() or ""}


def _calls(part: Part, name: str) -> bool:
    return part["type"] == parts.TOOL_TYPE_PREFIX + name


def _is_finished_search(part: Part) -> bool:
    output = part.get("output")
    return part["type"] == parts.SEARCH_TYPE and isinstance(output, dict) and "messages" in output


def _refers_to_a_note(part: Part) -> bool:
    output = part.get("output")
    return isinstance(output, dict) and NOTE_REFERENCE in output and _calls(part, REMEMBER)


def _asks_about_a_note(part: Part) -> bool:
    """Say whether the user is asked to approve a change to a note, whose text the call does not hold."""
    if tool_calls.state_of(part) is not State.AWAITING_APPROVAL or "title" in part:
        return False
    arguments = part["input"].keys()  # a site's own tool of such a name has others, which must all be shown
    is_remembering = _calls(part, REMEMBER) and arguments - {"replaces"} == {"text", "quote"}
    return is_remembering or (_calls(part, FORGET) and arguments == {"note"})


def _notes(scope: Scope) -> NoteQuerySet:
    """Return the notes that this chat's own calls may show to people, even if its model no longer reads any."""
    return Note.objects.filter(user=scope.user).visible()


def _without_note(call: Part) -> Part:
    return call | {"input": {"text": "(not shown)", "quote": ""}, "output": {"status": "Notes are off in this chat."}}


def _with_note(notes: NoteQuerySet, call: Part) -> Part:
    key = str(call["output"][NOTE_REFERENCE])
    for text, quote in notes.filter(key=key).values_list("text", "quote"):
        output = {"note": key, "status": str(call["output"].get("status"))}
        return call | {"input": call["input"] | {"text": text, "quote": quote}, "output": output}
    output = {"note": key, "status": "deleted", "advice": "This note has been removed. Do not make it again unasked."}
    return call | {"input": call["input"] | {"text": "(deleted)", "quote": ""}, "output": output}


def _with_lineage(scope: Scope, call: Part) -> Part:
    """Add the text that a note replaced, and whether it has been replaced in turn, or become the user's own."""
    key = call["output"]["note"]
    related = _notes(scope).filter(lineage__in=_notes(scope).filter(key=key).values("lineage"))
    notes = list(related.order_by("id"))
    for earlier, note in zip([None, *notes], notes, strict=False):
        if note.key == key:
            details = {"replaced": earlier and earlier.text, "current": note is notes[-1], "own": note.by_user}
            return call | {"output": call["output"] | details}
    return call


def _with_results(scope: Scope, search: Part, with_titles: bool) -> Part:
    return search | {"output": search_results(scope, search["input"], search["output"], with_titles)}


def search_results(scope: Scope, arguments: Json, found: Json, with_titles: bool) -> Json:
    """Write out what a search has `found` the keys of."""
    keys = found["messages"]
    query = " ".join(queries_of(arguments))
    places = found.get(CLOSEST_PLACES, {})
    remaining = scope.searchable().filter(user=scope.user, key__in=keys).select_related("chat")
    by_key = {message.key: message for message in remaining}
    output = {"results": [_result(by_key[key], query, places.get(key), with_titles) for key in keys if key in by_key]}
    if note_keys := found.get("notes"):
        notes = scope.notes().filter(key__in=note_keys).newest_first()
        output["notes"] = [{"id": note.key, "date": f"{note.created_at:%Y-%m-%d}", "text": note.text} for note in notes]
    return output


def _result(message: Message, query: str, near: int | None, with_title: bool) -> Json:
    text = parts.text_of(message.parts)
    excerpt = excerpts.excerpt(text, words.sought(query), RESULT_CHARACTERS, near)
    if near is None and not any(piece.matches for piece in excerpt):  # it may have been found by half a word
        excerpt = excerpts.excerpt(text, words.sought(query, while_typing=True), RESULT_CHARACTERS)
    result = {
        "chat": message.chat.session_id,
        "message": message.key,
        "role": message.role,
        "date": f"{message.created_at:%Y-%m-%d}",
        "text": "".join(piece.text for piece in excerpt),
    }
    return result | {"title": message.chat.title} if with_title else result


def _with_image(scope: Scope, part: Part) -> Part:
    images = Attachment.objects.filter(key=parts.file_key(part), message__user=scope.user).exclude(image_type="")
    for image, image_type, tokens in images.values_list("image", "image_type", "tokens"):
        return part | {"image": base64.b64encode(image).decode(), "imageType": image_type, "tokens": tokens}
    return part


def _output_of_a_document_tool(part: Part) -> Json:
    """Return it, or nothing for any other part."""
    output = part.get("output")
    is_of_documents = _calls(part, SEARCH_DOCUMENTS) or _calls(part, READ_DOCUMENT)
    return output if is_of_documents and isinstance(output, dict) else {}


def _refers_to_passages(part: Part) -> bool:
    return PASSAGE_REFERENCE in _output_of_a_document_tool(part)


def _with_passages(scope: Scope, call: Part) -> Part:
    ids = call["output"][PASSAGE_REFERENCE]
    still_there = Passage.objects.filter(pk__in=ids, document__in=shelves.within_reach(scope))
    by_id = still_there.select_related("document").in_bulk()
    found = [by_id[pk] for pk in ids if pk in by_id]
    results = [
        {
            "label": f"[{document_text.label(each)}]",
            "document": each.document.key,
            "name": each.document.name,
            "text": each.text,
        }
        for each in found
    ]
    return call | {"output": {"passages": results, USERS_OWN: call["output"].get(USERS_OWN, True)}}

"""The tools with which a model keeps notes. Each docstring is what the model is told."""

from datetime import timedelta

from chat import limits
from chat.errors import NotFound, Refusal
from chat.notes import keeping
from chat.tools import Caller, ToolError, registry, tool
from memory import parts, quotes, references, tool_calls, web
from memory.blocks import StoredMessage
from memory.models import Message, Note, User
from memory.parts import Kind, Part
from memory.prompt import Preamble
from memory.scope import Scope
from memory.storage import writing
from memory.values import Json

SAME_TIME = timedelta(days=1)


@tool
def remember(text: str, quote: str, caller: Caller, replaces: str | None = None) -> Json:
    """Keep a lasting note about the user, for their later chats.

    `text` is one short sentence that makes sense alone. `quote` is the words that it rests on, copied exactly from
    something that the user typed. `replaces` is the id of a note that this one makes outdated.
    """
    scope = caller._scope
    _check_allowed(scope)
    source_id, words = _receipt(quote, caller._in_view())
    with writing(scope.user.pk):
        source = _usable_source(scope, source_id)
        note = Note(user=scope.user, project_id=scope.agent.project_id, text=text, source=source, quote=words)
        note.created_at = source.created_at
        _check_not_outdated(scope, note)
        if replaces:
            note.lineage = _lineage_for(scope, note, _named(scope, replaces))
        try:
            stored = keeping.add(note)
        except Refusal as refusal:
            advice = "Nothing was stored. Tell the user, if you cannot mend this."
            raise ToolError(f"{refusal.code}: {refusal} {advice}") from None  # a page words it by its code
    return {references.NOTE_REFERENCE: stored.key, "status": "remembered" if stored is note else "already known"}


@tool
def forget(note: str, caller: Caller) -> Json:
    """Delete the note with this id, when the user asks you to forget it or says that it is wrong."""
    scope = caller._scope
    _check_allowed(scope)
    try:
        keeping.delete(scope.user, _named(scope, note).key)
    except NotFound:
        raise ToolError("There is no note with that id.") from None
    return {"forgotten": note}


def is_one(name: str) -> bool:
    """Say whether this names one of these two tools, and not a site's own tool of the same name."""
    return name in (references.REMEMBER, references.FORGET) and registry.is_built_in(name)


def hold_outside_text(preamble: Preamble, messages: list[StoredMessage]) -> bool:
    """Say whether a request holds text that is neither the user's nor the model's, and so could dictate a note."""
    if preamble.users_documents or any(message.documents for message in messages):
        return True
    return any(_is_from_outside(part) for message in messages for part in message.parts)


def _is_from_outside(part: Part) -> bool:
    if parts.kind_of(part) is Kind.FILE or references.quotes_a_users_document(part):
        return True
    return tool_calls.may_have_run(part) and (web.is_call(part) or not registry.is_built_in(tool_calls.name_of(part)))


def _check_allowed(scope: Scope) -> None:
    # From the row too, since they may have turned notes off while this reply ran.
    if not scope.rules.writes_notes or not User.objects.filter(pk=scope.user.pk, keeps_notes=True).exists():
        raise ToolError("Notes cannot be changed from this chat. Tell the user so, if they asked for it.")


def _receipt(quote: str, in_view: list[StoredMessage]) -> tuple[int, str]:
    """Find the newest message in which the user typed these words. Return its id, and the words as they stand there."""
    if len(quote) > limits.QUOTE_CHARACTERS:
        raise ToolError(f"Nothing was stored. A quote may have {limits.QUOTE_CHARACTERS:,} characters at most.")
    for message in reversed(in_view):
        if message.role == "user" and (words := quotes.find(quote, parts.text_of(message.parts))):
            return message.message_id, " ".join(words.split())
    raise ToolError("Nothing was stored. The quote must be copied exactly from one message that the user typed.")


def _usable_source(scope: Scope, message_id: int) -> Message:
    source = scope.searchable().filter(pk=message_id, forgotten=False).only("created_at").first()
    if source is None:
        raise ToolError("Nothing was stored. The user does not want a note made from that message.")
    return source


def _check_not_outdated(scope: Scope, note: Note) -> None:
    """Refuse words whose note has been replaced, as a summary of an old chat would note them again."""
    from_there = scope.notes().filter(source=note.source)
    for quote in from_there.exclude(pk__in=from_there.current()).values_list("quote", flat=True):
        if quote in note.quote or note.quote in quote:
            raise ToolError("Nothing was stored. These words were noted before, and a later note has replaced that.")


def _lineage_for(scope: Scope, note: Note, replaced: Note) -> str:
    standing = scope.notes().filter(lineage=replaced.lineage).latest("id")
    if standing != replaced and standing.source_id == note.source_id:  # one note is being split into several
        return note.lineage
    if standing.created_at > note.created_at + SAME_TIME:
        raise ToolError("Nothing was stored. That note is newer than the words that you quote.")
    return standing.lineage


def _named(scope: Scope, key: str) -> Note:
    for note in scope.notes().filter(key=key.strip()):
        return note
    raise ToolError("There is no note with that id.")

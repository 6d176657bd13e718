"""Every change to a user's notes and standing instructions, whether they make it or a model does."""

import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from chat import limits
from chat.errors import Conflict, NotFound, Refusal
from chat.phrases import at_once
from chat.runtime import topics
from memory import closeness, discarding, parts, quotes, refused, search, storage, words
from memory.models import Chat, Message, Note, Place, Project, User
from memory.ranking import Query
from memory.scope import Scope
from memory.storage import writing
from memory.values import clean


def get(user: User, key: str) -> Note:
    for note in Note.objects.visible().filter(user=user, key=clean(key)).with_sources():
        return note
    raise NotFound(_("There is no such note."), "note_not_found")


def listed(user: User, project: Project, query: Query) -> list[Note]:
    """Return the notes that stand, newest first, or those that match the query, best first."""
    notes = list(Note.objects.filter(user=user, project=project).current().with_sources().newest_first())
    sought = words.fold(query.text.strip())
    if not sought:
        return notes
    as_typed = [note for note in notes if sought in words.fold(note.text)]  # so that half a word finds them too
    return list(dict.fromkeys(as_typed + search.among_notes(notes, query, closeness.CLEARLY_RELATED)))


def add(note: Note) -> Note:
    """Store a note, and return it. If the same words are noted already, return that note and change nothing."""
    return add_all([note])[0]


def add_all(notes: list[Note]) -> list[Note]:
    """Do as `add` does for notes of one user and project, all of them or none."""
    if not notes:
        return []
    user_id = notes[0].user_id
    for note in notes:
        note.text = checked(note.text)
    # One that an agent makes is screened with its reply.
    from_outside = [note.text for note in notes if note.by_user or note.source_id is None]
    at_once.check(notes[0].user, Place.NOTE, from_outside, notes[0].project_id)
    with _changing(user_id):
        current = list(Note.objects.filter(user=user_id, project=notes[0].project_id).current())
        by_wording = {wording_of(note.text): note for note in current}
        stored = [by_wording.setdefault(wording_of(note.text), note) for note in notes]
        if len({note.lineage for note in current + stored}) > max(limits.NOTES, len(current)):
            sentence = _("At most %(limit)s notes can be kept, and there are %(count)s. Delete some to make room.")
            raise Refusal(sentence % {"limit": f"{limits.NOTES:,}", "count": f"{len(current):,}"}, "too_many_notes")
        Note.objects.bulk_create([note for note, kept in zip(notes, stored, strict=True) if note is kept], 100)
    return stored


def add_from(scope: Scope, message: Message, text: str) -> bool:
    """Keep a note that the user makes of one of their own messages. Return False if it was known already."""
    if not scope.rules.writes_notes:
        raise Refusal(_("No note can be kept from this chat."), "notes_off")
    typed = parts.text_of(message.parts)
    if message.role != "user" or message.hidden or not typed.strip():
        raise NotFound(_("There is no such message."), "message_not_found")
    if not refused.without_them([message]):  # as a note, it would have every chat refused
        raise Refusal(_("The provider refused this message, so it cannot become a note."), "message_refused")
    quote = quotes.find(text, typed) or typed.strip()[: limits.NOTE_CHARACTERS]
    note = Note(user=scope.user, project_id=scope.agent.project_id, by_user=True, text=text, source=message)
    note.quote = " ".join(quote.split())[: limits.QUOTE_CHARACTERS]
    return add(note) is note


def restore(user: User, lineages: dict[str, list[Note]]) -> tuple[int, list[Note]]:
    """Store exported notes, each with those that it replaced. Return how many now stand, and those with no room.

    A lineage that is here already is carried on only if the list begins with its newest note.
    """
    with _changing(user.pk):
        stored = list(user.notes.order_by("id"))
        keys = {note.key for note in stored}
        newest = {note.lineage: note for note in stored}
        wordings = {(note.project_id, wording_of(note.text)) for note in newest.values()}
        counts = Counter(note.project_id for note in newest.values())
        added: list[Note] = []
        without_room = []
        for lineage, notes in lineages.items():
            last = notes[-1]
            here = newest.get(lineage)
            if last.key in keys or (here and here.key != notes[0].key):
                continue
            project_id = here.project_id if here else last.project_id
            if (project_id, wording_of(last.text)) in wordings:
                continue
            if not here and counts[project_id] >= limits.NOTES:
                without_room.append(last)
                continue
            counts[project_id] += not here
            wordings.add((project_id, wording_of(last.text)))
            for note in notes:
                if note.key not in keys:
                    keys.add(note.key)
                    note.project_id = project_id
                    added.append(note)
        Note.objects.bulk_create(added, 100)
    return len({note.lineage for note in added}), without_room


def edit(user: User, key: str, text: str) -> Note:
    """Reword a note, which makes it the user's own."""
    text = checked(text)
    at_once.check(user, Place.NOTE, [text], get(user, key).project_id)
    with _changing(user.pk, removes_text=True):
        note = get(user, key)
        current = Note.objects.filter(user=user, project=note.project_id).current()
        if not current.filter(pk=note.pk).exists():
            raise Conflict(_("A newer note has replaced this one. Nothing was saved."), "note_replaced")
        others = current.exclude(pk=note.pk)
        if wording_of(text) in map(wording_of, others.values_list("text", flat=True)):
            raise Conflict(_("Another note already says this."), "note_exists")
        if text != note.text:
            discarding.repeaters_of(note)
        row = Note.objects.filter(pk=note.pk)
        _disown_sources(row)
        row.update(text=text, by_user=True, source=None, quote="", via="")
        return get(user, key)


def delete(user: User, key: str) -> None:
    """Delete a note, with the outdated ones that it replaced."""
    with _changing(user.pk, removes_text=True):
        note = get(user, key)
        _remove(user.notes.filter(lineage=note.lineage, pk__lte=note.pk))


def undo(user: User, key: str) -> None:
    """Delete a note alone, which brings back the one that it replaced."""
    with _changing(user.pk, removes_text=True):
        _remove(user.notes.filter(pk=get(user, key).pk))


def delete_all(user: User, project_id: int) -> None:
    with _changing(user.pk, removes_text=True):
        _remove(user.notes.filter(project=project_id))


def from_chats(chats: QuerySet[Chat]) -> QuerySet[Note]:
    """Return the notes that would be missed if these chats were deleted."""
    return Note.objects.filter(source__chat__in=chats).current().newest_first()


def returning_without(chats: QuerySet[Chat]) -> list[Note]:
    """Return the replaced notes that would stand again if these chats were deleted."""
    going = from_chats(chats)
    related = Note.objects.filter(user__in=going.values("user"), lineage__in=going.values("lineage"))
    staying = related.visible().exclude(source__chat__in=chats).order_by("id")
    return list({note.lineage: note for note in staying}.values())


def part_from(chats: QuerySet[Chat]) -> None:
    """Make the notes of chats that are about to be deleted their user's own. Callers hold `writing`."""
    Note.objects.filter(pk__in=from_chats(chats).values("pk")).update(by_user=True, source=None, quote="")


def set_enabled(user: User, enabled: bool) -> None:
    """Turn notes on or off. While they are off, they are kept, but no model reads or writes any."""
    with _changing(user.pk):
        User.objects.filter(pk=user.pk).update(keeps_notes=enabled)
    user.keeps_notes = enabled


def set_instructions(user: User, text: str) -> None:
    text = checked_instructions(text)
    at_once.check(user, Place.INSTRUCTIONS, [text])
    with _changing(user.pk, removes_text=bool(user.instructions)):
        User.objects.filter(pk=user.pk).update(instructions=text)
    user.instructions = text


def check_still_as_seen(stored: str, seen: str | None) -> None:
    """Refuse a save of instructions that have changed since its form showed them."""
    if seen is not None and seen.split() != stored.split():
        sentence = _("Your instructions were changed elsewhere. Save again to replace these: %(text)s")
        raise Conflict(sentence % {"text": stored or "—"}, "instructions_changed")


def checked_instructions(text: str) -> str:
    text = clean(text).replace("\r\n", "\n").strip()
    if len(text) > limits.INSTRUCTION_CHARACTERS:
        sentence = _("Instructions may have %(limit)s characters at most, and these have %(count)s.")
        counts = {"limit": f"{limits.INSTRUCTION_CHARACTERS:,}", "count": f"{len(text):,}"}
        raise Refusal(sentence % counts, "instructions_too_long")
    return text


def checked(text: str) -> str:
    """Return a note's text as it is stored, or refuse it."""
    text = clean(text).replace("\r\n", "\n").strip()
    if not text:
        raise Refusal(_("The note is blank."), "blank_note")
    if len(text) > limits.NOTE_CHARACTERS:
        sentence = _("A note may have %(limit)s characters at most, and this has %(count)s. Shorten or split it.")
        raise Refusal(sentence % {"limit": limits.NOTE_CHARACTERS, "count": f"{len(text):,}"}, "note_too_long")
    return text


def wording_of(text: str) -> str:
    """Return what two notes have in common if they differ only in case, spacing or a full stop."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split()).rstrip(".")


def _remove(notes: QuerySet[Note]) -> None:
    _disown_sources(notes)
    notes.delete()


def _disown_sources(notes: QuerySet[Note]) -> None:
    """Keep a side call from making these notes again, since the words that they came from are still in their chats."""
    Message.objects.filter(pk__in=notes.values("source")).update(disowned=True)


@contextmanager
def _changing(user_id: int, removes_text: bool = False) -> Iterator[None]:
    with writing(user_id):
        yield
        topics.announce_change(user_id, "")  # any open chat may show a receipt
        if removes_text:
            transaction.on_commit(storage.scrub)

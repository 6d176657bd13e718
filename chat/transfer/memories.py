"""Notes, instructions, and the summaries and prompts that the user saved, as an export's memory.json and back.

The file is the user's, so nothing in it is trusted.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from django.utils import timezone
from django.utils.translation import gettext as _

from chat import limits
from chat.conversations import saved_prompts
from chat.errors import Refusal
from chat.notes import keeping
from chat.phrases import at_once
from chat.transfer.formats.pieces import moment
from chat.transfer.tree import WRONG_SHAPE, BadChat
from memory import parts, quotes, summary
from memory.models import Agent, Message, Note, Place, User, Window
from memory.models.notes import NOTE_KEY_PATTERN
from memory.scope import Scope, rules_of
from memory.storage import writing
from memory.values import Json, clean

FILE_NAME = "memory.json"
MARK = "rawi_memory"
VERSION = 1
MOST_ENTRIES = 100_000


def as_json(user: User) -> Json:
    notes = Note.objects.filter(user=user).visible().with_sources().select_related("project").order_by("id")
    windows = Window.objects.filter(user=user, summaries__saved_at_cut__isnull=False).exclude(chat__temporary=True)
    return {
        MARK: VERSION,
        "instructions": user.instructions,
        "keeps_notes": user.keeps_notes,
        "notes": [_note_as_json(note) for note in notes],
        "prompts": list(user.saved_prompts.order_by("id").values("name", "text")),
        "summaries": list(filter(None, map(_summary_as_json, windows.distinct().order_by("id")))),
    }


def _note_as_json(note: Note) -> Json:
    source = note.source and {"chat": note.source.chat.session_id, "message": note.source.key, "quote": note.quote}
    return {
        "id": note.key,
        "lineage": note.lineage,
        "project": note.project.slug,
        "text": note.text,
        "created_at": note.created_at.isoformat(),
        "by_user": note.by_user,
        "source": source,
        "via": note.via,
    }


def _summary_as_json(window: Window) -> Json | None:
    own = summary.last_saved(window)
    if own is None or not own.text:
        return None
    if window.chat is None:
        return {"agent": window.agent and window.agent.slug, "text": own.text}
    # The chat may get another id when it is imported, but its messages keep their keys.
    first_key = window.chat.messages.order_by("id").values_list("key", flat=True).first()
    return {"chat": window.chat.session_id, "message": first_key, "before": own.start, "text": own.text}


def _label(entry: object) -> object:
    """Name an entry for the list of failures."""
    return entry.get("text", FILE_NAME) if isinstance(entry, dict) else FILE_NAME


@dataclass
class Restorer:
    """Brings a memory.json back, once its chats are here. Nothing that the user has now is overwritten."""

    user: User
    agent: Agent  # the one that the import is for
    agents: dict[str, Agent]  # by slug: those that the user may use, and that keep chats
    to_own_agents: bool
    fail: Callable[[object, str], None]
    added: int = field(default=0, init=False)

    def restore(self, given: Json) -> None:
        """Raises BadChat if the file as a whole cannot be read."""
        if given[MARK] != VERSION:
            raise BadChat(_("It was exported by a newer Rawi. Upgrade this one to import it."))
        if len(given["notes"]) + len(given["summaries"]) + len(given.get("prompts", ())) > MOST_ENTRIES:
            raise BadChat(_("It has more than %(limit)s entries.") % {"limit": f"{MOST_ENTRIES:,}"})
        if given["keeps_notes"] is False and not self.user.notes.exists():
            keeping.set_enabled(self.user, False)
        with self._failing_alone(_("Instructions")):
            self._instructions(given["instructions"])
        self._notes(given["notes"])
        for entry in given["summaries"]:
            with self._failing_alone(_label(entry)):
                self._summary(entry)
        for entry in given.get("prompts", ()):
            with self._failing_alone(_label(entry)):
                self._prompt(entry)

    @contextmanager
    def _failing_alone(self, label: object) -> Iterator[None]:
        try:
            yield
        except (BadChat, Refusal) as error:
            self.fail(label, str(error))
        except WRONG_SHAPE:
            self.fail(label, _("It is not laid out as this app's exports are."))

    def _instructions(self, text: str) -> None:
        if text in ("", self.user.instructions):
            return
        if self.user.instructions:
            raise BadChat(_("You have other instructions here, which were kept."))
        keeping.set_instructions(self.user, text)

    def _prompt(self, entry: Json) -> None:
        if not self.user.saved_prompts.filter(text=clean(entry["text"]), name=clean(entry["name"])).exists():
            saved_prompts.save(self.user, entry["name"], entry["text"])

    def _notes(self, entries: list[Json]) -> None:
        lineages: dict[str, list[Note]] = defaultdict(list)
        stored_keys = set(self.user.notes.values_list("key", flat=True))
        for entry in entries:
            with self._failing_alone(_label(entry)):
                if entry["id"] in stored_keys:  # it may have been edited since, and so have no source any more
                    lineages[entry["lineage"]] = [Note(key=entry["id"])]
                    continue
                note = self._note(entry)
                at_once.check(self.user, Place.NOTE, [note.text], note.project_id)
                lineages[note.lineage].append(note)
        added, without_room = keeping.restore(self.user, lineages)
        self.added += added
        for note in without_room:
            self.fail(note.text, _("There is no room for more notes. Delete some, and import the file again."))

    def _note(self, entry: Json) -> Note:
        if not all(re.fullmatch(NOTE_KEY_PATTERN, entry[name]) for name in ("id", "lineage")):
            raise ValueError
        now = timezone.now()
        via = clean(entry.get("via", ""))[: limits.KEY_NAME_CHARACTERS]
        note = Note(
            user=self.user,
            key=entry["id"],
            lineage=entry["lineage"],
            text=keeping.checked(entry["text"]),
            created_at=min(moment(entry["created_at"]) or now, now),
            by_user=bool(entry["by_user"]) or not (entry["source"] or via),
            via=via,
        )
        if not entry["source"]:
            note.project_id = self._project_id(entry["project"])
            return note
        source = self._message(entry["source"]["message"])
        quote = quotes.find(clean(entry["source"]["quote"][: limits.QUOTE_CHARACTERS]), parts.text_of(source.parts))
        if source.role != "user" or quote is None:
            raise BadChat(_("Its quote is not in the message that it names."))
        note.project_id = source.chat.agent.project_id
        note.source = source
        note.quote = " ".join(quote.split())
        source.parts = []  # so that memory does not hold a long message for each note
        return note

    def _project_id(self, slug: str) -> int:
        own = [agent for agent in self.agents.values() if agent.project.slug == slug]
        return own[0].project_id if own and self.to_own_agents else self.agent.project_id

    def _message(self, key: str) -> Message:
        found = Message.objects.filter(user=self.user, key=clean(key), chat__temporary=False)
        for message in found.select_related("chat__agent").defer("chat__agent__system_prompt"):
            return message
        raise BadChat(_("The chat that it belongs to is not here."))

    def _summary(self, entry: Json) -> None:
        text = clean(entry["text"]).strip()
        if len(text) > summary.MAX_LENGTH:
            raise ValueError
        if "chat" in entry:
            chat = self._message(entry["message"]).chat
            owner: Json = {"chat": chat}
            before = max(0, min(int(entry["before"]), chat.messages.filter(shown=True).count()))
        else:
            owner = {"agent": self._agent_with_a_log(entry["agent"])}
            before = 0
        with writing(self.user.pk):
            window, _is_new = Window.objects.get_or_create(user=self.user, **owner)
            if not summary.restore_own(window, text, before):
                raise BadChat(_("There is another summary here, which was kept."))
        if window.chat and not Scope.of_chat(window.chat).rules.history_is_the_chat:
            raise BadChat(
                _("This summary is used only once its chat moves to an agent that remembers each chat apart.")
            )

    def _agent_with_a_log(self, slug: str) -> Agent:
        own = self.agents.get(slug)
        for agent in (own, self.agent) if self.to_own_agents else (self.agent, own):
            if agent and rules_of(agent).history_is_the_log:
                return agent
        raise BadChat(_("This summary needs an agent that treats all your chats as one conversation."))

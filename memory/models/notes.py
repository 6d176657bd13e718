"""What is remembered of a user. A trigger deletes a note with its source (memory.triggers), hence DO_NOTHING."""

import string

from django.db import models
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone
from django.utils.crypto import get_random_string

from memory.models.accounts import User
from memory.models.agents import Project
from memory.models.chats import Chat, Message

NOTE_KEY_PATTERN = r"n[a-z0-9]{7}"


def new_note_key() -> str:
    """Make an id that is short, since every request pays for it, and that no model takes for a number."""
    return "n" + get_random_string(7, string.ascii_lowercase + string.digits)


class NoteQuerySet(models.QuerySet["Note"]):
    def visible(self) -> "NoteQuerySet":
        return self.filter(Q(source=None) | Q(source__hidden=False))

    def current(self) -> "NoteQuerySet":
        """Leave out those that are hidden or replaced."""
        newer = Note.objects.visible().filter(user=OuterRef("user"), lineage=OuterRef("lineage"), pk__gt=OuterRef("pk"))
        return self.visible().exclude(Exists(newer))

    def with_sources(self) -> "NoteQuerySet":
        return self.select_related("source__chat").defer("source__parts", "source__metadata", "source__header")

    def newest_first(self) -> "NoteQuerySet":
        return self.order_by("-created_at", "-id")


class Note(models.Model):
    key = models.CharField(max_length=8, default=new_note_key)  # its id for models and programs
    # Shared with the notes that it replaced. The newest stands, so removing that one brings back the one before.
    lineage = models.CharField(max_length=8, default=new_note_key)
    user = models.ForeignKey(User, models.CASCADE, related_name="notes", db_index=False)
    project = models.ForeignKey(Project, models.PROTECT, related_name="notes")
    by_user = models.BooleanField(default=False)  # chosen by them, and not by a model
    source = models.ForeignKey(Message, models.DO_NOTHING, null=True, related_name="notes")
    created_at = models.DateTimeField(default=timezone.now)
    text = models.TextField()
    quote = models.TextField(blank=True)  # the words of the source that it rests on
    via = models.CharField(max_length=100, blank=True, db_default="", default="")  # the key's name, if added over MCP

    objects = NoteQuerySet.as_manager()

    class Meta:
        db_table = "ai_notes"
        default_permissions = ()  # staff read notes by the right to read transcripts
        constraints = [models.UniqueConstraint(fields=["user", "key"], name="one_note_a_key")]
        indexes = [models.Index(fields=["user", "lineage"], name="notes_by_lineage")]

    def __str__(self) -> str:
        return f"Note {self.pk}"


class Reading(models.Model):
    """A user's wish that an imported chat be read for notes, and what came of it."""

    chat = models.OneToOneField(Chat, models.DO_NOTHING, related_name="reading")
    claimed_until = models.FloatField(default=0)
    outcome = models.CharField(max_length=20, blank=True)  # empty while it waits, then "read" or why it failed

    class Meta:
        db_table = "ai_readings"
        default_permissions = ()
        indexes = [models.Index(fields=["claimed_until"], condition=Q(outcome=""), name="readings_waiting")]

    def __str__(self) -> str:
        return f"Reading {self.pk}"

"""Chats and what is derived from them. Triggers delete these rows (memory.triggers), hence DO_NOTHING."""

from typing import cast

from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memory import words
from memory.metadata import Screening
from memory.models.accounts import User
from memory.models.agents import Agent
from memory.models.fields import new_key
from memory.models.folders import Folder
from memory.parts import Kind, Part
from memory.values import clean

TITLE_LENGTH = 200


class Status(models.TextChoices):
    """How far a reply has come. chat.replies.rows has the moves between these."""

    STREAMING = "streaming"
    AWAITING_APPROVAL = "awaiting-approval"
    COMPLETE = "complete"
    STOPPED = "stopped"
    FAILED = "failed"
    INTERRUPTED = "interrupted"


UNFINISHED = (Status.STREAMING, Status.AWAITING_APPROVAL)


class ChatQuerySet(models.QuerySet["Chat"]):
    def kept_by(self, user: User) -> "ChatQuerySet":
        return self.filter(user=user, temporary=False)


class Chat(models.Model):
    session_id = models.CharField(max_length=64)  # its id in addresses and in the API
    user = models.ForeignKey(User, models.CASCADE, related_name="chats", db_index=False, verbose_name=_("user"))
    agent = models.ForeignKey(
        Agent, models.PROTECT, related_name="chats", db_column="endpoint_id", verbose_name=_("agent")
    )
    title = models.CharField(_("title"), max_length=TITLE_LENGTH, blank=True)
    title_words = models.TextField(blank=True, editable=False)
    metadata = models.JSONField(default=dict, blank=True)
    pinned = models.BooleanField(default=False)
    archived = models.BooleanField(default=False)
    locked = models.BooleanField(_("locked"), default=False)
    temporary = models.BooleanField(default=False)  # never listed, searched or exported, and soon deleted
    incognito = models.BooleanField(default=False, db_default=False)  # temporary because its user asked for that
    remembered = models.BooleanField(default=True)  # False keeps it out of the log, other chats' search, and notes
    folder = models.ForeignKey(Folder, models.DO_NOTHING, null=True, related_name="chats")
    # Its user's choices, where its agent allows them. Empty is the agent's own.
    model = models.CharField(max_length=265, blank=True, default="", db_default="")
    effort = models.CharField(max_length=10, blank=True, default="", db_default="")
    # Of a chat that an OpenAI client has: the name of the key that began it, and its memory.clients.ClientSettings.
    via = models.CharField(max_length=100, null=True)  # noqa: DJ001 (so that SQLite could add it without a copy)
    client = models.JSONField(null=True, editable=False)
    sent_branch_end = models.BigIntegerField(null=True)  # while another branch is in view: where the last-used one ends
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(_("updated at"), default=timezone.now)

    objects = ChatQuerySet.as_manager()

    class Meta:
        db_table = "ai_chats"
        verbose_name_plural = _("chats")
        verbose_name = _("chat")
        constraints = [models.UniqueConstraint(fields=["user", "session_id"], name="one_chat_an_id")]
        indexes = [
            models.Index(fields=["user", "-updated_at", "-id"], name="chats_newest"),
            models.Index(fields=["updated_at", "id"], name="chats_by_age"),
            models.Index(fields=["user"], condition=Q(pinned=True), name="chats_pinned"),
            models.Index(fields=["updated_at"], condition=Q(temporary=True), name="chats_temporary"),
            models.Index(fields=["user"], condition=Q(via__isnull=False), name="chats_of_clients"),
        ]
        permissions = [
            ("read_transcript", "Can read and search transcripts"),
            ("moderate_chat", "Can hide messages, lock chats and stop replies"),
        ]

    def __str__(self) -> str:
        return _("Chat %(number)s") % {"number": self.pk}  # not the title: it is message text, and this reaches logs

    def get_absolute_url(self) -> str:
        return f"/chat/{self.session_id}"

    @property
    def holds_lone_turns(self) -> bool:
        """Whether it only holds, briefly, the turns of an agent that keeps no chats."""
        return self.temporary and not self.incognito

    @property
    def stands_apart(self) -> bool:
        """Whether it sees no other chat, and no other sees it."""
        return self.incognito or not self.remembered

    @property
    def holds_a_clients_history(self) -> bool:
        """Whether it holds, for one request, what a client sent to an agent that keeps no chats."""
        return self.holds_lone_turns and self.client is not None

    def set_title(self, title: str) -> None:
        self.title = " ".join(clean(title).split())[:TITLE_LENGTH]
        stems_and_words = sorted(words.terms(self.title) | set(words.words(self.title)))
        # Each comes after a space, so that a search can ask for the start of a word.
        self.title_words = "".join(f" {word}" for word in stems_and_words)


class Message(models.Model):
    chat = models.ForeignKey(Chat, models.DO_NOTHING, related_name="messages", db_index=False)
    user = models.ForeignKey(User, models.DO_NOTHING, related_name="+", db_index=False)
    parent = models.ForeignKey("self", models.DO_NOTHING, null=True, db_constraint=False, db_index=False)
    key = models.CharField(max_length=20, default=new_key)  # Rawi's name for it, which survives an export
    client_id = models.CharField(max_length=64)  # the `UIMessage` id, which an edit shares with its original
    role = models.CharField(max_length=10)
    status = models.CharField(max_length=20, choices=Status.choices, default=Status.COMPLETE)
    depth = models.PositiveIntegerField()
    shown = models.BooleanField(default=True)  # on the branch that the chat shows
    left_at = models.FloatField(null=True)  # when it was last on that branch, so that its fork opens on it again
    hidden = models.BooleanField(default=False)  # by a moderator, or by screening
    forgotten = models.BooleanField(default=False)  # by the user, who had the agent start afresh
    log_position = models.BigIntegerField(null=True)  # when its turn joined the `user` log, in microseconds
    term_count = models.PositiveIntegerField(default=0)
    revision = models.PositiveIntegerField(default=0)  # the last published event that `parts` includes
    heartbeat = models.FloatField(default=0)  # when a running reply was last saved
    created_at = models.DateTimeField(default=timezone.now)
    header = models.TextField(blank=True)  # a question's <context> line
    # These five may be null so that SQLite could add them without copying the table.
    told_notes = models.JSONField(null=True)  # the notes that a question's header tells of: see memory.note_lines
    excerpts = models.JSONField(null=True)  # the passages that its header holds, as {"ids": [...], "tokens": 0}
    disowned = models.BooleanField(null=True)  # its user removed a note that came from it, so no side call may
    fingerprint = models.CharField(max_length=24, null=True)  # noqa: DJ001 (by which a client's question is found)
    screening = models.JSONField(null=True)  # a memory.metadata.Screening, or null if it was never screened
    metadata = models.JSONField(default=dict)
    parts = models.JSONField(default=list)

    class Meta:
        db_table = "ai_messages"
        constraints = [
            models.UniqueConstraint(fields=["chat"], condition=Q(status="streaming"), name="one_reply_a_chat")
        ]
        indexes = [
            models.Index(fields=["chat", "depth"], name="messages_by_depth"),
            models.Index(fields=["chat", "client_id"], name="messages_by_client_id"),
            models.Index(fields=["user", "key"], name="messages_by_key"),
            models.Index(fields=["user", "log_position"], condition=Q(log_position__isnull=False), name="messages_log"),
            models.Index(fields=["user"], condition=Q(status="streaming"), name="messages_streaming"),
            models.Index(
                fields=["fingerprint"], condition=Q(fingerprint__isnull=False), name="messages_by_fingerprint"
            ),
        ]

    def __str__(self) -> str:
        return f"Message {self.pk}"

    @property
    def screened(self) -> Screening:
        return cast(Screening, self.screening or {})


class Attachment(models.Model):
    """A file as it was uploaded. One that has text is also a Document, of the same key."""

    key = models.CharField(max_length=20, default=new_key, unique=True)
    message = models.ForeignKey(Message, models.DO_NOTHING, null=True, related_name="attachments")
    name = models.CharField(max_length=255)
    media_type = models.CharField(max_length=100)
    digest = models.CharField(max_length=64)
    # What the model gets of an image, made once.
    tokens = models.PositiveIntegerField()
    image_type = models.CharField(max_length=20, blank=True)
    image = models.BinaryField(default=b"")
    data = models.BinaryField()

    class Meta:
        db_table = "ai_files"

    def __str__(self) -> str:
        return f"File {self.pk}"

    def get_absolute_url(self) -> str:
        return f"/api/v1/files/{self.key}"

    def as_part(self) -> Part:
        return {
            "type": Kind.FILE.value,
            "mediaType": self.media_type,
            "filename": self.name,
            "url": self.get_absolute_url(),
        }

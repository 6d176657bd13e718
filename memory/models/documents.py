"""Documents, and the folders that hold some of them. Triggers delete what belongs to each (memory.triggers)."""

from django.db import models
from django.db.models import Q
from django.utils import timezone

from memory.models.accounts import User
from memory.models.agents import Agent
from memory.models.chats import Message
from memory.models.fields import new_key
from memory.models.folders import Folder

PASSAGE_BITS = 16  # a passage's id is its document's, shifted by this, plus its number
ADDRESS_CHARACTERS = 24


class Readiness(models.TextChoices):
    READING = "reading"
    READY = "ready"
    FAILED = "failed"


class Document(models.Model):
    """A file that has text, in one of three places. Its bytes are the Attachment of the same key."""

    key = models.CharField(max_length=20, default=new_key, unique=True)
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="documents")  # unless it is an agent's
    message = models.ForeignKey(Message, models.DO_NOTHING, null=True, related_name="documents")
    folder = models.ForeignKey(Folder, models.DO_NOTHING, null=True, related_name="documents")
    agent = models.ForeignKey(Agent, models.CASCADE, null=True, related_name="documents")
    name = models.CharField(max_length=255)
    media_type = models.CharField(max_length=100)
    # The start of its digest. Citations go by this, so that they still open after an edit or an import.
    address = models.CharField(max_length=ADDRESS_CHARACTERS, db_index=True)
    size = models.PositiveIntegerField()  # in bytes
    created_at = models.DateTimeField(default=timezone.now)

    status = models.CharField(max_length=10, choices=Readiness, default=Readiness.READING)
    fault = models.CharField(max_length=20, blank=True)  # a key of chat.documents.faults.SENTENCES
    progress = models.FloatField(default=0)
    claimed_until = models.FloatField(default=0)  # while some process is reading it
    is_indexed = models.BooleanField(default=True)

    pages = models.PositiveIntegerField(null=True)  # if its format has any
    passage_count = models.PositiveIntegerField(default=0)
    tokens = models.PositiveIntegerField(default=0)
    scan_tokens = models.PositiveIntegerField(default=0)
    encoding = models.CharField(max_length=30, blank=True)  # unless it is UTF-8
    gaps = models.JSONField(default=dict)  # what its text lacks: see chat.documents.readers.found

    class Meta:
        db_table = "ai_documents"
        default_permissions = ()  # an agent's are changed by the right to change agents
        indexes = [
            models.Index(fields=["claimed_until"], condition=Q(status="reading"), name="documents_to_read"),
            models.Index(fields=["is_indexed"], condition=Q(is_indexed=False), name="documents_to_index"),
        ]

    def __str__(self) -> str:
        return f"Document {self.pk}"

    def get_absolute_url(self) -> str:
        return f"/documents/{self.address}"

    @property
    def file_url(self) -> str:
        return f"/api/v1/files/{self.key}"

    @property
    def places(self) -> int:
        """How many there are of what a label names: pages, or else passages."""
        return self.pages or self.passage_count


class Passage(models.Model):
    """A stretch of a document, within one page. In order, they give its whole text."""

    id = models.BigIntegerField(primary_key=True)
    document = models.ForeignKey(Document, models.DO_NOTHING, related_name="passages")
    page = models.PositiveIntegerField(null=True)
    text = models.TextField()

    class Meta:
        db_table = "ai_passages"
        default_permissions = ()

    def __str__(self) -> str:
        return f"Passage {self.pk}"

    @property
    def place(self) -> int:
        return self.page or self.pk % (1 << PASSAGE_BITS)


class Scan(models.Model):
    """A page that has no text to read, as an image."""

    document = models.ForeignKey(Document, models.DO_NOTHING, related_name="scans")
    page = models.PositiveIntegerField()
    media_type = models.CharField(max_length=20)
    tokens = models.PositiveIntegerField()
    image = models.BinaryField()

    class Meta:
        db_table = "ai_scans"
        default_permissions = ()

    def __str__(self) -> str:
        return f"Scan {self.pk}"

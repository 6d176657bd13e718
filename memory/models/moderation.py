from django.db import models
from django.utils import timezone

from memory.models.accounts import User
from memory.models.agents import AgentVersion
from memory.models.chats import Message


class Report(models.Model):
    message = models.ForeignKey(Message, models.DO_NOTHING, related_name="reports")
    reason = models.TextField(max_length=2000)
    resolved = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        db_table = "ai_reports"

    def __str__(self) -> str:
        return f"Report {self.pk}"


class Rating(models.Model):
    """A user's thumb on a reply."""

    message = models.OneToOneField(Message, models.DO_NOTHING, related_name="rating")
    is_up = models.BooleanField()
    # What wrote it. An imported reply has no version.
    version = models.ForeignKey(AgentVersion, models.SET_NULL, null=True, related_name="+", db_index=False)
    model = models.CharField(max_length=265, blank=True)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        db_table = "ai_ratings"
        default_permissions = ()

    def __str__(self) -> str:
        return f"Rating {self.pk}"


class AuditEntry(models.Model):
    """What staff read and did. It names things by number, and never holds their text."""

    at = models.DateTimeField(default=timezone.now, db_index=True)
    actor = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    action = models.CharField(max_length=40)
    target = models.CharField(max_length=100, blank=True)
    subject = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+", verbose_name="concerning")
    detail = models.CharField(max_length=500, blank=True)

    class Meta:
        db_table = "ai_audit_log"
        verbose_name_plural = "audit log"
        default_permissions = ["view"]

    def __str__(self) -> str:
        return f"Audit entry {self.pk}"

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memory.models.accounts import User
from memory.models.agents import AgentVersion, Project
from memory.models.chats import Message
from memory.models.holds import HeldChat
from memory.models.screening import Rule


class Origin(models.TextChoices):
    USER = "user", _("Reported by its user")
    FLAG = "flag", _("Flagged")
    BLOCK = "block", _("Blocked")
    UNSCREENED = "unscreened", _("Could not be screened")
    LOCK = "lock", _("Deleted while locked")


class Place(models.TextChoices):
    """Where a phrase was found, if in no message."""

    UNSENT = "unsent", _("A message that was refused, since a budget was spent")
    INSTRUCTIONS = "instructions", _("Their instructions")
    NOTE = "note", _("One of their notes")
    FOLDER = "folder", _("A folder's instructions or documents")


class Report(models.Model):
    """An open one outlives its message, without its reason unless its chat is held: see memory.triggers."""

    message = models.ForeignKey(Message, models.DO_NOTHING, null=True, related_name="reports")
    user = models.ForeignKey(User, models.SET_NULL, null=True, related_name="reports", verbose_name=_("user"))
    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="+", verbose_name=_("project"))
    origin = models.CharField(_("kind"), max_length=10, choices=Origin, default=Origin.USER, db_default="user")
    rule = models.ForeignKey(Rule, models.SET_NULL, null=True, related_name="+", verbose_name=_("screening rule"))
    place = models.CharField(max_length=12, choices=Place, default="", db_default="")
    fingerprint = models.CharField(max_length=24, default="", db_default="")  # of a flag's text, to know it again
    held = models.ForeignKey(HeldChat, models.SET_NULL, null=True, related_name="reports")
    held_key = models.CharField(max_length=20, default="", db_default="")  # of its message there
    reason = models.TextField(max_length=2000)
    resolved = models.BooleanField(_("resolved"), default=False)
    created_at = models.DateTimeField(_("created at"), default=timezone.now)

    class Meta:
        db_table = "ai_reports"
        verbose_name_plural = _("reports")
        verbose_name = _("report")
        indexes = [models.Index(fields=["user"], condition=models.Q(resolved=False), name="reports_open")]

    def __str__(self) -> str:
        return _("Report %(number)s") % {"number": self.pk}

    @property
    def heading(self) -> str:
        kind = self.get_origin_display()
        return f"{kind}: {self.rule}" if self.rule else kind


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

    at = models.DateTimeField(_("at"), default=timezone.now, db_index=True)
    actor = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+", verbose_name=_("actor"))
    action = models.CharField(_("action"), max_length=40)
    target = models.CharField(_("target"), max_length=100, blank=True)
    subject = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+", verbose_name=_("concerning"))
    detail = models.CharField(_("detail"), max_length=500, blank=True)

    class Meta:
        db_table = "ai_audit_log"
        verbose_name = _("audit entry")
        verbose_name_plural = _("audit log")
        default_permissions = ["view"]

    def __str__(self) -> str:
        return f"Audit entry {self.pk}"

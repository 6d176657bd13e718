"""Who is told when something needs attention, and the mails and webhooks that wait to be sent."""

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memory.models.accounts import User
from memory.models.agents import Project
from memory.models.fields import new_key


class Occasion(models.TextChoices):
    FLAG = "flag", _("Screening has flagged or blocked something")
    REPORT = "report", _("A user has reported a reply")
    SCREENING_DOWN = "screening-down", _("Screening is failing")
    BUDGET = "budget", _("A group's or a project's budget is nearly spent")
    TRIAL = "trial", _("This is a trial alert")
    WELCOME = "welcome", _("Choose your password")


ALERTS = (Occasion.FLAG, Occasion.REPORT, Occasion.SCREENING_DOWN, Occasion.BUDGET)


def every_alert() -> list[str]:
    return [occasion.value for occasion in ALERTS]


class Recipient(models.Model):
    user = models.ForeignKey(
        User, models.CASCADE, null=True, blank=True, related_name="+", verbose_name=_("mail this member of staff")
    )
    webhook = models.CharField(_("or call this address"), max_length=500, blank=True)
    key = models.CharField(max_length=20, default=new_key, editable=False)  # from which its secret is worked out
    project = models.ForeignKey(
        Project,
        models.CASCADE,
        null=True,
        blank=True,
        related_name="+",
        verbose_name=_("project"),
        help_text=_("Empty means all projects, and groups' budgets too."),
    )
    occasions = models.JSONField(_("when"), default=every_alert)

    class Meta:
        db_table = "ai_recipients"
        verbose_name = _("alert")
        verbose_name_plural = _("alerts")
        default_permissions = ()  # for administrators alone

    def __str__(self) -> str:
        return _("Alert %(number)s") % {"number": self.pk}  # not its address, which may hold a secret


class Delivery(models.Model):
    """A mail or a webhook, until it has been sent. It holds a link, and never what anyone said."""

    key = models.CharField(max_length=20, default=new_key)
    occasion = models.CharField(max_length=20, choices=Occasion)
    recipient = models.ForeignKey(Recipient, models.CASCADE, null=True, related_name="deliveries")  # of an alert
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")  # of a welcome
    project = models.CharField(max_length=64, blank=True)  # its slug
    path = models.CharField(max_length=200, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    attempts = models.PositiveIntegerField(default=0)
    due_at = models.FloatField(default=0, db_index=True)  # it is claimed by moving this on
    fault = models.CharField(max_length=100, blank=True)

    class Meta:
        db_table = "ai_outbox"
        default_permissions = ()

    def __str__(self) -> str:
        return f"Delivery {self.pk}"

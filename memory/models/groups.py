"""What Rawi adds to Django's groups: limits, running totals, and invitations."""

from datetime import datetime, timedelta

from django.contrib.auth.models import Group
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memory.models.accounts import User
from memory.models.fields import between, dollars, new_key

LIMIT_NAMES = ("daily_token_limit", "monthly_cost_limit", "shared_monthly_cost_limit")


class GroupLimits(models.Model):
    group = models.OneToOneField(Group, models.CASCADE, primary_key=True, related_name="limits")
    daily_token_limit = models.PositiveBigIntegerField(
        _("tokens a day, for each member"),
        null=True,
        blank=True,
        validators=between(0, 10**15),
        help_text=_("A member's own limit wins. Of several groups, the most generous does."),
    )
    monthly_cost_limit = dollars(_("US dollars a month, for each member"))
    shared_monthly_cost_limit = dollars(
        _("US dollars a month, for all members together"), _("Once this is spent, no member can send a message.")
    )

    class Meta:
        db_table = "ai_group_limits"
        default_permissions = ()  # they go by the group's

    def __str__(self) -> str:
        return f"Limits of group {self.group_id}"


class GroupMonth(models.Model):
    """A running total of what people spent while they were members, so that leaving gives nothing back."""

    group = models.ForeignKey(Group, models.CASCADE, related_name="months", db_index=False)
    month = models.DateField()
    cost = models.FloatField(default=0)
    warned_at_limit = models.FloatField(null=True)  # staff are warned once for each limit

    class Meta:
        db_table = "ai_group_months"
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["group", "month"], name="one_total_a_group_and_month")]

    def __str__(self) -> str:
        return f"{self.month:%Y-%m}"


def in_two_weeks() -> datetime:
    return timezone.now() + timedelta(days=14)


class Invitation(models.Model):
    key = models.CharField(max_length=20, default=new_key, unique=True, editable=False)  # its link signs this
    group = models.ForeignKey(Group, models.CASCADE, related_name="invitations", verbose_name=_("group"))
    expires_at = models.DateTimeField(_("expires at"), default=in_two_weeks, help_text=_("In UTC."))
    max_uses = models.PositiveIntegerField(_("maximum uses"), default=30, validators=between(1, 100_000))
    uses = models.PositiveIntegerField(_("uses"), default=0, editable=False)
    made_by = models.ForeignKey(
        User, models.SET_NULL, null=True, editable=False, related_name="+", verbose_name=_("made by")
    )

    class Meta:
        db_table = "ai_invitations"
        verbose_name = _("invitation")
        verbose_name_plural = _("invitations")

    def __str__(self) -> str:
        return _("Invitation %(number)s") % {"number": self.pk}

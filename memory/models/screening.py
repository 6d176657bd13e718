"""Staff's rules for what may be said in a project, and the messages that wait to be judged by them."""

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memory.models.agents import Project
from memory.models.chats import Message


class Judge(models.TextChoices):
    PHRASES = "phrases", _("Phrases")
    CLASSIFIER = "classifier", _("A model, with your own policy")
    MODERATION = "moderation", _("OpenAI's moderation route")


class Action(models.TextChoices):
    FLAG = "flag", _("Flag: let it pass, and report it to staff")
    BLOCK = "block", _("Block: stop it, and report it to staff")


class Rule(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="rules", verbose_name=_("project"))
    name = models.CharField(_("name"), max_length=100, help_text=_("Staff see it in reports. Users never do."))
    enabled = models.BooleanField(_("enabled"), default=True)
    judge = models.CharField(_("judged by"), max_length=10, choices=Judge, default=Judge.PHRASES)
    phrases = models.TextField(
        _("phrases"),
        blank=True,
        max_length=200_000,
        help_text=_(
            "One to a line. Case, accents, punctuation and word endings are ignored, as in search. "
            "A star ends a word that may go on."
        ),
    )
    model = models.CharField(
        _("model"), max_length=265, blank=True, help_text=_("A provider and its model, with a slash between them.")
    )
    policy = models.TextField(
        _("policy"), blank=True, max_length=20_000, help_text=_("Say in plain words what the model should look for.")
    )
    categories = models.JSONField(_("categories"), default=list, blank=True)
    action = models.CharField(_("on a match"), max_length=5, choices=Action, default=Action.FLAG)
    on_messages = models.BooleanField(_("screen users' messages and attachments"), default=True)
    on_replies = models.BooleanField(
        _("screen replies"),
        default=True,
        help_text=_("If the rule blocks, each reply is shown only once it is whole and has passed."),
    )
    notice = models.TextField(
        _("tell the user"), blank=True, max_length=2000, help_text=_("Such as where to find help. It may be empty.")
    )
    failing_since = models.DateTimeField(null=True, editable=False)
    fault = models.CharField(max_length=30, blank=True, editable=False)  # a key of chat.wording.ENDINGS

    class Meta:
        db_table = "ai_rules"
        verbose_name = _("screening rule")
        verbose_name_plural = _("screening rules")

    def __str__(self) -> str:
        return self.name

    @property
    def blocks(self) -> bool:
        return self.action == Action.BLOCK


class Check(models.Model):
    """One rule's judging of one message, until that is done. A trigger deletes it with its message."""

    message = models.ForeignKey(Message, models.DO_NOTHING, related_name="checks")
    rule = models.ForeignKey(Rule, models.CASCADE, related_name="checks")
    earlier = models.JSONField(default=list)  # the ids of messages before it that were never screened
    # If set, it is of what a client has sent into this reply: its tools' results from this part on.
    results_from = models.PositiveIntegerField(null=True)
    is_awaited = models.BooleanField()  # whether its turn can go on only after it
    created_at = models.DateTimeField(default=timezone.now)
    attempts = models.PositiveIntegerField(default=0)  # that have failed
    due_at = models.FloatField(default=0)
    claimed_until = models.FloatField(default=0)

    class Meta:
        db_table = "ai_checks"
        default_permissions = ()

    def __str__(self) -> str:
        return f"Check {self.pk}"

"""The providers that staff have added, and what is known of particular models."""

from django.contrib.auth.models import Group
from django.core.validators import RegexValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from memory.models.fields import between, dollars


class ProviderKind(models.TextChoices):
    ANTHROPIC = "anthropic"
    OPENAI = "openai"
    COMPATIBLE = "compatible"


class StoredProvider(models.Model):
    name = models.CharField(
        _("name"),
        max_length=40,
        unique=True,
        validators=[RegexValidator(r"^[a-z0-9][a-z0-9_-]*\Z", _("Use small letters, digits, - and _ only."))],
    )
    kind = models.CharField(_("kind"), max_length=12, choices=ProviderKind)
    url = models.CharField(_("address"), max_length=500)
    sealed_key = models.TextField(blank=True, editable=False)  # see chat.providers.sealing
    model = models.CharField(_("default model"), max_length=200, blank=True)  # of its ready-made agents
    changed_at = models.DateTimeField(auto_now=True)

    class Meta:
        db_table = "ai_providers"
        verbose_name_plural = _("providers")
        verbose_name = _("provider")
        default_permissions = ()  # they are for administrators alone

    def __str__(self) -> str:
        return self.name


class KnownModel(models.Model):
    """A model that staff have offered or corrected, or of which Rawi has learnt something."""

    provider = models.CharField(_("provider"), max_length=64)
    model = models.CharField(_("model"), max_length=200)
    name = models.CharField(
        _("name"), max_length=100, blank=True, help_text=_("What users see. Empty shows the model's own.")
    )
    offered = models.BooleanField(
        _("offered"), default=False, help_text=_("Users may pick it, with agents that let them.")
    )
    groups = models.ManyToManyField(
        Group, blank=True, help_text=_("Keep it to these, and to staff. None means everyone."), verbose_name=_("groups")
    )
    # Stored, so that deleting its last group does not open it to everyone.
    is_for_groups = models.BooleanField(default=False, editable=False)

    # Staff's corrections.
    context_tokens = models.PositiveIntegerField(
        _("context tokens"), null=True, blank=True, validators=between(1, 1_000_000_000)
    )
    sees_images = models.BooleanField(_("sees images"), null=True, blank=True)
    takes_tools = models.BooleanField(_("takes tools"), null=True, blank=True)
    efforts = models.JSONField(null=True, blank=True)
    input_price = dollars(_("input price"))
    output_price = dollars(_("output price"))
    cache_read_price = dollars(_("cache read price"))
    cache_write_price = dollars(_("cache write price"))

    # Both by the names of chat.providers.facts.Facts.
    listed = models.JSONField(default=dict, editable=False)  # what the provider's own list said
    learnt = models.JSONField(default=dict, editable=False)  # what its calls have shown
    changed_at = models.DateTimeField(auto_now=True)

    class Meta:
        db_table = "ai_models"
        verbose_name_plural = _("models")
        verbose_name = _("model")
        constraints = [models.UniqueConstraint(fields=["provider", "model"], name="one_row_a_model")]

    def __str__(self) -> str:
        return self.model_id

    @property
    def model_id(self) -> str:
        return f"{self.provider}/{self.model}"

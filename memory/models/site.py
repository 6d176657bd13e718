"""The site's one row of how it presents itself, and what it asks of those who sign in."""

from django.core.validators import RegexValidator
from django.db import models
from django.utils.translation import gettext_lazy as _


class Site(models.Model):
    name = models.CharField(_("name"), max_length=60, blank=True, help_text=_("Empty is Rawi."))
    logo = models.BinaryField(default=b"")
    logo_type = models.CharField(max_length=20, blank=True, editable=False)
    accent = models.CharField(
        _("accent colour"),
        max_length=7,
        blank=True,
        validators=[RegexValidator(r"^#[0-9a-fA-F]{6}\Z", _("Give a colour such as #1a5fb4."))],
        help_text=_("Such as #1a5fb4. Rawi darkens or lightens it as far as is needed for it to be legible."),
    )
    notice = models.TextField(_("notice on the sign-in page"), blank=True, max_length=2000)
    terms = models.TextField(
        _("terms"),
        blank=True,
        max_length=100_000,
        help_text=_("In Markdown. Everyone must accept them before they go on. Empty asks for nothing."),
    )
    terms_version = models.PositiveIntegerField(default=1, editable=False)
    staff_need_second_factor = models.BooleanField(
        _("require a second factor of staff"),
        default=False,
        help_text=_("Staff who have none can do nothing but set one up."),
    )
    changed_at = models.DateTimeField(auto_now=True)

    class Meta:
        db_table = "ai_site"
        verbose_name = verbose_name_plural = _("name, looks and terms")
        default_permissions = ()  # for administrators alone

    def __str__(self) -> str:
        return str(self._meta.verbose_name).capitalize()

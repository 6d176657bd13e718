from django.db import models
from django.utils.translation import gettext_lazy as _

from memory.models.accounts import User
from memory.models.fields import new_key

PROMPT_NAME_LENGTH = 60
PROMPT_LENGTH = 20_000


class SavedPrompt(models.Model):
    """A text that the message box offers after a slash. One with no user is staff's, and is offered to everyone."""

    key = models.CharField(max_length=20, default=new_key, unique=True, editable=False)
    user = models.ForeignKey(User, models.CASCADE, null=True, editable=False, related_name="saved_prompts")
    name = models.CharField(
        _("name"), max_length=PROMPT_NAME_LENGTH, help_text=_("People find it by typing / and a part of this.")
    )
    text = models.TextField(_("text"), max_length=PROMPT_LENGTH)

    class Meta:
        db_table = "ai_saved_prompts"
        verbose_name_plural = _("saved prompts")
        verbose_name = _("saved prompt")

    def __str__(self) -> str:
        return f"Saved prompt {self.pk}"

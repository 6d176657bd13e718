from django.db import models

from memory.models.accounts import User
from memory.models.fields import new_key

PROMPT_NAME_LENGTH = 60
PROMPT_LENGTH = 20_000


class SavedPrompt(models.Model):
    """A text that the message box offers after a slash. One with no user is staff's, and is offered to everyone."""

    key = models.CharField(max_length=20, default=new_key, unique=True, editable=False)
    user = models.ForeignKey(User, models.CASCADE, null=True, editable=False, related_name="saved_prompts")
    name = models.CharField(max_length=PROMPT_NAME_LENGTH, help_text="People find it by typing / and a part of this.")
    text = models.TextField(max_length=PROMPT_LENGTH)

    class Meta:
        db_table = "ai_saved_prompts"

    def __str__(self) -> str:
        return f"Saved prompt {self.pk}"

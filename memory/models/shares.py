import secrets

from django.db import models
from django.utils import timezone

from memory.models.chats import TITLE_LENGTH, Chat, Message


def new_share_key() -> str:
    return secrets.token_hex(16)


class Share(models.Model):
    """A link to one path of a chat. It holds no copy of any message, so hiding or deleting one reaches it."""

    key = models.CharField(max_length=32, default=new_share_key, unique=True)
    chat = models.ForeignKey(Chat, models.DO_NOTHING, related_name="shares")
    end = models.ForeignKey(Message, models.DO_NOTHING, related_name="+")  # the path's last message
    title = models.CharField(max_length=TITLE_LENGTH, blank=True)  # as it was then. Empty goes by the first words.
    public = models.BooleanField(default=False)
    with_files = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        db_table = "ai_shares"
        default_permissions = ()

    def __str__(self) -> str:
        return f"Share {self.pk}"

    def get_absolute_url(self) -> str:
        return f"/share/{self.key}"

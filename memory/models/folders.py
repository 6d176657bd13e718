from django.db import models

from memory.models.accounts import User
from memory.models.fields import new_key

FOLDER_NAME_LENGTH = 100


class Folder(models.Model):
    """Chats that share instructions and documents."""

    key = models.CharField(max_length=20, default=new_key)
    user = models.ForeignKey(User, models.CASCADE, related_name="folders", db_index=False)
    name = models.CharField(max_length=FOLDER_NAME_LENGTH)
    instructions = models.TextField(blank=True)

    class Meta:
        db_table = "ai_folders"
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["user", "key"], name="one_folder_a_key")]

    def __str__(self) -> str:
        return f"Folder {self.pk}"

    def get_absolute_url(self) -> str:
        return f"/folders/{self.key}"

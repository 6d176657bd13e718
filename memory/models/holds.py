"""Copies of deleted chats that staff keep for a time. They are tables of their own, which no user's query reads."""

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memory.models.accounts import User
from memory.models.agents import Project


class HeldChat(models.Model):
    user = models.ForeignKey(User, models.SET_NULL, null=True, related_name="held_chats")
    username = models.CharField(_("user"), max_length=150)  # since the account may be erased first
    is_of_staff = models.BooleanField()
    project = models.ForeignKey(Project, models.CASCADE, related_name="+", verbose_name=_("project"))
    agent_name = models.CharField(_("agent"), max_length=100)
    title = models.CharField(_("title"), max_length=200, blank=True)
    was_locked = models.BooleanField()
    deleted_at = models.DateTimeField(_("deleted at"), default=timezone.now)
    until = models.DateTimeField(_("held until"), db_index=True)

    class Meta:
        db_table = "ai_held_chats"
        verbose_name = _("held chat")
        verbose_name_plural = _("held chats")
        default_permissions = ()  # they go by those of chats

    def __str__(self) -> str:
        return _("Held chat %(number)s") % {"number": self.pk}


class HeldMessage(models.Model):
    chat = models.ForeignKey(HeldChat, models.CASCADE, related_name="messages")
    key = models.CharField(max_length=20)
    role = models.CharField(max_length=10)
    shown = models.BooleanField()
    hidden = models.BooleanField()
    created_at = models.DateTimeField()
    text = models.TextField()

    class Meta:
        db_table = "ai_held_messages"
        default_permissions = ()

    def __str__(self) -> str:
        return f"Held message {self.pk}"


class HeldFile(models.Model):
    chat = models.ForeignKey(HeldChat, models.CASCADE, related_name="files")
    message_key = models.CharField(max_length=20)
    name = models.CharField(max_length=255)
    media_type = models.CharField(max_length=100)
    data = models.BinaryField()

    class Meta:
        db_table = "ai_held_files"
        default_permissions = ()

    def __str__(self) -> str:
        return f"Held file {self.pk}"

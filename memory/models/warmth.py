"""What the autopilot is keeping in providers' caches. These rows hold no text, and go when their entries lapse."""

from django.db import models

from memory.models.agents import Agent
from memory.models.ledger import ModelCall


class Warm(models.Model):
    """Times are in seconds since 1970."""

    lifetime = models.CharField(max_length=5)  # a Lifetime: the one that it was written with
    used_at = models.FloatField()  # when the last request began that was no keep-alive
    expires_at = models.FloatField(db_index=True)
    keep_alives = models.PositiveSmallIntegerField(default=0)  # since then
    is_claimed = models.BooleanField(default=False)  # some process has decided on the next keep-alive

    class Meta:
        abstract = True
        default_permissions = ()


class WarmChat(Warm):
    """A conversation's last request."""

    call = models.OneToOneField(ModelCall, models.DO_NOTHING, primary_key=True, related_name="+")
    # When a page last said that the chat was open, and that its user was typing.
    open_at = models.FloatField(default=0)
    typing_at = models.FloatField(default=0)

    class Meta(Warm.Meta):
        db_table = "ai_warm_chats"

    def __str__(self) -> str:
        return f"Warm chat {self.pk}"


class WarmPrefix(Warm):
    """An agent's prefix, as one model has it."""

    fingerprint = models.CharField(max_length=24)
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="+", db_index=False)
    # The user's choices that it was sent with. Empty is the agent's own.
    model = models.CharField(max_length=265, blank=True)
    effort = models.CharField(max_length=10, blank=True)
    tokens = models.PositiveIntegerField()

    class Meta(Warm.Meta):
        db_table = "ai_warm_prefixes"
        constraints = [models.UniqueConstraint(fields=["agent", "fingerprint"], name="one_row_a_prefix")]

    def __str__(self) -> str:
        return f"Warm prefix {self.pk}"

"""Where a history is cut, and the summaries of what was cut. memory.summary makes every change to these rows."""

from django.db import models
from django.db.models import Q

from memory.models.accounts import User
from memory.models.agents import Agent
from memory.models.chats import Chat, Message


class Window(models.Model):
    """The stored cut of one chat, or of one user's log as one agent sees it."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    chat = models.OneToOneField(Chat, models.DO_NOTHING, null=True, related_name="+")
    agent = models.ForeignKey(Agent, models.CASCADE, null=True, related_name="+")
    start = models.BigIntegerField(default=0)  # the first position that is sent
    cut_by = models.CharField(max_length=10, blank=True)  # the limit that last moved it
    moves = models.PositiveIntegerField(default=0)  # how often the cut or the summary has changed
    notes = models.JSONField(null=True, default=list)  # the keys in its snapshot, or null if a new one is due
    summarised_to = models.BigIntegerField(default=0)  # what lies before this has been in some summary
    may_lack_summary = models.BooleanField(default=False)  # set by a trigger, whenever one is deleted
    failures = models.PositiveIntegerField(default=0)  # of its summaries, in a row
    failed_at = models.FloatField(default=0)

    class Meta:
        db_table = "ai_windows"
        constraints = [models.UniqueConstraint(fields=["user", "agent"], name="one_window_an_agent")]
        indexes = [models.Index(fields=["user"], condition=Q(may_lack_summary=True), name="windows_to_check")]

    def __str__(self) -> str:
        return f"Window {self.pk}"


class Summary(models.Model):
    """Each is made from the one before it in its series. Older ones are kept, to go back to."""

    window = models.ForeignKey(Window, models.DO_NOTHING, related_name="summaries")
    series = models.PositiveIntegerField(default=0)  # a summary that the user saves begins a new one
    start = models.BigIntegerField(default=0)  # the cut that it is for: it covers what lies before
    saved_at_cut = models.BigIntegerField(null=True)  # if it is the user's own: the window's start at the time
    claimed_until = models.FloatField(default=0)  # 0 once it is written
    # Keys, between spaces. It is asked to leave out the notes that it only has in view, but not what a search found.
    notes_in_view = models.TextField(blank=True)
    notes_found = models.TextField(blank=True)
    documents_read = models.TextField(blank=True, db_default="")
    text = models.TextField(blank=True)

    class Meta:
        db_table = "ai_summaries"
        default_permissions = ()
        indexes = [
            models.Index(fields=["claimed_until"], condition=models.Q(claimed_until__gt=0), name="ai_summaries_claimed")
        ]

    def __str__(self) -> str:
        return f"Summary {self.pk}"

    @property
    def is_written(self) -> bool:
        return not self.claimed_until

    @property
    def is_own(self) -> bool:
        return self.saved_at_cut is not None


class SummarySource(models.Model):
    """A message that a summary has read, as a turn or as a search result."""

    summary = models.ForeignKey(Summary, models.DO_NOTHING, related_name="sources")
    message = models.ForeignKey(Message, models.DO_NOTHING, related_name="+")

    class Meta:
        db_table = "ai_summary_sources"
        default_permissions = ()

    def __str__(self) -> str:
        return f"Source {self.pk}"

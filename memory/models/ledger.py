"""What was spent. These rows hold no text, and outlive chats and users."""

from collections.abc import Iterable
from datetime import date
from enum import StrEnum

from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memory.cache import Lifetime, PreviousRequest
from memory.models.accounts import User
from memory.models.agents import Agent, AgentVersion, Project
from memory.models.chats import Chat


class Purpose(StrEnum):
    REPLY = "reply"
    SUMMARY = "summary"
    NOTES = "notes"  # reading an imported chat for them
    EMBEDDING = "embedding"
    CHECK = "check"  # by the check_cache command
    KEEP_ALIVE = "keep-alive"
    PREFILL = "prefill"  # having a server with no price read a request while its user types
    TITLE = "title"
    SEARCH = "search"  # of the web, at a service. A model's own searches are in the row of the call that made them.
    DICTATION = "dictation"
    SCREENING = "screening"


# Rawi makes these on its own account, so they count toward no user's daily tokens.
WARMING = (Purpose.KEEP_ALIVE, Purpose.PREFILL)


class Outcome(StrEnum):
    UNFINISHED = "unfinished"  # still running, or its process was killed
    COMPLETE = "complete"
    STOPPED = "stopped"
    FAILED = "failed"


class Reliance(StrEnum):
    """The ways in which the autopilot outlasts the short lifetime."""

    KEEP_ALIVE = "keep-alive"
    LONG = "long"


def utc_today() -> date:
    """The ledger's day, whatever time zone a page is being drawn in."""
    return timezone.now().date()


def written_ids(ids: Iterable[int]) -> str | None:
    """Write a call's `group_ids`."""
    listed = ",".join(map(str, sorted(set(ids))))
    return f",{listed}," if listed else None


def read_ids(written: str | None) -> list[int]:
    return [int(each) for each in (written or "").split(",") if each]


class ModelCallQuerySet(models.QuerySet["ModelCall"]):
    def paid_by(self, user: User) -> "ModelCallQuerySet":
        """Return the user's own, and those of their end users."""
        return self.filter(Q(user=user) | Q(owner=user))

    def of_group(self, group_id: int) -> "ModelCallQuerySet":
        return self.filter(group_ids__contains=written_ids([group_id]))

    def to_provider(self, provider: str) -> "ModelCallQuerySet":
        as_its_own = Q(chosen_model=None, version__provider=provider)
        return self.filter(as_its_own | Q(chosen_model__startswith=f"{provider}/"))

    def to_model(self, provider: str, model: str) -> "ModelCallQuerySet":
        as_its_own = Q(chosen_model=None, version__provider=provider, version__model=model)
        return self.filter(as_its_own | Q(chosen_model=f"{provider}/{model}"))


class ModelCall(models.Model):
    user = models.ForeignKey(
        User, models.SET_NULL, null=True, related_name="calls", db_index=False, verbose_name=_("user")
    )
    # Of an end user. It is kept here, so that erasing them gives their owner no budget back.
    owner = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+", db_index=False)
    group_ids = models.TextField(null=True)  # noqa: DJ001 (those that either was in, as ",3,7,")
    chat = models.ForeignKey(Chat, models.DO_NOTHING, null=True, related_name="calls")
    # An embedding has no agent, and has a project only if its text does.
    agent = models.ForeignKey(
        Agent, models.PROTECT, null=True, related_name="calls", db_index=False, verbose_name=_("agent")
    )
    version = models.ForeignKey(AgentVersion, models.PROTECT, null=True, related_name="calls", db_index=False)
    project = models.ForeignKey(Project, models.PROTECT, null=True, related_name="calls", db_index=False)
    # As provider/model, if it is not the version's. It may be null so that SQLite could add it without a copy.
    chosen_model = models.CharField(max_length=265, null=True)  # noqa: DJ001
    trace_id = models.CharField(max_length=32)
    purpose = models.CharField(_("purpose"), max_length=10)  # a Purpose
    outcome = models.CharField(_("outcome"), max_length=12, default=Outcome.UNFINISHED.value)
    started_at = models.DateTimeField(_("started at"), default=timezone.now)
    day = models.DateField(_("day"), default=utc_today)
    first_token_ms = models.PositiveIntegerField(null=True)

    reported = models.BooleanField(default=False)  # False: the provider gave no counts, and these are estimates
    input_tokens = models.PositiveIntegerField(_("input tokens"), default=0)
    cache_read_tokens = models.PositiveIntegerField(_("cache read tokens"), null=True)
    cache_write_tokens = models.PositiveIntegerField(null=True)
    output_tokens = models.PositiveIntegerField(_("output tokens"), default=0)
    cost = models.FloatField(null=True)  # while it runs, that of its input by estimate
    held_cost = models.FloatField(null=True)  # what budgets set aside for its output, while it runs
    uncached_cost = models.FloatField(null=True)
    searches = models.PositiveSmallIntegerField(null=True)  # of the web, whose fees are in its cost

    verdict = models.CharField(_("verdict"), max_length=20, blank=True)
    miss_cost = models.FloatField(null=True)  # what reading the previous request back would have saved
    gap_seconds = models.FloatField(null=True)  # since the conversation's previous request
    reusable_tokens = models.PositiveIntegerField(default=0)  # how much of that request this one repeats
    static_tokens = models.PositiveIntegerField(default=0)  # of the prefix: tools and system prompt

    # The ends of the fingerprint chain, which are enough to compare the next request with this one.
    static_fingerprint = models.CharField(max_length=24)  # of the prefix
    tip_fingerprint = models.CharField(max_length=24, blank=True)
    window_moves = models.PositiveIntegerField(default=0)
    estimated_tokens = models.PositiveIntegerField(default=0)
    token_ratio = models.FloatField(default=1)
    question_id = models.BigIntegerField(null=True)  # of a reply. It is no link, since that message may be deleted.
    is_apart = models.BooleanField(null=True)  # whether its chat stood apart from the log, even once that is deleted
    summary_series = models.PositiveIntegerField(null=True)

    # All of these may be null so that SQLite could add them without a copy.
    lifetime = models.CharField(max_length=5, null=True)  # noqa: DJ001 (a Lifetime: that of its newest marker)
    warm_for = models.FloatField(null=True)  # seconds from its start, with what keep-alives added
    warming_cost = models.FloatField(null=True)  # of those keep-alives, which are rows of their own
    rescued = models.FloatField(null=True)  # what it would have cost more with no keep-alives
    relied_on = models.CharField(max_length=10, null=True)  # noqa: DJ001 (a Reliance, which its verdict tests)
    shard = models.PositiveSmallIntegerField(null=True)  # of the agent's cache key
    # What the autopilot learns from, and so only for its replies.
    earlier_turns = models.PositiveIntegerField(null=True)
    resumed_after = models.FloatField(null=True)  # seconds from its start to that of the conversation's next request

    objects = ModelCallQuerySet.as_manager()

    class Meta:
        db_table = "ai_model_calls"
        verbose_name_plural = _("model calls")
        verbose_name = _("model call")
        indexes = [
            models.Index(fields=["user", "day"], name="calls_by_user"),
            models.Index(fields=["user", "agent", "id"], name="calls_by_log"),
            models.Index(fields=["day"], name="calls_by_day"),
            models.Index(fields=["owner", "day"], condition=Q(owner__isnull=False), name="calls_by_owner"),
            models.Index(fields=["project"], condition=Q(outcome="unfinished"), name="calls_unfinished"),
            models.Index(
                fields=["agent", "started_at"], condition=Q(earlier_turns__isnull=False), name="calls_to_learn_from"
            ),
        ]

    def __str__(self) -> str:
        return f"Call {self.trace_id}"

    @property
    def was_taken(self) -> bool:
        """Whether the provider took this call, once it has ended. One that was refused used no input."""
        return self.input_tokens > 0

    @property
    def request_tokens(self) -> int:
        """The size of what was sent. A model that searches reads it again with each result, and counts all of that."""
        return round(self.estimated_tokens * self.token_ratio) if self.searches else self.input_tokens

    def as_previous_request(self) -> PreviousRequest:
        return PreviousRequest(
            prefix_fingerprint=self.static_fingerprint,
            tip=self.tip_fingerprint,
            window_moves=self.window_moves,
            input_tokens=self.request_tokens,
            estimated_tokens=self.estimated_tokens,
            token_ratio=self.token_ratio,
            began=self.started_at.timestamp(),
            reported=self.reported and not self.searches,
            call_id=self.pk,
            question_id=self.question_id,
            summary_series=self.summary_series,
            earlier_turns=self.earlier_turns or 0,
            shard=self.shard or 0,
            lifetime=Lifetime(self.lifetime) if self.lifetime else None,
            warm_for=self.warm_for,
            warming_cost=self.warming_cost,
        )


class ProjectMonth(models.Model):
    """A running total, so that checking a project's limit does not sum a month of calls."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="months")
    month = models.DateField()
    cost = models.FloatField(default=0)
    warned_at_limit = models.FloatField(null=True)  # staff are warned once for each limit

    class Meta:
        db_table = "ai_project_months"
        constraints = [models.UniqueConstraint(fields=["project", "month"], name="one_total_a_month")]

    def __str__(self) -> str:
        return f"{self.month:%Y-%m}"

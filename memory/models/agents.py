from django.contrib.auth.models import Group
from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from memory.clients import Asking, ClientSettings
from memory.models.accounts import User
from memory.models.fields import between, dollars
from memory.prompt import EFFORTS

DEFAULT_PROJECT = "default"
DEFAULT_AGENT = "rawi"  # with which the pages start new chats


class Mode(models.TextChoices):
    """What an agent remembers. memory.scope has the rules of each."""

    NONE = "none", _("Nothing: it sees one message at a time, and no chat is kept")
    SESSION = "session", _("This chat")
    LINKED = "linked", _("This chat, the user's notes, and search of their other chats")
    USER = "user", _("All of the user's chats with this project's agents of this kind, and their notes")


class ProjectQuerySet(models.QuerySet["Project"]):
    def open_to(self, user: User) -> "ProjectQuerySet":
        if user.is_staff or user.owner_id:  # an end user's owner is staff, and chooses the agent
            return self
        admitted = Project.groups.through.objects.filter(group__user=user).values("project_id")
        return self.filter(Q(slug=DEFAULT_PROJECT) | Q(pk__in=admitted))


class Project(models.Model):
    slug = models.SlugField(_("slug"), max_length=64, unique=True)
    name = models.CharField(_("name"), max_length=100)
    groups = models.ManyToManyField(
        Group,
        blank=True,
        help_text=_("Who may use its agents, besides staff. The default project admits everyone."),
        verbose_name=_("groups"),
    )
    monthly_cost_limit = dollars(
        _("monthly cost limit"), help_text=_("In US dollars, for all users together. Empty means no limit.")
    )
    retention_days = models.PositiveIntegerField(
        _("retention days"),
        null=True,
        blank=True,
        validators=between(1, 36_500),
        help_text=_("Delete chats this many days after their last message. Empty keeps them."),
    )
    is_screened = models.BooleanField(default=False, db_default=False, editable=False)  # if it has an enabled rule
    stops_unscreened = models.BooleanField(
        _("stop messages while screening is down"),
        default=False,
        db_default=False,
        help_text=_("Otherwise they pass, and are screened once it is back."),
    )
    hold_days = models.PositiveIntegerField(
        _("days to hold a deleted chat"),
        null=True,
        blank=True,
        validators=between(1, 3650),
        help_text=_(
            "If it has an open report or a lock, staff alone keep a copy for this long, and its user is told so. "
            "Empty lets it be erased."
        ),
    )

    objects = ProjectQuerySet.as_manager()

    class Meta:
        db_table = "ai_projects"
        verbose_name_plural = _("projects")
        verbose_name = _("project")

    def __str__(self) -> str:
        return self.name

    def admits(self, user: User) -> bool:
        return self.slug == DEFAULT_PROJECT or Project.objects.open_to(user).filter(pk=self.pk).exists()


class Agent(models.Model):
    slug = models.SlugField(_("slug"), max_length=64, unique=True, help_text=_("Its name in addresses and in the API."))
    name = models.CharField(_("name"), max_length=100)
    description = models.CharField(
        _("description"), max_length=200, blank=True, help_text=_("Shown in the picker, and in a new chat.")
    )
    suggestions = models.TextField(
        _("suggestions"),
        blank=True,
        default="",
        db_default="",
        help_text=_("Ways to begin, which a new chat offers. One to a line."),
    )
    project = models.ForeignKey(Project, models.PROTECT, related_name="agents", verbose_name=_("project"))
    enabled = models.BooleanField(
        _("enabled"), default=True, help_text=_("A disabled agent keeps its chats, but takes no messages.")
    )

    provider = models.CharField(_("provider"), max_length=64)
    model = models.CharField(
        _("model"), max_length=200, blank=True, help_text=_("Empty uses the provider's default model.")
    )
    model_choice = models.BooleanField(
        _("model choice"),
        default=False,
        db_default=False,
        help_text=_("Let users pick another of the models on offer."),
    )
    system_prompt = models.TextField(
        _("system prompt"),
        blank=True,
        max_length=500_000,
        help_text=_("Leave out dates and names. Rawi adds the time, locale and tier to each message."),
    )
    tools = models.JSONField(default=list, blank=True)
    confirm_tools = models.JSONField(default=list, blank=True)
    sees_images = models.BooleanField(
        _("sees images"), null=True, blank=True, help_text=_("Unknown goes by what is known of the model.")
    )
    reasoning_effort = models.CharField(
        _("reasoning effort"),
        max_length=10,
        blank=True,
        choices=[(level, level) for level in EFFORTS],
        help_text=_("Empty leaves it to the model."),
    )

    memory_mode = models.CharField(_("remembers"), max_length=10, choices=Mode.choices, default=Mode.NONE)
    memory_window = models.PositiveIntegerField(
        _("memory window"),
        default=20,
        validators=between(0, 100_000),
        help_text=_("The most earlier messages that are sent."),
    )
    memory_max_tokens = models.PositiveIntegerField(
        _("memory max tokens"),
        default=32_000,
        validators=between(0, 100_000_000),
        help_text=_("The most tokens of earlier messages that are sent. The tighter limit wins."),
    )
    memory_summary = models.BooleanField(
        _("memory summary"), default=True, help_text=_("Carry a summary of what left the window.")
    )
    document_tokens = models.PositiveIntegerField(
        _("document tokens"),
        default=50_000,
        db_default=50_000,
        validators=between(0, 2_000_000),
        help_text=_("Documents are sent whole up to this total, or half the model's context. Others are searched."),
    )
    user_instructions = models.BooleanField(
        _("user instructions"),
        default=True,
        db_default=True,
        help_text=_("Send it the standing instructions that a user has in Settings."),
    )
    cache_ttl = models.CharField(
        _("cache lifetime"),
        max_length=5,
        choices=[
            ("auto", _("Auto: Rawi chooses for each request, and keeps the cache warm where that pays")),
            ("short", _("Short: Anthropic 5 minutes, OpenAI 30")),
            ("long", _("Long: Anthropic 1 hour, OpenAI 12")),
        ],
        default="short",
        help_text=_("Long costs more to write. Auto learns from how long this agent's users pause."),
    )

    max_steps = models.PositiveIntegerField(
        _("max steps"), default=12, validators=between(1, 200), help_text=_("The most model calls in one reply.")
    )
    max_output_tokens = models.PositiveIntegerField(
        _("max output tokens"),
        null=True,
        blank=True,
        validators=between(1, 10_000_000),
        help_text=_("The most that one model call may write."),
    )
    max_reply_tokens = models.PositiveIntegerField(
        _("max reply tokens"),
        null=True,
        blank=True,
        validators=between(1, 1_000_000_000),
        help_text=_("A reply makes no further call once it has read and written this many."),
    )
    max_reply_cost = dollars(
        _("max reply cost"), help_text=_("A reply makes no further call once it has cost this many US dollars.")
    )
    context_tokens = models.PositiveIntegerField(
        _("context tokens"),
        null=True,
        blank=True,
        validators=between(1, 1_000_000_000),
        help_text=_("How much the model can read, if Rawi does not know it. Longer attachments are refused."),
    )
    input_price = dollars(_("input price"))
    output_price = dollars(_("output price"))
    cache_read_price = dollars(_("cache read price"))
    cache_write_price = dollars(_("cache write price"))

    version = models.ForeignKey("AgentVersion", models.SET_NULL, null=True, editable=False, related_name="+")
    # For a ready-made agent, the values that Rawi last gave it. Fields that still hold them follow the settings.
    shipped = models.JSONField(default=dict, editable=False)

    # Set on the unsaved copies that chat.agents.choosing makes.
    unchosen: "Agent | None" = None  # if its prefix goes by a user's or a client's choice
    unfitted_max_tokens = 0  # if `memory_max_tokens` has been lowered to fit its model
    client: ClientSettings | None = None  # in a chat that an OpenAI client has
    asking: Asking | None = None  # while that client waits for this reply

    class Meta:
        db_table = "ai_endpoints"
        verbose_name_plural = _("agents")
        verbose_name = _("agent")

    def __str__(self) -> str:
        return self.name

    @property
    def suggestion_list(self) -> list[str]:
        return [line.strip() for line in self.suggestions.splitlines() if line.strip()]

    @property
    def model_id(self) -> str:
        return f"{self.provider}/{self.model}"

    @property
    def chosen_model(self) -> str | None:
        """The model's id, if it is a user's choice."""
        return self.model_id if self.unchosen and self.unchosen.model_id != self.model_id else None

    @property
    def has_long_cache(self) -> bool:
        return self.cache_ttl == "long"

    @property
    def is_on_autopilot(self) -> bool:
        return self.cache_ttl == "auto"


class AgentVersion(models.Model):
    """One state of an agent's cached prefix."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="versions")
    number = models.PositiveIntegerField()
    provider = models.CharField(max_length=64)
    model = models.CharField(max_length=200)
    system_prompt = models.TextField()
    tools = models.TextField()  # canonical JSON, as text because jsonb reorders keys
    reasoning_effort = models.CharField(max_length=10)
    documents = models.TextField(default="", db_default="")  # a line for each, with its name
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        db_table = "ai_endpoint_versions"
        constraints = [models.UniqueConstraint(fields=["agent", "number"], name="one_version_a_number")]

    def __str__(self) -> str:
        return f"Version {self.number}"

"""The site's one row of the features that staff turn on. chat.providers.features says which are in force."""

from django.db import models
from django.utils.translation import gettext_lazy as _

from memory.models.fields import dollars


class SearchService(models.TextChoices):
    PROVIDER = "provider", _("The model's own, at Anthropic or OpenAI")
    SEARXNG = "searxng", "SearXNG"
    BRAVE = "brave", "Brave"
    TAVILY = "tavily", "Tavily"


class Features(models.Model):
    search_service = models.CharField(_("search with"), max_length=10, choices=SearchService, blank=True)
    search_url = models.CharField(
        _("address"),
        max_length=500,
        blank=True,
        help_text=_("SearXNG needs one. Empty uses Brave's or Tavily's usual one."),
    )
    sealed_search_key = models.TextField(blank=True, editable=False)  # see chat.providers.sealing
    search_price = dollars(
        _("price of 1,000 searches"), _("In US dollars. Empty is $10 at Anthropic and OpenAI, and nothing elsewhere.")
    )
    titles = models.BooleanField(_("let a model title new chats"), default=True)
    dictation_model = models.CharField(
        _("dictation model"),
        max_length=265,
        blank=True,
        help_text=_("A provider and its model, as in openai/whisper-1. Empty is off."),
    )
    dictation_price = dollars(_("price of a minute"), _("In US dollars. With none, cost limits cannot see dictation."))
    changed_at = models.DateTimeField(auto_now=True)

    class Meta:
        db_table = "ai_features"
        verbose_name = verbose_name_plural = _("web search, titles and dictation")
        default_permissions = ()  # for administrators alone, since it says where people's words are sent

    def __str__(self) -> str:
        return str(_("Web search, titles and dictation"))

"""The one page of web search, titles and dictation."""

import asyncio
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.decorators import method_decorator
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.debug import sensitive_post_parameters

from chat.admin.base import ForAdministrators
from chat.agents import providing
from chat.providers import features
from chat.tools import ToolError
from memory.models import Features, SearchService

_SEARCH_FIELDS = ["search_service", "search_url", "search_key"]


class FeaturesForm(forms.ModelForm):
    search_key = forms.CharField(
        label=gettext_lazy("API key"),
        required=False,
        widget=forms.PasswordInput({"autocomplete": "new-password", "class": "vTextField"}),
        help_text=gettext_lazy(
            "Of Brave or Tavily. It is stored encrypted, and never shown. Empty keeps the stored one."
        ),
    )

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        if not self.errors:
            proposed = Features.objects.get(pk=self.instance.pk)
            for name in given.keys() - {"search_key"}:
                setattr(proposed, name, given[name])
            providing.prepare_features(proposed, given.get("search_key", ""))
            self.instance.sealed_search_key = proposed.sealed_search_key
            if "search_url" in given:
                given["search_url"] = proposed.search_url
        return super().clean() or given


@admin.register(Features)
class FeaturesAdmin(ForAdministrators):
    form = FeaturesForm

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        fixed = features.search_of_the_environment()
        about_search = _("Once this is on, the agent Rawi can search and read pages. Tick those tools for any other.")
        if fixed:
            about_search = _("The environment has set up %(label)s.") % {"label": SearchService(fixed.service).label}
        titles = (
            {"fields": ["titles"]} if settings.RAWI_TITLES else {"fields": [], "description": _("RAWI_TITLES is off.")}
        )
        return [
            (
                _("Web search"),
                {"description": about_search, "fields": [*([] if fixed else _SEARCH_FIELDS), "search_price"]},
            ),
            (_("Titles"), titles),
            (_("Dictation"), {"fields": ["dictation_model", "dictation_price"]}),
        ]

    def formfield_for_choice_field(self, db_field: Any, request: HttpRequest, **options: Any) -> Any:
        return super().formfield_for_choice_field(db_field, request, choices=[("", _("Off")), *SearchService.choices])

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        return redirect("admin:memory_features_change", Features.objects.get_or_create(pk=1)[0].pk)

    @method_decorator(sensitive_post_parameters("search_key"))
    def change_view(self, request: HttpRequest, *args: Any, **options: Any) -> HttpResponse:
        response = super().change_view(request, *args, **options)
        # Only now that the change is committed, since a transaction must not wait for another server.
        if getattr(request, "has_changed_search", False) and (service := features.search_service()):
            _try(request, service)
        return response

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def save_model(self, request: HttpRequest, obj: Features, form: Any, change: bool) -> None:
        providing.save_features(obj)
        request.has_changed_search = any(name in form.changed_data for name in _SEARCH_FIELDS)  # type: ignore[attr-defined]


def _try(request: HttpRequest, service: features.Search) -> None:
    from chat.browsing import services

    try:
        found = asyncio.run(services.search(service, "weather"))
    except ToolError as error:
        messages.warning(request, _("A trial search failed. %(error)s") % {"error": error})
    else:
        messages.success(request, _("A trial search worked. Results: %(count)s.") % {"count": len(found)})

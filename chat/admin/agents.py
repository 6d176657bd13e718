from itertools import pairwise
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from chat import audit, providers
from chat.admin import differences, documents
from chat.admin.base import Audited, actor, deletion_page
from chat.agents import editing
from chat.tools import registry
from memory.models import DEFAULT_PROJECT, Agent, Mode, Project

VERSIONS_SHOWN = 30
_REMEMBERS: dict[str, object] = {
    Mode.NONE: gettext_lazy("Nothing"),
    Mode.SESSION: gettext_lazy("This chat"),
    Mode.LINKED: gettext_lazy("This chat, and notes"),
    Mode.USER: gettext_lazy("Across chats"),
}


class AgentForm(forms.ModelForm):
    provider = forms.ChoiceField(
        label=gettext_lazy("Provider"), help_text=gettext_lazy("Administrators add these under Providers.")
    )
    tools = forms.MultipleChoiceField(label=gettext_lazy("Tools"), required=False, widget=forms.CheckboxSelectMultiple)
    confirm_tools = forms.MultipleChoiceField(
        label=gettext_lazy("Ask the user before running"), required=False, widget=forms.CheckboxSelectMultiple
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if "system_prompt" not in self.fields:  # someone who may only view
            return
        fields: Any = self.fields
        # The agent's own provider and tools stay among the choices while they are away.
        provider_names = list(providers.configured())
        if self.instance.provider not in ("", *provider_names):
            provider_names.append(self.instance.provider)
        available = registry.available()
        tool_names = sorted({*available, *self.instance.tools})
        fields["provider"].choices = [(name, name) for name in provider_names]
        fields["tools"].choices = [(name, f"{name}: {_about(available.get(name))}") for name in tool_names]
        fields["confirm_tools"].choices = [(name, name) for name in tool_names]
        fields["system_prompt"].strip = False
        fields["suggestions"].widget.attrs["rows"] = 3

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        if {"provider", "tools", "confirm_tools"} <= given.keys():
            proposed = Agent(provider=given["provider"], tools=given["tools"], confirm_tools=given["confirm_tools"])
            proposed.suggestions = given.get("suggestions", "")
            editing.check(proposed, stored=self.instance)
        return super().clean() or given


def _about(tool: registry.Tool | None) -> str:
    if tool is None:
        return _("away")
    first_line = tool.description.partition("\n")[0]
    return first_line[:100]


@admin.register(Agent)
class AgentAdmin(Audited):
    form = AgentForm
    change_form_template = "admin/memory/agent/form.html"
    list_display = ["name", "slug", "project", "provider", "model", "remembers", "enabled"]
    list_filter = ["project", "provider", "enabled"]
    list_select_related = ["project"]
    search_fields = ["name", "slug"]
    ordering = ["id"]
    prepopulated_fields = {"slug": ["name"]}
    radio_fields = {"memory_mode": admin.VERTICAL, "cache_ttl": admin.VERTICAL}
    fieldsets = [
        (None, {"fields": ["name", "slug", "description", "suggestions", "project", "enabled"]}),
        (gettext_lazy("Model and instructions"), {"fields": ["provider", "model", "model_choice", "system_prompt"]}),
        (
            gettext_lazy("Memory"),
            {
                "fields": [
                    "memory_mode",
                    "memory_window",
                    "memory_max_tokens",
                    "memory_summary",
                    "user_instructions",
                    "document_tokens",
                    "cache_ttl",
                ]
            },
        ),
        (gettext_lazy("Tools"), {"fields": ["tools", "confirm_tools"]}),
        (
            gettext_lazy("Limits of one reply"),
            {
                "classes": ["collapse"],
                "fields": ["max_steps", "max_output_tokens", "max_reply_tokens", "max_reply_cost"],
            },
        ),
        (
            gettext_lazy("More about the model"),
            {"classes": ["collapse"], "fields": ["reasoning_effort", "sees_images", "context_tokens"]},
        ),
        (
            gettext_lazy("Prices"),
            {
                "classes": ["collapse"],
                "description": gettext_lazy(
                    "In US dollars a million tokens. Leave them empty where Rawi knows the model's price. "
                    "Give the write price of the short lifetime: Rawi works out that of the long one."
                ),
                "fields": ["input_price", "output_price", "cache_read_price", "cache_write_price"],
            },
        ),
    ]

    @admin.display(description=gettext_lazy("remembers"))
    def remembers(self, agent: Agent) -> object:
        return _REMEMBERS[agent.memory_mode]

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return {"project": Project.objects.filter(slug=DEFAULT_PROJECT).first()}

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        in_use = [agent for agent in objs if agent.chats.exists() or agent.calls.exists()]
        refused = [_("%(agent)s: it has chats or usage, so disable it instead") % {"agent": agent} for agent in in_use]
        return deletion_page(objs, self.opts.verbose_name_plural, refused)

    def save_model(self, request: HttpRequest, obj: Agent, form: Any, change: bool) -> None:
        model_in_the_form = obj.model
        editing.save(obj, form.changed_data)
        if model_in_the_form and obj.model != model_in_the_form:
            messages.info(
                request,
                _("The provider has changed, so %(model)s gave way to its default model.")
                % {"model": model_in_the_form},
            )
        for warning in editing.warnings(obj):
            messages.warning(request, warning)

    def get_urls(self) -> list[URLPattern]:
        versions = path("<int:pk>/versions/", self.admin_site.admin_view(self.versions), name="agent_versions")
        view = self.admin_site.admin_view(documents.page)
        return [
            versions,
            path("<int:pk>/documents/", view, {"agents": self}, name="agent_documents"),
            *super().get_urls(),
        ]

    def versions(self, request: HttpRequest, pk: int) -> HttpResponse:
        """Show what changed in each version, or restore the one that is posted."""
        may_restore = self.has_change_permission(request)
        is_allowed = may_restore if request.method == "POST" else self.has_view_permission(request)
        if not is_allowed:
            raise PermissionDenied
        agent = get_object_or_404(Agent, pk=pk)
        posted = request.POST.get("restore", "")
        if posted.isdecimal():
            _restore(request, agent, int(posted))
            return redirect(request.path)
        newest_first = list(agent.versions.order_by("-number")[: VERSIONS_SHOWN + 1])
        with_predecessors = list(pairwise([*newest_first, None]))[:VERSIONS_SHOWN]
        context = self.admin_site.each_context(request) | {
            "title": _("Versions of %(agent)s") % {"agent": agent},
            "agent": agent,
            "changes": [(new, differences.between(old, new)) for new, old in with_predecessors if new],
            "may_restore": may_restore,
        }
        return TemplateResponse(request, "admin/memory/agent/versions.html", context)


def _restore(request: HttpRequest, agent: Agent, number: int) -> None:
    editing.restore(get_object_or_404(agent.versions, number=number))
    audit.record(actor(request), "restore", agent, detail=f"version {number}")
    messages.success(request, _("The prompt and model of version %(number)s are in use again.") % {"number": number})

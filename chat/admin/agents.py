import difflib
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path

from chat import audit, providers
from chat.admin.base import Audited, actor, warn_of_unpriced
from chat.agents import editing as agents
from chat.tools import registry
from chat.usage import budgets
from chat.web.tags import dollars
from memory.models import Agent, AgentVersion, Project
from memory.models.agents import DEFAULT_PROJECT
from memory.prompt import Static

VERSIONS_SHOWN = 30


class AgentForm(forms.ModelForm):
    provider = forms.ChoiceField(help_text="Providers are set up in the environment.")
    tools = forms.MultipleChoiceField(required=False, widget=forms.CheckboxSelectMultiple)
    confirm_tools = forms.MultipleChoiceField(
        label="Ask the user before running", required=False, widget=forms.CheckboxSelectMultiple
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if "provider" not in self.fields:  # someone who may only view
            return
        fields: Any = self.fields
        agent, offered = self.instance, registry.available()
        fields["provider"].choices = [
            (name, name) for name in dict.fromkeys([*providers.configured(), agent.provider]) if name
        ]
        names = sorted({*offered, *agent.tools})
        about = {
            name: offered[name].description.partition("\n")[0][:100] if name in offered else "away" for name in names
        }
        fields["tools"].choices = [(name, f"{name}: {about[name]}") for name in names]
        fields["confirm_tools"].choices = [(name, name) for name in names]
        fields["system_prompt"].strip = False

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        if {"provider", "tools", "confirm_tools"} <= given.keys():
            agents.check(Agent(**{name: given[name] for name in ("provider", "tools", "confirm_tools")}), self.instance)
        return super().clean() or given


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
        (None, {"fields": ["name", "slug", "description", "project", "enabled"]}),
        ("Model and instructions", {"fields": ["provider", "model", "system_prompt"]}),
        ("Memory", {"fields": ["memory_mode", "memory_window", "memory_max_tokens", "memory_summary", "cache_ttl"]}),
        ("Tools", {"fields": ["tools", "confirm_tools"]}),
        (
            "Limits of one reply",
            {
                "classes": ["collapse"],
                "fields": ["max_steps", "max_output_tokens", "max_reply_tokens", "max_reply_cost"],
            },
        ),
        (
            "More about the model",
            {"classes": ["collapse"], "fields": ["reasoning_effort", "sees_images", "context_tokens"]},
        ),
        (
            "Prices",
            {
                "classes": ["collapse"],
                "description": "In US dollars a million tokens. Leave them empty where Rawi knows the model's price. "
                "Give the write price of the short lifetime: Rawi works out that of the long one.",
                "fields": ["input_price", "output_price", "cache_read_price", "cache_write_price"],
            },
        ),
    ]

    def remembers(self, agent: Agent) -> str:
        return {"none": "Nothing", "session": "This chat", "user": "Across chats"}[agent.memory_mode]

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return {"project": Project.objects.filter(slug=DEFAULT_PROJECT).first()}

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        in_use = [
            f"{a}: it has chats or usage, so disable it instead" for a in objs if a.chats.exists() or a.calls.exists()
        ]
        return [str(agent) for agent in objs], {"agents": len(objs)}, set(), in_use

    def save_model(self, request: HttpRequest, obj: Agent, form: Any, change: bool) -> None:
        agents.save(obj)
        for warning in agents.warnings(obj):
            messages.warning(request, warning)

    def get_urls(self) -> list[URLPattern]:
        versions = path("<int:pk>/versions/", self.admin_site.admin_view(self.versions), name="agent_versions")
        return [versions, *super().get_urls()]

    def versions(self, request: HttpRequest, pk: int) -> HttpResponse:
        may = self.has_change_permission if request.method == "POST" else self.has_view_permission
        if not may(request):
            raise PermissionDenied
        agent = get_object_or_404(Agent, pk=pk)
        if (number := request.POST.get("restore", "")).isdecimal():
            agents.restore(get_object_or_404(agent.versions, number=int(number)))
            audit.record(actor(request), "restore", agent, detail=f"version {int(number)}")
            messages.success(request, f"The prompt and model of version {int(number)} are in use again.")
            return redirect(request.path)
        newest = list(agent.versions.order_by("-number")[: VERSIONS_SHOWN + 1])
        changes = [(new, _difference(old, new)) for new, old in zip(newest, [*newest[1:], None], strict=False)]
        context = {"title": f"Versions of {agent}", "agent": agent, "changes": changes[:VERSIONS_SHOWN]}
        context |= self.admin_site.each_context(request) | {"may_restore": self.has_change_permission(request)}
        return TemplateResponse(request, "admin/memory/agent/versions.html", context)


@admin.register(Project)
class ProjectAdmin(Audited):
    list_display = ["name", "slug", "monthly_cost_limit", "retention_days"]
    prepopulated_fields = {"slug": ["name"]}
    readonly_fields = ["spent_this_month"]
    ordering = ["id"]

    def spent_this_month(self, project: Project) -> str:
        return dollars(budgets.project_spending(project) if project.pk else 0)

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return [*self.readonly_fields, *["slug"] * _is_default(obj)]

    def get_prepopulated_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return {} if obj else self.prepopulated_fields

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return not _is_default(obj) and super().has_delete_permission(request, obj)

    def save_model(self, request: HttpRequest, obj: Project, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if obj.monthly_cost_limit is not None:
            warn_of_unpriced(request, obj.agents.all())


def _is_default(project: Project | None) -> bool:
    return project is not None and project.slug == DEFAULT_PROJECT


def _difference(old: AgentVersion | None, new: AgentVersion) -> list[tuple[str, str]]:
    def lines(version: AgentVersion | None) -> list[str]:
        if version is None:
            return []
        tools = [f"Tool: {tool}" for tool in Static("", "", "", version.tools).tools]
        head = [
            f"Model: {version.provider}/{version.model}",
            f"Reasoning effort: {version.reasoning_effort or 'default'}",
        ]
        return [*head, *tools, *version.system_prompt.splitlines()]

    kinds = {"+": "ins", "-": "del", " ": "span"}
    changed = list(difflib.unified_diff(lines(old), lines(new), lineterm="", n=2))[2:]
    return [(kinds[line[0]], line[1:]) if line[0] in kinds else ("span", "…") for line in changed[1:]]

"""Screening rules."""

import asyncio
from copy import copy
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _

from chat import audit, wording
from chat.admin.base import OwnDeletion, actor
from chat.providers.failures import ProviderError
from chat.runtime import tasks
from chat.screening import asking, judging, rules
from chat.screening.material import Piece
from memory.models import DEFAULT_PROJECT, Project, Recipient, Rule, User
from memory.scope import Scope

TRIAL_CHARACTERS = 2000


class RuleForm(forms.ModelForm):
    categories = forms.MultipleChoiceField(
        label=_("Categories"),
        choices=[(name, name) for name in asking.CATEGORIES],
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text=_("None means all."),
    )
    trial = forms.CharField(
        label=_("Try it on"),
        required=False,
        max_length=TRIAL_CHARACTERS,
        widget=forms.TextInput({"class": "vLargeTextField", "dir": "auto"}),
        help_text=_("On saving, Rawi says whether this text matches. It makes no report."),
    )

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        if not self.errors:
            proposed = copy(self.instance)
            for name in given.keys() - {"trial"}:
                setattr(proposed, name, given[name])
            rules.prepare(proposed)
            given |= {"phrases": proposed.phrases, "model": proposed.model}
        return super().clean() or given


@admin.register(Rule)
class RuleAdmin(OwnDeletion):
    form = RuleForm
    list_display = ["name", "project", "judge", "does", "standing"]
    list_select_related = ["project"]
    ordering = ["project", "id"]
    radio_fields = {"judge": admin.VERTICAL, "action": admin.VERTICAL}
    readonly_fields = ["standing"]

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        may_try = obj is None or self.has_change_permission(request, obj)
        looks_for = ["judge", "phrases", "model", "policy", "categories", *(["trial"] if may_try else [])]
        return [
            (None, {"fields": ["name", "project", "enabled", *(["standing"] if obj else [])]}),
            (_("What it looks for"), {"fields": looks_for, "classes": ["by-judge"]}),
            (_("What it does"), {"fields": ["action", "on_messages", "on_replies", "notice"]}),
        ]

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        default = Project.objects.filter(slug=DEFAULT_PROJECT).first()
        return {"project": default} | super().get_changeform_initial_data(request)

    def changeform_view(self, request: HttpRequest, *args: Any, **options: Any) -> HttpResponse:
        response = super().changeform_view(request, *args, **options)
        # Only now that the change is committed, since a transaction must not wait for another server.
        if trial := getattr(request, "trial", None):
            _try(request, *trial)
        return response

    def save_model(self, request: HttpRequest, obj: Rule, form: Any, change: bool) -> None:
        rules.save(obj)
        if text := form.cleaned_data["trial"]:
            request.trial = (obj, text)  # type: ignore[attr-defined]
        if not (change or Recipient.objects.exists()):
            messages.info(request, _("Its flags go to Reports. For a mail or a webhook too, add one under Alerts."))

    def delete_one(self, by: User, target: Rule) -> None:
        audit.record(by, "delete", target)
        rules.delete(target)

    @admin.display(description=_("on a match"))
    def does(self, rule: Rule) -> object:
        return _("Blocks") if rule.blocks else _("Flags")

    @admin.display(description=_("status"))
    def standing(self, rule: Rule) -> object:
        if not rule.enabled:
            return _("Off")
        return _("Failing: %(why)s") % {"why": why_failing(rule.fault)} if rule.failing_since else _("In use")


def why_failing(fault: str) -> object:
    return wording.ENDINGS.get(fault, fault)


def _try(request: HttpRequest, rule: Rule, text: str) -> None:
    agent = rule.project.agents.order_by("id").first()
    if agent is None:
        messages.warning(request, _("The trial needs the project to have an agent."))
        return
    judged = judging.judge(rule, Scope(actor(request), agent), [Piece(0, text)])
    try:
        findings = asyncio.run_coroutine_threadsafe(judged, tasks.loop).result() if tasks.loop else asyncio.run(judged)
    except ProviderError as error:
        messages.warning(request, _("The trial failed. %(why)s") % {"why": why_failing(error.code)})
        return
    if findings.reasons:
        messages.success(request, _("The trial text matches: %(why)s") % {"why": findings.reasons[0]})
    else:
        messages.success(request, _("The trial text passes."))

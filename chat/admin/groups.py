"""Groups: their limits, and what their members may use. One that carries permissions is for administrators alone."""

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth import admin as django_auth
from django.contrib.auth.models import Group
from django.db.models import Count, QuerySet
from django.forms.models import fields_for_model
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from chat.accounts import rights
from chat.admin.base import Audited, actor, warn_of_unpriced
from chat.agents import providing
from chat.people import groups
from chat.usage import budgets
from chat.web.numbers import count, dollars
from memory.models import DEFAULT_PROJECT, Agent, GroupLimits, KnownModel, Project
from memory.models.groups import LIMIT_NAMES

admin.site.unregister(Group)
_LIMIT_FIELDS = fields_for_model(GroupLimits, list(LIMIT_NAMES))


class GroupForm(forms.ModelForm):
    daily_token_limit = _LIMIT_FIELDS["daily_token_limit"]
    monthly_cost_limit = _LIMIT_FIELDS["monthly_cost_limit"]
    shared_monthly_cost_limit = _LIMIT_FIELDS["shared_monthly_cost_limit"]
    projects = forms.ModelMultipleChoiceField(
        Project.objects.exclude(slug=DEFAULT_PROJECT).order_by("name"),
        label=_("Projects"),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text=_("Everyone may use the default project, so it is not listed."),
    )
    models = forms.ModelMultipleChoiceField(
        KnownModel.objects.filter(is_for_groups=True).order_by("provider", "model"),
        label=_("Models"),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text=_("Only those that are kept to groups are listed. To keep one so, open it under Models."),
    )

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        group = self.instance
        if group.pk:
            self.initial.update({name: getattr(budgets.limits_of(group), name) for name in LIMIT_NAMES})
            self.initial.update(projects=list(group.project_set.all()), models=list(group.knownmodel_set.all()))

    def clean(self) -> dict[str, Any] | None:
        given = {name: self.cleaned_data.get(name) for name in LIMIT_NAMES}
        GroupLimits(**given).clean_fields(exclude=["group"])
        return super().clean()


@admin.register(Group)
class GroupAdmin(Audited, django_auth.GroupAdmin):
    form = GroupForm
    list_display = ["name", "members", "tokens_each", "cost_each", "cost_together"]
    readonly_fields = ["members", "tokens_each", "cost_each", "cost_together", "spent_this_month"]
    change_form_template = "admin/auth/group/form.html"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Group]:
        return Group.objects.select_related("limits").annotate(member_count=Count("user"))

    def get_list_display(self, request: HttpRequest) -> Any:
        sees_spending = rights.has(actor(request), "view_modelcall")
        return [*self.list_display, "spent_this_month"] if sees_spending else self.list_display

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        first = (None, {"fields": ["name", *(["members"] if obj else [])]})
        if obj and not self.has_change_permission(request, obj):
            return [first, (_("Limits"), {"fields": ["tokens_each", "cost_each", "cost_together"]})]
        sees_spending = obj and rights.has(actor(request), "view_modelcall")
        fieldsets = [first, (_("Limits"), {"fields": [*LIMIT_NAMES, *(["spent_this_month"] if sees_spending else [])]})]
        if uses := _uses_to_set(request):
            fieldsets.append((_("What its members may use"), {"fields": uses}))
        if actor(request).is_superuser:
            fieldsets.append(
                (_("Permissions of members who are staff"), {"fields": ["permissions"], "classes": ["collapse"]})
            )
        return fieldsets

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return super().has_change_permission(request, obj) and _may_touch(request, obj)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return super().has_delete_permission(request, obj) and _may_touch(request, obj)

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        group, given = form.instance, form.cleaned_data
        groups.set_limits(group, {name: given[name] for name in LIMIT_NAMES})
        uses = _uses_to_set(request)
        if "projects" in uses:
            group.project_set.set(given["projects"])
        if "models" in uses:
            changed = set(given["models"]) ^ set(group.knownmodel_set.all())
            group.knownmodel_set.set(given["models"])
            for known in changed:
                providing.save_model(known)
        if given["monthly_cost_limit"] is not None or given["shared_monthly_cost_limit"] is not None:
            projects = [*group.project_set.all(), *Project.objects.filter(slug=DEFAULT_PROJECT)]
            warn_of_unpriced(request, Agent.objects.filter(project__in=projects))

    @admin.display(description=_("members"), ordering="member_count")
    def members(self, group: Any) -> str:
        users = reverse("admin:memory_user_changelist", query={"groups__id__exact": group.pk})
        return format_html('<a href="{}">{}</a>', users, count(group.member_count))

    @admin.display(description=_("tokens a day, each"))
    def tokens_each(self, group: Group) -> str:
        return count(budgets.limits_of(group).daily_token_limit)

    @admin.display(description=_("a month, each"))
    def cost_each(self, group: Group) -> str:
        return dollars(budgets.limits_of(group).monthly_cost_limit)

    @admin.display(description=_("a month, together"))
    def cost_together(self, group: Group) -> str:
        return dollars(budgets.limits_of(group).shared_monthly_cost_limit)

    @admin.display(description=_("spent this month"))
    def spent_this_month(self, group: Group) -> str:
        return dollars(budgets.group_spending(group))


def _uses_to_set(request: HttpRequest) -> list[str]:
    needed = {"projects": "change_project", "models": "change_knownmodel"}
    return [name for name, permission in needed.items() if rights.has(actor(request), permission)]


def _may_touch(request: HttpRequest, group: Group | None) -> bool:
    return group is None or groups.givable_by(actor(request)).filter(pk=group.pk).exists()

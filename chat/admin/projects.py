from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html_join
from django.utils.translation import gettext_lazy as _

from chat import housekeeping
from chat.admin.base import Audited, deletion_page, warn_of_unpriced
from chat.usage import budgets
from chat.web.numbers import count, dollars
from memory.models import DEFAULT_PROJECT, HeldChat, ModelCall, Project


class ProjectForm(forms.ModelForm):
    """Asks before a shorter retention deletes chats. The answer holds for that number of days alone."""

    question = ""

    def clean(self) -> dict[str, Any] | None:
        days = self.cleaned_data.get("retention_days")
        before = self.initial.get("retention_days")
        is_shorter = self.instance.pk and days and (before is None or days < before)
        if is_shorter and self.data.get("confirmed_days") != str(days):
            doomed = housekeeping.older_than(self.instance, days or 0).count()
            if doomed:
                self.question = _("Chats that this will delete for good, within ten minutes: %(count)s.") % {
                    "count": count(doomed)
                }
                self.add_error(None, _("Nothing was saved yet. Confirm the deletion, and save again."))
        return super().clean()


@admin.register(Project)
class ProjectAdmin(Audited):
    form = ProjectForm
    change_form_template = "admin/memory/project/form.html"
    list_display = ["name", "slug", "monthly_cost_limit", "retention_days"]
    prepopulated_fields = {"slug": ["name"]}
    readonly_fields = ["spent_this_month", "its_rules"]
    ordering = ["id"]
    fieldsets = [
        (None, {"fields": ["name", "slug", "groups"]}),
        (_("Spending"), {"fields": ["monthly_cost_limit", "spent_this_month"]}),
        (_("Screening"), {"fields": ["its_rules", "stops_unscreened"]}),
        (_("Deleting"), {"fields": ["retention_days", "hold_days"]}),
    ]

    @admin.display(description=_("spent this month"))
    def spent_this_month(self, project: Project) -> str:
        return dollars(budgets.project_spending(project) if project.pk else 0)

    @admin.display(description=_("screening rules"))
    def its_rules(self, project: Project) -> object:
        if project.pk is None:
            return _("Save the project first.")
        links = [(reverse("admin:memory_rule_change", args=[rule.pk]), rule.name) for rule in project.rules.all()]
        links.append((reverse("admin:memory_rule_add", query={"project": project.pk}), str(_("Add a rule"))))
        return format_html_join(" · ", '<a href="{}">{}</a>', links)

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        if _is_default(obj):
            return [*self.readonly_fields, "slug"]
        return self.readonly_fields

    def get_prepopulated_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return {} if obj else self.prepopulated_fields

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return not _is_default(obj) and super().has_delete_permission(request, obj)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        refused = [f"{project}: {reason}" for project in objs if (reason := _why_it_stays(project))]
        return deletion_page(objs, self.opts.verbose_name_plural, refused)

    def save_model(self, request: HttpRequest, obj: Project, form: Any, change: bool) -> None:
        obj.is_screened = change and obj.rules.filter(enabled=True).exists()  # which may have changed meanwhile
        super().save_model(request, obj, form, change)
        if obj.monthly_cost_limit is not None:
            warn_of_unpriced(request, obj.agents.all())


def _why_it_stays(project: Project) -> object:
    if _is_default(project):
        return _("it is the default project, which every site has")
    if names := ", ".join(project.agents.values_list("name", flat=True)):
        return _("it still has agents (%(names)s), so move them to another project first") % {"names": names}
    if ModelCall.objects.filter(project=project).exists():
        return _("it has usage, which the ledger keeps")
    if project.notes.exists():
        return _("users have notes in it")
    if HeldChat.objects.filter(project=project).exists():
        return _("it has held chats")
    return ""


def _is_default(project: Project | None) -> bool:
    return project is not None and project.slug == DEFAULT_PROJECT

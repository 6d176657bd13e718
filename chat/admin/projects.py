from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from chat.admin.base import Audited, deletion_page, warn_of_unpriced
from chat.usage import budgets
from chat.web.numbers import dollars
from memory.models import DEFAULT_PROJECT, ModelCall, Project


@admin.register(Project)
class ProjectAdmin(Audited):
    list_display = ["name", "slug", "monthly_cost_limit", "retention_days"]
    prepopulated_fields = {"slug": ["name"]}
    readonly_fields = ["spent_this_month"]
    ordering = ["id"]

    def spent_this_month(self, project: Project) -> str:
        return dollars(budgets.project_spending(project) if project.pk else 0)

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
        return deletion_page(objs, "projects", refused)

    def save_model(self, request: HttpRequest, obj: Project, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if obj.monthly_cost_limit is not None:
            warn_of_unpriced(request, obj.agents.all())


def _why_it_stays(project: Project) -> str:
    if _is_default(project):
        return "it is the default project, which every site has"
    if names := ", ".join(project.agents.values_list("name", flat=True)):
        return f"it still has agents ({names}), so move them to another project first"
    if ModelCall.objects.filter(project=project).exists():
        return "it has usage, which the ledger keeps"
    if project.notes.exists():
        return "users have notes in it"
    return ""


def _is_default(project: Project | None) -> bool:
    return project is not None and project.slug == DEFAULT_PROJECT

"""What the admin's pages share: every change is audited, and actions go through the services."""

from collections.abc import Callable, Iterable
from typing import Any

from django.contrib import admin, messages
from django.db.models import ManyToManyField, Model
from django.forms import CheckboxSelectMultiple
from django.http import HttpRequest, HttpResponse
from django.utils.text import slugify

from chat import audit
from chat.errors import Refusal
from chat.providers import prices
from memory.models import Agent, User


def actor(request: HttpRequest) -> User:
    assert isinstance(request.user, User)
    return request.user


def apply(request: HttpRequest, targets: Iterable[Any], act: Callable[[User, Any], None]) -> None:
    """One target that is refused does not stop the others."""
    done = 0
    for target in targets:
        try:
            act(actor(request), target)
            done += 1
        except Refusal as refusal:
            messages.error(request, f"{target}: {refusal}")
    if done:
        messages.success(request, f"Done for {done}.")


def warn_of_unpriced(request: HttpRequest, limited: Iterable[Agent]) -> None:
    if names := [agent.name for agent in limited if agent.enabled and prices.rates(agent) is None]:
        messages.warning(
            request, f"The cost limit cannot see these agents, whose models have no price: {', '.join(names)}."
        )


class Audited(admin.ModelAdmin):
    """Writes to the audit log in place of Django's own, which would keep names after an erasure."""

    about_people = False  # if so, reading is recorded too
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    view_on_site = False
    # Django's two-box chooser fails WCAG.
    filter_horizontal = ()
    formfield_overrides = {ManyToManyField: {"widget": CheckboxSelectMultiple}}
    list_per_page = 50
    change_form_template = "admin/audited_form.html"

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        response = super().changelist_view(request, extra_context)
        if self.about_people and "cl" in (getattr(response, "context_data", None) or {}):  # a POST can get the list too
            listed = slugify(str(self.opts.verbose_name_plural))
            audit.record(actor(request), f"{'search' if request.GET.get('q') else 'list'}-{listed}")
        return response

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **options: Any) -> HttpResponse:
        if self.about_people and options.get("obj"):
            audit.record(actor(request), "view", options["obj"])
        return super().render_change_form(request, context, *args, **options)

    def log_addition(self, request: HttpRequest, obj: Model, message: Any) -> Any:
        audit.record(actor(request), "add", obj)

    def log_change(self, request: HttpRequest, obj: Model, message: Any) -> Any:
        fields = [name for entry in message if "changed" in entry for name in entry["changed"]["fields"]]
        audit.record(actor(request), "change", obj, detail=", ".join(fields))

    def log_deletions(self, request: HttpRequest, queryset: Any) -> Any:
        for target in queryset:
            audit.record(actor(request), "delete", target)


class ReadOnly(Audited):
    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class DeletedByService(Audited):
    """Django would list every dependent row, and ask for the permission to delete each."""

    def delete_one(self, by: User, target: Any) -> None:
        raise NotImplementedError

    def check_deletion(self, by: User, target: Any) -> None:
        """Raises a Refusal, which is shown in place of the confirmation."""

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        names = [str(target) for target in objs]
        refused = []
        for target in objs:
            try:
                self.check_deletion(actor(request), target)
            except Refusal as refusal:
                refused.append(f"{target}: {refusal}")
        return names, {self.opts.verbose_name_plural: len(names)}, set(), refused

    def log_deletions(self, request: HttpRequest, queryset: Any) -> Any:
        """The service writes the entry."""

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        self.delete_queryset(request, [obj])

    def delete_queryset(self, request: HttpRequest, queryset: Any) -> None:
        apply(request, list(queryset), self.delete_one)

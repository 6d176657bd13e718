"""What the admin's pages share: every change is audited, and actions go through the same functions as REST."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from django.contrib import admin, messages
from django.db.models import ManyToManyField, Model
from django.forms import CheckboxSelectMultiple
from django.http import HttpRequest, HttpResponse
from django.utils import translation
from django.utils.text import capfirst, slugify
from django.utils.translation import gettext as _

from chat import audit
from chat.accounts import rights
from chat.admin.staleness import NoticesChanges
from chat.errors import Refusal
from chat.providers import registry
from chat.providers.description import describe, describe_model
from memory.models import Agent, KnownModel, User


def actor(request: HttpRequest) -> User:
    assert isinstance(request.user, User)
    return request.user


def may_read_transcripts(request: HttpRequest) -> bool:
    return rights.has(actor(request), "read_transcript")


def act_on_each(request: HttpRequest, targets: Iterable[Any], act: Callable[[User, Any], bool | None]) -> None:
    """Act on each target as the signed-in user, and say how it went. One that is refused does not stop the others.

    An action returns False where there was nothing for it to change.
    """
    targets = list(targets)
    outcomes = []
    for target in targets:
        try:
            outcomes.append(act(actor(request), target))
        except Refusal as refusal:
            messages.error(request, f"{target}: {refusal}")
    unchanged = outcomes.count(False)
    if done := len(outcomes) - unchanged:
        messages.success(request, _("Done for %(count)s.") % {"count": done} if len(targets) > 1 else _("Done."))
    if unchanged:
        messages.warning(request, _("Nothing changed for %(count)s, which needed no change.") % {"count": unchanged})
    if not targets:
        messages.warning(request, _("Nothing changed, since nothing was selected."))


def warn_of_unpriced(request: HttpRequest, limited: Iterable[Agent]) -> None:
    enabled = [agent for agent in limited if agent.enabled]
    if any(agent.model_choice for agent in enabled):
        warn_of_unpriced_offers(request)
    names = ", ".join(agent.name for agent in enabled if not describe(agent).is_priced)
    if names:
        messages.warning(
            request,
            _("The cost limit cannot see these agents, whose models have no price: %(names)s.") % {"names": names},
        )


def warn_of_unpriced_offers(request: HttpRequest) -> None:
    names = ", ".join(str(known) for known in KnownModel.objects.filter(offered=True) if not _is_priced(known))
    if names:
        messages.warning(
            request,
            _("Cost limits cannot see these models on offer, which have no price: %(names)s.") % {"names": names},
        )


def _is_priced(known: KnownModel) -> bool:
    """Go by its row, since a change to it has not taken effect until it is committed."""
    model = describe_model(known.provider, known.model)
    return model.provider is None or replace(model, facts=registry.facts_of(known)).is_priced


def deletion_page(targets: Any, plural: object, refused: list[str]) -> Any:
    """Return what Django's page asks `get_deleted_objects` for, with no list of dependent rows."""
    names = [str(target) for target in targets]
    missing_permissions: set[str] = set()
    return names, {plural: len(names)}, missing_permissions, refused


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

    def has_suspend_permission(self, request: HttpRequest) -> bool:
        """Django asks this for an action that has `permissions=["suspend"]`."""
        return rights.has(actor(request), "suspend_user")

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **options: Any) -> Any:
        form = super().get_form(request, obj, change=change, **options)
        return type(form.__name__, (NoticesChanges, form), {"Meta": form.Meta}) if obj else form  # type: ignore[attr-defined]

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        return self._audited_if_shown(request, super().history_view(request, object_id, extra_context))

    def render_delete_form(self, request: HttpRequest, context: Any) -> HttpResponse:
        return self._audited_if_shown(request, super().render_delete_form(request, context))

    def _audited_if_shown(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        shown = (getattr(response, "context_data", None) or {}).get("object")
        if self.about_people and shown:
            audit.record(actor(request), "view", shown)
        return response

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        titled = {"title": capfirst(self.opts.verbose_name_plural)}
        response = super().changelist_view(request, titled | (extra_context or {}))
        # Judged by the response, since a POST can get the list too.
        shows_the_list = "cl" in (getattr(response, "context_data", None) or {})
        if self.about_people and shows_the_list:
            verb = "search" if request.GET.get("q") else "list"
            with translation.override(None):  # the log is in one language
                listed = slugify(str(self.opts.verbose_name_plural))
            audit.record(actor(request), f"{verb}-{listed}")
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


class ForAdministrators(Audited):
    """A page that no permission opens, since it says where people's words are sent."""

    def has_module_permission(self, request: HttpRequest) -> bool:
        return request.user.is_superuser

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.is_superuser

    has_add_permission = has_change_permission = has_delete_permission = has_view_permission


class OwnDeletion(Audited):
    """Deletes through `delete_one`. Django would list every dependent row, and ask for the right to delete each."""

    def delete_one(self, by: User, target: Any) -> None:
        raise NotImplementedError

    def check_deletion(self, by: User, target: Any) -> None:
        """Raise a Refusal to have it shown in place of the confirmation."""

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        refused = []
        for target in objs:
            try:
                self.check_deletion(actor(request), target)
            except Refusal as refusal:
                refused.append(f"{target}: {refusal}")
        return deletion_page(objs, self.opts.verbose_name_plural, refused)

    def log_deletions(self, request: HttpRequest, queryset: Any) -> Any:
        """Write nothing, since `delete_one` does."""

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        self.delete_queryset(request, [obj])

    def delete_queryset(self, request: HttpRequest, queryset: Any) -> None:
        act_on_each(request, list(queryset), self.delete_one)

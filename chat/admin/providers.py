"""Adding, testing and changing providers. It is for administrators alone, since it says where chats are sent."""

from copy import copy
from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path
from django.utils.decorators import method_decorator
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.debug import sensitive_post_parameters

from chat import audit, providers, wording
from chat.admin.base import ForAdministrators, OwnDeletion, actor
from chat.agents import providing
from chat.providers import sealing
from chat.providers.failures import ProviderError
from chat.providers.services import SERVICES
from memory.models import ProviderKind, StoredProvider, User

_ADVICE = {
    "wrong-key": gettext_lazy("The provider refused this key."),
    "unreachable": gettext_lazy("Nothing answers at this address. Check it, and that the server is running."),
    "silent": gettext_lazy("The server did not answer in time."),
    "not-found": gettext_lazy("There is no list of models at this address. It usually ends in /v1."),
    "unreadable": gettext_lazy("What answers at this address gave no list of models. It usually ends in /v1."),
}


def why_it_failed(error: ProviderError) -> str:
    return str(_ADVICE.get(error.code) or f"{wording.ENDINGS[error.code]} {error.detail}").strip()


class ServiceChoice(forms.RadioSelect):
    """Each button carries its address, which admin_providers.js shows."""

    def create_option(self, name: str, value: Any, *args: Any, **options: Any) -> dict[str, Any]:
        option = super().create_option(name, value, *args, **options)
        option["attrs"]["data-address"] = SERVICES[value].url or SERVICES[value].example
        return option


class ProviderForm(forms.ModelForm):
    key = forms.CharField(
        label=gettext_lazy("API key"),
        required=False,
        widget=forms.PasswordInput({"autocomplete": "new-password", "class": "vTextField"}),
        help_text=gettext_lazy("The stored one is never shown. Empty keeps it, unless the address changes."),
    )
    has_no_key = forms.BooleanField(label=gettext_lazy("It needs no key"), required=False)

    class Meta:
        model = StoredProvider
        fields = ["url"]

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        if not self.errors:
            self.proposed = copy(self.instance)
            self._fill_in(self.proposed, given)
            providing.prepare(self.proposed, "" if given.get("has_no_key") else given["key"] or None)
            given["url"] = self.proposed.url
        return super().clean() or given

    def _fill_in(self, provider: StoredProvider, given: dict[str, Any]) -> None:
        provider.url = given["url"]


class NewProviderForm(ProviderForm):
    service = forms.ChoiceField(
        label=gettext_lazy("Service"),
        choices=[(name, service.label) for name, service in SERVICES.items()],
        widget=ServiceChoice,
        initial=next(iter(SERVICES)),
    )
    name = forms.CharField(
        label=gettext_lazy("Name"),
        required=False,
        max_length=40,
        validators=StoredProvider._meta.get_field("name").validators,
        help_text=gettext_lazy("For agents and the API to go by. Empty names it after its service."),
    )

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["url"].required = False
        self.fields["url"].help_text = _("Empty uses the service's usual one.")
        self.fields["key"].help_text = _(
            "It is stored encrypted, and never shown again. Your own server may need none."
        )

    def _fill_in(self, provider: StoredProvider, given: dict[str, Any]) -> None:
        service = SERVICES[given["service"]]
        taken = {*providers.of_the_environment(), *StoredProvider.objects.values_list("name", flat=True)}
        if given["name"] in taken:
            raise ValidationError({"name": _("There is a provider of this name already.")})
        names = (f"{given['service']}{number if number > 1 else ''}" for number in range(1, len(taken) + 2))
        provider.name = given["name"] = given["name"] or next(name for name in names if name not in taken)
        provider.kind = service.kind
        provider.url = given["url"] or service.url


@admin.register(StoredProvider)
class ProviderAdmin(ForAdministrators, OwnDeletion):
    change_form_template = "admin/memory/storedprovider/form.html"
    change_list_template = "admin/memory/storedprovider/list.html"
    list_display = ["name", "kind", "url", "model", "standing"]
    ordering = ["id"]

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **options: Any) -> Any:
        return super().get_form(request, obj, change, **options | {"form": ProviderForm if obj else NewProviderForm})

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        if obj is None:
            return ["service", "key", "url", "name"]
        return ["kind", "standing", "url", "key", *(["has_no_key"] if obj.kind == ProviderKind.COMPATIBLE else [])]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ["kind", "standing"] if obj else []

    @admin.display(description=gettext_lazy("status"))
    def standing(self, provider: StoredProvider) -> str:
        if provider.name in providers.of_the_environment():
            return _("Not in use: the environment has a provider of this name, and wins.")
        if sealing.unseal(provider.sealed_key, provider.url) is None:
            return _("Its key cannot be read, since the site's secret key has changed. Type it again.")
        return _("In use")

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return super().changelist_view(request, {"fixed": providing.of_the_environment(), "title": _("Providers")})

    @method_decorator(sensitive_post_parameters("key"))
    def changeform_view(self, request: HttpRequest, *args: Any, **options: Any) -> HttpResponse:
        return super().changeform_view(request, *args, **options)

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **options: Any) -> HttpResponse:
        context |= {"show_save_and_continue": False, "show_save_and_add_another": False}
        context["is_the_first"] = providers.local_model() is not None
        return super().render_change_form(request, context, *args, **options)

    def save_model(self, request: HttpRequest, obj: StoredProvider, form: Any, change: bool) -> None:
        for name in ("name", "kind", "url", "sealed_key"):
            setattr(obj, name, getattr(form.proposed, name))
        providing.save(obj)

    def response_add(self, request: HttpRequest, obj: StoredProvider, post_url_continue: Any = None) -> HttpResponse:
        self.message_user(request, _("The provider %(name)s is in use.") % {"name": obj})
        return redirect("admin:choose_models", obj.name)

    def check_deletion(self, by: User, target: StoredProvider) -> None:
        providing.check_deletion(target)

    def delete_one(self, by: User, target: StoredProvider) -> None:
        self.check_deletion(by, target)
        audit.record(by, "delete", target)
        providing.delete(target)

    def get_urls(self) -> list[URLPattern]:
        view = sensitive_post_parameters("key")(self.admin_site.admin_view(self.test))
        return [path("test/", view, name="test_provider"), *super().get_urls()]

    def test(self, request: HttpRequest) -> HttpResponse:
        """Try what the form holds, and store nothing."""
        if not actor(request).is_superuser or request.method != "POST":
            raise PermissionDenied
        stored = self.get_object(request, request.POST.get("stored") or "0")
        form = (ProviderForm if stored else NewProviderForm)(request.POST, instance=stored)
        if not form.is_valid():
            faults = [str(fault) for of_a_field in form.errors.values() for fault in of_a_field]
            return JsonResponse({"works": False, "text": " ".join(faults)})
        try:
            count = len(providing.models_at(form.proposed))
        except ProviderError as error:
            return JsonResponse({"works": False, "text": why_it_failed(error)})
        return JsonResponse({"works": True, "text": _("It works. Models that it lists: %(count)s.") % {"count": count}})

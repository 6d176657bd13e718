"""The models on offer: ticking them from a provider's own list, and correcting what is known of each."""

from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html_join
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from chat import providers
from chat.admin import lessons, model_lists
from chat.admin.base import Audited, warn_of_unpriced_offers
from chat.agents import providing
from chat.providers.description import describe_model
from chat.usage import budgets
from chat.web.numbers import dollars
from memory.models import KnownModel
from memory.prompt import EFFORTS

NO_EFFORTS = "has-none"


class KnownModelForm(forms.ModelForm):
    efforts = forms.MultipleChoiceField(
        label=gettext_lazy("Reasoning efforts"),
        choices=[*((effort, effort) for effort in EFFORTS), (NO_EFFORTS, gettext_lazy("It takes no effort at all"))],
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )
    forget = forms.BooleanField(label=gettext_lazy("Forget this, since it has been mended"), required=False)

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if self.instance.efforts == []:
            self.initial["efforts"] = [NO_EFFORTS]

    def clean_efforts(self) -> list[str] | None:
        ticked = self.cleaned_data["efforts"]
        return [effort for effort in EFFORTS if effort in ticked] if ticked else None


@admin.register(KnownModel)
class KnownModelAdmin(Audited):
    form = KnownModelForm
    change_list_template = "admin/memory/knownmodel/list.html"
    list_display = ["__str__", "name", "offered", "who", "in_force"]
    list_filter = ["offered", "provider"]
    readonly_fields = ["in_force", "has_learnt"]
    ordering = ["provider", "model"]

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        may_forget = obj and obj.learnt and self.has_change_permission(request)
        corrections = ["in_force", "context_tokens", "sees_images", "takes_tools", "efforts"]
        corrections += ["input_price", "output_price", "cache_read_price", "cache_write_price"]
        description = _("Empty goes by the provider or the price list. Prices are in US dollars a million tokens.")
        return [
            (None, {"fields": ["name", "offered", "groups"]}),
            *([(_("What its calls have shown"), {"fields": ["has_learnt", "forget"]})] if may_forget else []),
            (_("Corrections"), {"fields": corrections, "description": description}),
        ]

    @admin.display(description=gettext_lazy("who"))
    def who(self, known: KnownModel) -> str:
        if not known.is_for_groups:
            return _("Everyone")
        return ", ".join(group.name for group in known.groups.all()) or _("Staff only")

    @admin.display(description=gettext_lazy("Rawi goes by"))
    def in_force(self, known: KnownModel) -> str:
        model = describe_model(known.provider, known.model)
        if model.provider is None:
            return _("Its provider is not set up.")
        rates = model.rates(long_cache=False)
        facts = [
            _("%(context_tokens)s tokens of context") % {"context_tokens": f"{model.context_tokens:,}"}
            if model.context_tokens
            else _("unknown context"),
            _("%(input)s in and %(output)s out") % {"input": dollars(rates.input), "output": dollars(rates.output)}
            if rates
            else _("no price"),
            _("images") if model.sees_images else _("no images"),
            _("no tools") if model.refuses_tools else _("tools"),
            _("efforts: %(names)s") % {"names": ", ".join(model.efforts)} if model.efforts else _("no efforts"),
        ]
        return " · ".join(facts)

    @admin.display(description=gettext_lazy("Rawi has learnt"))
    def has_learnt(self, known: KnownModel) -> str:
        return format_html_join("", "<p>{}</p>", ((sentence,) for sentence in lessons.of_model(known)))

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        names = [name for name in providers.configured() if name != providers.LOCAL]
        return super().changelist_view(request, {"provider_names": names, "title": _("Models")})

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        """They are added from a provider's list."""
        if not self.has_add_permission(request):
            raise PermissionDenied
        first = next(iter(providers.configured()))
        if first == providers.LOCAL:
            return redirect(reverse("admin:memory_storedprovider_add"))
        return redirect("admin:choose_models", first)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False  # one is taken off offer instead, which keeps its name on old replies

    def save_model(self, request: HttpRequest, obj: KnownModel, form: Any, change: bool) -> None:
        if "groups" in form.changed_data or form.cleaned_data["groups"]:
            obj.is_for_groups = bool(form.cleaned_data["groups"])
        if form.cleaned_data.get("forget"):
            obj.learnt = {}
        providing.save_model(obj)  # which takes effect on commit, and so with its groups
        if budgets.site_has_a_cost_limit():
            warn_of_unpriced_offers(request)

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(model_lists.page)
        return [path("of/<slug:provider>/", view, {"models": self}, name="choose_models"), *super().get_urls()]

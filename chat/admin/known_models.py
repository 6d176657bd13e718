"""The models on offer: ticking them from a provider's own list, and correcting what is known of each."""

from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html_join

from chat import providers
from chat.admin import attention, model_lists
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
        choices=[*((effort, effort) for effort in EFFORTS), (NO_EFFORTS, "It takes no effort at all")],
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )
    forget = forms.BooleanField(label="Forget this, since it has been mended", required=False)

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
    readonly_fields = ["in_force", "lessons"]
    ordering = ["provider", "model"]

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        may_forget = obj and obj.learnt and self.has_change_permission(request)
        corrections = ["in_force", "context_tokens", "sees_images", "takes_tools", "efforts"]
        corrections += ["input_price", "output_price", "cache_read_price", "cache_write_price"]
        description = "Empty goes by the provider or the price list. Prices are in US dollars a million tokens."
        return [
            (None, {"fields": ["name", "offered", "groups"]}),
            *([("What its calls have shown", {"fields": ["lessons", "forget"]})] if may_forget else []),
            ("Corrections", {"fields": corrections, "description": description}),
        ]

    def who(self, known: KnownModel) -> str:
        if not known.is_for_groups:
            return "Everyone"
        return ", ".join(group.name for group in known.groups.all()) or "Staff only"

    @admin.display(description="Rawi goes by")
    def in_force(self, known: KnownModel) -> str:
        model = describe_model(known.provider, known.model)
        if model.provider is None:
            return "Its provider is not set up."
        rates = model.rates(long_cache=False)
        facts = [
            f"{model.context_tokens:,} tokens of context" if model.context_tokens else "unknown context",
            f"{dollars(rates.input)} in and {dollars(rates.output)} out" if rates else "no price",
            "images" if model.sees_images else "no images",
            "no tools" if model.refuses_tools else "tools",
            f"efforts: {', '.join(model.efforts)}" if model.efforts else "no efforts",
        ]
        return " · ".join(facts)

    @admin.display(description="Rawi has learnt")
    def lessons(self, known: KnownModel) -> str:
        return format_html_join("", "<p>{}</p>", ((sentence,) for sentence in attention.of_model(known)))

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        names = [name for name in providers.configured() if name != providers.LOCAL]
        return super().changelist_view(request, {"provider_names": names, "title": "Models"})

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

"""The one page of search by meaning: its model, and how far embedding has come."""

from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.utils.translation import gettext_lazy

from chat.admin.base import Audited
from chat.embedding import choice, engine
from chat.providers import embedders
from memory import vectors
from memory.models import Embedding

FAULTS = {
    "no-provider": gettext_lazy("Its provider is no longer set up."),
    engine.OTHER_DIMENSIONS: gettext_lazy(
        "Its vectors have changed in length, so it is another model. Embed everything again."
    ),
    "wrong-key": gettext_lazy("The provider refused the API key."),
    "no-credit": gettext_lazy("The provider's account is out of credit."),
    "unknown-model": gettext_lazy("The provider has no such model, or makes no embeddings."),
    "refused": gettext_lazy("The provider refused the request. Check that this is an embedding model."),
    "unreachable": gettext_lazy("The provider cannot be reached."),
    "silent": gettext_lazy("The provider stopped responding."),
    "unreadable": gettext_lazy("The provider's answer was not a list of vectors."),
    "local-failed": gettext_lazy("The built-in model is not available:"),
    "internal": gettext_lazy("Something went wrong in Rawi. The server's log has more."),
}
_IS_FAILING = gettext_lazy("The provider is failing.")


class ChoiceForm(forms.ModelForm):
    afresh = forms.BooleanField(
        label=gettext_lazy("Embed everything again"),
        required=False,
        help_text=gettext_lazy(
            "For when the same name now stands for another model. Choosing another model does this by itself."
        ),
    )

    class Meta:
        model = Embedding
        fields = ["chosen", "price"]

    def clean_chosen(self) -> str:
        chosen: str = self.cleaned_data["chosen"]
        if chosen:
            try:
                embedders.check(chosen)
            except ValueError as error:
                raise forms.ValidationError(f"This {error}") from None
        return chosen


@admin.register(Embedding)
class EmbeddingAdmin(Audited):
    form = ChoiceForm
    readonly_fields = ["status"]

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        may_restart = obj and obj.model and self.has_change_permission(request)
        return ["status", *([] if choice.is_fixed() else ["chosen"]), "price", *(["afresh"] if may_restart else [])]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        return redirect("admin:memory_embedding_change", Embedding.get().pk)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def save_model(self, request: HttpRequest, obj: Embedding, form: Any, change: bool) -> None:
        obj.save(update_fields=["chosen", "price"])  # the rest may be changing meanwhile
        choice.put_in_force(afresh=form.cleaned_data.get("afresh", False))

    @admin.display(description=gettext_lazy("status"))
    def status(self, site: Embedding) -> str:
        context: dict[str, Any] = {"site": site, "is_fixed": choice.is_fixed()}
        if site.model:
            code, _space, detail = (site.fault or (engine.running.query_fault if engine.running else "")).partition(" ")
            context |= vectors.counts(site)
            context["fault"] = code and f"{FAULTS.get(code, _IS_FAILING)} {detail}"
            context["is_still_queuing"] = vectors.is_still_queuing()
            if running := engine.running:
                context["loading"] = running.embedder.loading
                context["lacks_a_price"] = running.embedder.is_billed and running.price is None
        return render_to_string("admin/embedding_status.html", context)

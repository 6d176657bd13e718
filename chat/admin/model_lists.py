"""The page on which staff tick the models of one provider's own list."""

from dataclasses import dataclass

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.utils.translation import gettext as _

from chat import audit, providers
from chat.admin.base import actor, warn_of_unpriced_offers
from chat.admin.providers import why_it_failed
from chat.agents import providing
from chat.providers import facts, registry
from chat.providers.chat_completions import first_for_chat
from chat.providers.description import ModelDescription, describe_model
from chat.providers.failures import ProviderError
from chat.providers.prices import Rates
from chat.usage import budgets
from memory.models import Agent, KnownModel, StoredProvider
from memory.storage import writing
from memory.values import Json, clean

NAME_CHARACTERS = 200


@dataclass(frozen=True)
class Row:
    model: str
    name: str
    known: KnownModel | None
    context_tokens: int | None
    rates: Rates | None


def page(request: HttpRequest, provider: str, models: admin.ModelAdmin) -> HttpResponse:
    if not (models.has_add_permission(request) and models.has_change_permission(request)):
        raise PermissionDenied
    if provider == providers.LOCAL or not registry.has(provider):
        raise Http404
    fault = ""
    try:
        entries = {clean(each["id"])[:NAME_CHARACTERS]: each for each in providing.models_at(provider)}
    except ProviderError as error:
        entries, fault = {}, why_it_failed(error)
    may_set_default = actor(request).is_superuser and provider not in providers.of_the_environment()
    stored = StoredProvider.objects.filter(name=provider).first() if may_set_default else None
    if request.method == "POST":
        _save(request, provider, entries, stored)
        return redirect("/" if "then_chat" in request.POST else "admin:memory_knownmodel_changelist")
    known = {each.model: each for each in KnownModel.objects.filter(provider=provider)}
    default = providers.configured()[provider].default_model or _in_use(provider) or first_for_chat(list(entries))
    names = dict.fromkeys(filter(None, [default, *(model for model in known if known[model].offered), *entries]))
    context = {
        "title": _("Models of %(provider)s") % {"provider": provider},
        "rows": [_row(provider, model, entries.get(model, {}), known.get(model)) for model in names],
        "default": default,
        "may_set_default": stored is not None,
        "has_no_default": stored is not None and not providers.configured()[provider].default_model,
        "fault": fault,
    }
    return TemplateResponse(request, "admin/memory/knownmodel/choose.html", admin.site.each_context(request) | context)


def _in_use(provider: str) -> str:
    ready_made = Agent.objects.filter(provider=provider).exclude(shipped={})
    return ready_made.values_list("model", flat=True).first() or ""


def _row(provider: str, model: str, entry: Json, known: KnownModel | None) -> Row:
    stored = describe_model(provider, model)
    described = ModelDescription(stored.provider, model, stored.facts.over(facts.from_a_list(entry)))
    name = (known and known.name) or providing.name_in(entry)
    return Row(model, name, known, described.context_tokens, described.rates(long_cache=False))


def _save(request: HttpRequest, provider: str, entries: dict[str, Json], stored: StoredProvider | None) -> None:
    given = request.POST
    typed = clean(given.get("other", "")).strip()[:NAME_CHARACTERS]
    ticked = [clean(model)[:NAME_CHARACTERS] for model in [*given.getlist("offered"), typed] if model]
    # Only what this form showed as offered, so that it does not undo what someone else has offered since.
    unticked = {clean(model) for model in given.getlist("was_offered")} - set(ticked)
    default = clean(given.get("default", ""))[:NAME_CHARACTERS] or typed
    with writing():
        for model in ticked:
            providing.offer(provider, model, entry=entries.get(model))
        for known in KnownModel.objects.filter(provider=provider, model__in=unticked):
            known.offered = False
            providing.save_model(known)
        if stored and default:
            providing.keep_listing(provider, default, entries.get(default))
            stored.model = default
            providing.save(stored)
    audit.record(actor(request), "offer-models", detail=f"{provider}: {len(ticked)}")
    if budgets.site_has_a_cost_limit():
        warn_of_unpriced_offers(request)
    if "then_chat" not in given:
        messages.success(
            request,
            _("Models of %(provider)s that users may pick: %(count)s.") % {"provider": provider, "count": len(ticked)},
        )

"""Settings, usage, and the first administrator."""

from allauth.account.forms import SignupForm
from allauth.account.utils import perform_login
from django.contrib import auth, messages
from django.db.models import F
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods

from chat import limits
from chat.accounts import erasure, setup
from chat.conversations import deleting
from chat.errors import NotFound, Refusal
from chat.pages import errors, sidebar
from chat.pages.base import signed_in
from chat.transfer import importing
from chat.usage import budgets, spending
from chat.web import downloads
from memory.models import Project, User
from memory.values import clean


@require_http_methods(["GET", "POST"])
def first_administrator(request: HttpRequest, token: str) -> HttpResponse:
    try:
        setup.check_token(token)
        form = SignupForm(request.POST or None)
        if not form.is_valid():
            return render(request, "account/setup.html", {"form": form})
        user = setup.make_administrator(token, create_user=lambda: form.save(request))
    except NotFound as refusal:
        return errors.show(request, refusal)
    return perform_login(request, user, email_verification="none")


@signed_in("GET")
def settings_page(request: HttpRequest, user: User) -> HttpResponse:
    retained = Project.objects.open_to(user).filter(retention_days__isnull=False)
    context = {"retained": retained, "most_bytes": limits.IMPORT_BYTES}
    return render(request, "account/settings.html", sidebar.context(user) | context)


@signed_in("POST")
def import_chats(request: HttpRequest, user: User) -> HttpResponse:
    upload = request.FILES.get("file")
    if upload is None:
        raise Refusal(_("Choose a file to import."))
    counts = importing.import_upload(user, clean(request.POST.get("agent", "")), upload)
    return JsonResponse(counts.as_json())


@signed_in("GET")
def export(request: HttpRequest, user: User) -> HttpResponseBase:
    return downloads.export_of(user)


@signed_in("POST")
def delete_chats(request: HttpRequest, user: User) -> HttpResponse:
    deleting.delete_chats(user.chats.all())
    messages.success(request, _("All your chats are deleted."))
    return redirect("settings")


@signed_in("POST")
def delete_account(request: HttpRequest, user: User) -> HttpResponse:
    erasure.erase(User.objects.get(pk=user.pk))  # a copy, since signing out needs the request's own
    auth.logout(request)
    messages.success(request, _("Your account is erased."))
    return redirect("account_login")


@signed_in("GET")
def usage(request: HttpRequest, user: User) -> HttpResponse:
    calls = user.calls.filter(day__gte=budgets.this_month())
    context = {
        "month": budgets.this_month(),
        "total": calls.aggregate(**spending.SUMS),
        "by_agent": calls.values(label=F("agent__name")).annotate(**spending.SUMS).order_by("label"),
        "by_day": calls.values(label=F("day")).annotate(**spending.SUMS).order_by("-label"),
        "tokens": budgets.daily_tokens(user),
        "cost": budgets.monthly_cost(user),
    }
    return render(request, "account/usage.html", sidebar.context(user) | context)

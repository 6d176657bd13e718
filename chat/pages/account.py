"""Settings, usage, and the first administrator."""

from dataclasses import asdict

from allauth.account.forms import SignupForm
from allauth.account.utils import perform_login
from django.contrib import auth, messages
from django.db.models import F
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods

from chat import limits
from chat.accounts import suspension as accounts
from chat.conversations import chats
from chat.errors import NotFound, Refusal
from chat.pages import errors, sidebar
from chat.pages.views import signed_in
from chat.transfer import exporting, importing
from chat.usage import budgets, spending
from memory.models import Project, User
from memory.models.agents import DEFAULT_PROJECT
from memory.parts import clean
from memory.storage import writing


@require_http_methods(["GET", "POST"])
def setup(request: HttpRequest, token: str) -> HttpResponse:
    spent = NotFound(_("This link is wrong, or has already been used. Sign in instead."))
    if not accounts.is_setup_token(token):
        return errors.show(request, spent)
    form = SignupForm(request.POST or None)
    if not form.is_valid():
        return render(request, "account/setup.html", {"form": form})
    with writing():
        Project.objects.select_for_update().filter(slug=DEFAULT_PROJECT).exists()  # so that only one request wins
        if not accounts.is_setup_token(token):
            return errors.show(request, spent)
        user = form.save(request)
        user.is_active = user.is_staff = user.is_superuser = True
        user.awaiting_approval = False
        user.save()
    return perform_login(request, user, email_verification="none")


@signed_in("GET")
def settings_page(request: HttpRequest, user: User) -> HttpResponse:
    retained = Project.objects.open_to(user).filter(retention_days__isnull=False)
    context = {"retained": retained, "most_bytes": limits.IMPORT_BYTES}
    return render(request, "account/settings.html", sidebar.context(request, user) | context)


@signed_in("POST")
def import_chats(request: HttpRequest, user: User) -> HttpResponse:
    if (upload := request.FILES.get("file")) is None:
        raise Refusal(_("Choose a file to import."))
    return JsonResponse(asdict(importing.import_upload(user, clean(request.POST.get("agent", "")), upload)))


@signed_in("GET")
def export(request: HttpRequest, user: User) -> HttpResponseBase:
    return exporting.everything(user)


@signed_in("POST")
def delete_chats(request: HttpRequest, user: User) -> HttpResponse:
    chats.delete(user.chats.all())
    messages.success(request, _("All your chats are deleted."))
    return redirect("settings")


@signed_in("POST")
def delete_account(request: HttpRequest, user: User) -> HttpResponse:
    accounts.erase(User.objects.get(pk=user.pk))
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
    return render(request, "account/usage.html", sidebar.context(request, user) | context)

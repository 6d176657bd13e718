"""The ways in where Rawi differs from allauth: the first administrator, signing up, and asking for a reset."""

from contextlib import suppress
from datetime import timedelta
from typing import Any

from allauth.account import forms, views
from allauth.account.adapter import get_adapter
from allauth.account.utils import perform_login
from django.core.exceptions import ValidationError
from django.db import IntegrityError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_http_methods

from chat import providers
from chat.accounts import setup
from chat.errors import NotFound
from chat.pages import errors
from memory.models import User
from memory.values import clean

DOUBLE_CLICK = timedelta(seconds=20)  # with time for a slow server


@require_http_methods(["GET", "POST"])
def first_administrator(request: HttpRequest, token: str) -> HttpResponse:
    try:
        user = _make_administrator(request, token)
    except NotFound as refusal:
        user = just_signed_up(request)
        if user is None:
            return errors.show(request, refusal)
    if user is None:
        return render(request, "account/setup.html", {"form": forms.SignupForm(request.POST or None)})
    next_step = reverse("admin:memory_storedprovider_add") if providers.local_model() else None
    return _sign_in(request, user, next_step)


class SignUp(views.SignupView):
    """A double click sends the form twice, and the browser shows only the second answer. So both must succeed."""

    def form_valid(self, form: Any) -> HttpResponse:
        try:
            return super().form_valid(form)
        except IntegrityError:  # the name was taken after the form had been checked
            return self.form_invalid(self.get_form())

    def form_invalid(self, form: Any) -> HttpResponse:
        if user := just_signed_up(self.request):
            return _sign_in(self.request, user)
        return super().form_invalid(form)


class ResetForm(forms.ResetPasswordForm):
    users: list[User]

    def clean_email(self) -> str:
        """Send a link only to an account's own address. allauth would also take any that it once had."""
        given: str = super().clean_email()
        self.users = [user for user in self.users if user.email.lower() in ("", given.lower())]
        return given


def _make_administrator(request: HttpRequest, token: str) -> User | None:
    """Make the account, or promote one that was signed up too early. Return None while the form has faults."""
    setup.check_token(token)
    form = forms.SignupForm(request.POST or None)
    if form.is_valid():
        return setup.make_administrator(token, create_user=lambda: form.save(request))
    if early := _owner_of_taken_name(request):
        return setup.make_administrator(token, create_user=lambda: early)
    return None


def just_signed_up(request: HttpRequest, by: str = "date_joined") -> User | None:
    """Return the account that this same form made a moment ago. Trying an older one would count against its owner."""
    recent = User.objects.filter(**{f"{by}__gt": timezone.now() - DOUBLE_CLICK})
    return _owner_of_taken_name(request) if recent.filter(username__iexact=_username(request)).exists() else None


def _username(request: HttpRequest) -> str:
    return clean(request.POST.get("username", "")).strip()


def _owner_of_taken_name(request: HttpRequest) -> User | None:
    """Return the account that a sign-up form names, if the form has its password too. It counts as signing in."""
    username = _username(request)
    if not User(username=username).has_a_namesake():
        return None
    with suppress(ValidationError):  # too many failed attempts
        user: User | None = get_adapter().authenticate(
            request, username=username, password=request.POST.get("password1")
        )
        return user
    return None


def _sign_in(request: HttpRequest, user: User, next_url: str | None = None) -> HttpResponse:
    response: HttpResponse = perform_login(request, user, email_verification="none", redirect_url=next_url)
    return response

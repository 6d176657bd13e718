"""The ways in for people whom staff expect: a welcome link, and an invitation."""

from allauth.account import forms
from allauth.account.utils import perform_login
from django.contrib import auth
from django.db import IntegrityError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from chat.errors import NotFound
from chat.pages import entrance, errors
from chat.people import invitations, welcomes
from memory.models import Invitation, User

INVITATION = "invitation"  # in a visitor's session, for single sign-on to find


@require_http_methods(["GET", "POST"])
def welcome(request: HttpRequest, code: str) -> HttpResponse:
    try:
        user = welcomes.holder_of(code)
        form = forms.SetPasswordForm(user=user, data=request.POST or None)
        if form.is_valid():
            return _sign_in(request, welcomes.use(code, form.cleaned_data["password1"]))
    except NotFound as refusal:
        just_arrived = entrance.just_signed_up(request, by="last_login")
        return _sign_in(request, just_arrived) if just_arrived else errors.show(request, refusal)
    return render(request, "account/welcome.html", {"form": form, "newcomer": user})


@require_http_methods(["GET", "POST"])
def invitation(request: HttpRequest, token: str) -> HttpResponse:
    user = request.user if isinstance(request.user, User) else None
    try:
        if user:
            return _for_a_user(request, token, user)
        if made_a_moment_ago := entrance.just_signed_up(request):
            return _sign_in(request, made_a_moment_ago)
        return _for_a_visitor(request, token, invitations.get(token))
    except NotFound as refusal:
        return errors.show(request, refusal)


def _for_a_user(request: HttpRequest, token: str, user: User) -> HttpResponse:
    invited = invitations.get(token, user)
    if request.method == "POST":
        invitations.accept(token, user)
    return render(request, "account/join.html", {"invitation": invited, "is_in": invitations.is_member(user, invited)})


def _for_a_visitor(request: HttpRequest, token: str, invited: Invitation) -> HttpResponse:
    form = forms.SignupForm(request.POST or None)
    if form.is_valid():
        try:
            user = form.save(request)
        except IntegrityError:  # the name was taken after the form had been checked
            form = forms.SignupForm(request.POST)
        else:
            invitations.admit(token, user)
            return _sign_in(request, user)
    request.session[INVITATION] = token
    return render(request, "account/join.html", {"invitation": invited, "form": form})


def _sign_in(request: HttpRequest, user: User) -> HttpResponse:
    if request.user.is_authenticated:  # as whoever used this browser before
        auth.logout(request)
    response: HttpResponse = perform_login(request, user, email_verification="none")
    return response

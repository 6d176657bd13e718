from allauth.account.adapter import get_adapter
from allauth.mfa.base.forms import AuthenticateForm
from django.core.exceptions import ValidationError
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from chat import site
from chat.accounts import credentials, devices, second_factor, terms, tokens
from chat.api.base import View
from chat.api.schema import Shape
from chat.errors import Forbidden, OverLimit, Unauthenticated
from memory.models import User

THROTTLE_SECONDS = 300


class SignIn(Shape):
    username = serializers.CharField(max_length=254)
    password = serializers.CharField(max_length=4096, trim_whitespace=False)
    code = serializers.CharField(
        max_length=100, required=False, allow_blank=True, help_text="Of the account's second factor, if it has one."
    )
    accept_terms = serializers.BooleanField(default=False, help_text="Accept the site's terms, which are at /terms.")


class Refresh(Shape):
    refresh = serializers.CharField(max_length=4096)


class Tokens(Refresh):
    access = serializers.CharField()


class OpenView(View):
    authentication_classes = ()
    permission_classes = ()


class Obtain(OpenView):
    @extend_schema(request=SignIn, responses=Tokens)
    def post(self, request: Request) -> Response:
        """Sign in. Failed attempts are throttled together with those on the sign-in page."""
        given = self.read_body(SignIn)
        try:
            user = get_adapter().authenticate(request._request, username=given["username"], password=given["password"])
        except ValidationError:
            raise _too_many_attempts() from None
        if user is None:
            raise Unauthenticated("The username or password is wrong.", "wrong_password")
        if not user.is_active:
            raise Unauthenticated("This account is suspended, or not yet approved.", "suspended")
        _check_second_factor(user, given.get("code", ""))
        _check_terms(user, given["accept_terms"])
        return Response(tokens.issue(user, **devices.origin_of(request._request)))


class Renew(OpenView):
    @extend_schema(request=Refresh, responses=Tokens)
    def post(self, request: Request) -> Response:
        """Exchange a refresh token, which works once, for a new pair."""
        return Response(tokens.refresh(self.read_body(Refresh)["refresh"]))


class Revoke(OpenView):
    @extend_schema(request=Refresh, responses={200: {"type": "object"}})
    def post(self, request: Request) -> Response:
        """Sign out. The access tokens of this sign-in stop working too."""
        credentials.sign_out(self.read_body(Refresh)["refresh"])
        return Response({})


def _check_second_factor(user: User, code: str) -> None:
    second_factor.check_not_lacking(user)
    if not second_factor.is_set_up(user):
        return
    if not code:
        raise Unauthenticated("This account has a second factor. Send its code as `code`.", "code_required")
    form = AuthenticateForm(user=user, data={"code": code})
    if form.has_error("code", "too_many_login_attempts"):
        raise _too_many_attempts()
    if not form.is_valid():
        raise Unauthenticated("The code is wrong, or has been used already.", "wrong_code")
    form.authenticator.record_usage()


def _check_terms(user: User, accepts: bool) -> None:
    if not site.has_terms_for(user):
        return
    if not accepts:
        raise Forbidden("Read the terms at /terms, and sign in again with `accept_terms`.", "terms_not_accepted")
    terms.accept(user)


def _too_many_attempts() -> OverLimit:
    return OverLimit("Too many failed attempts. Try again later.", "too_many_attempts", retry_after=THROTTLE_SECONDS)

from allauth.account.adapter import get_adapter
from django.core.exceptions import ValidationError
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from chat.accounts import credentials, tokens
from chat.api.base import View
from chat.api.schema import Shape
from chat.errors import OverLimit, Unauthenticated

THROTTLE_SECONDS = 300


class SignIn(Shape):
    username = serializers.CharField(max_length=254)
    password = serializers.CharField(max_length=4096, trim_whitespace=False)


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
            user = get_adapter().authenticate(request._request, **given)
        except ValidationError:
            sentence = "Too many failed attempts. Try again later."
            raise OverLimit(sentence, "too_many_attempts", retry_after=THROTTLE_SECONDS) from None
        if user is None:
            raise Unauthenticated("The username or password is wrong.", "wrong_password")
        if not user.is_active:
            raise Unauthenticated("This account is suspended, or not yet approved.", "suspended")
        return Response(tokens.issue(user))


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

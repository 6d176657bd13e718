from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import BaseAuthentication
from rest_framework.request import Request

from chat.accounts.credentials import Credential
from chat.errors import Forbidden
from memory.models import User


class BearerAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, Credential] | None:
        if "Authorization" not in request.headers:
            return None
        credential = Credential.from_headers(request.headers)
        key = credential.key()
        view: Any = (request.parser_context or {})["view"]  # a chat.api.base.View
        if key and not view.takes_key(credential):
            raise Forbidden("A key may not do this. Sign in with POST /api/v1/token.")
        return credential.user(key), credential

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class BearerScheme(OpenApiAuthenticationExtension):
    target_class = BearerAuthentication
    name = "accessToken"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer", "description": "The `access` of POST /api/v1/token, or a key."}

"""The user's API keys."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from chat import limits
from chat.accounts import keys
from chat.accounts.credentials import Credential
from chat.api.base import View
from chat.api.paging import OffsetQuery
from chat.api.schema import Shape, Text
from memory.models import ApiKey


class KeySerializer(serializers.ModelSerializer[ApiKey]):
    id = serializers.CharField(source="key")

    class Meta:
        model = ApiKey
        fields = ["id", "name", "ending", "for_end_users", "created_at", "last_used_at", "expires_at"]


class MadeKey(KeySerializer):
    key = serializers.CharField(source="secret", help_text="It is shown this once.")

    class Meta(KeySerializer.Meta):
        fields = [*KeySerializer.Meta.fields, "key"]


class NewKey(Shape):
    name = Text(max_length=limits.KEY_NAME_CHARACTERS)
    expires_at = serializers.DateTimeField(default=None, allow_null=True)
    for_end_users = serializers.BooleanField(default=False, help_text="Staff only. It then needs X-End-User.")


class KeyView(View):
    serializer_class = KeySerializer

    def takes_key(self, credential: Credential) -> bool:
        return False  # or a key that has leaked could outlive its own revocation


class Keys(KeyView):
    @extend_schema(operation_id="keys_list", parameters=[OffsetQuery], responses=KeySerializer(many=True))
    def get(self, request: Request) -> Response:
        return self.list_response(self.user.api_keys.order_by("-id"))

    @extend_schema(request=NewKey, responses={201: MadeKey})
    def post(self, request: Request) -> Response:
        """Make a key. It serves as a bearer token, here and at /v1 and /mcp."""
        key = keys.make(self.user, **self.read_body(NewKey))
        return Response(MadeKey(key).data, 201, headers={"Cache-Control": "no-store"})


class OneKey(KeyView):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, id: str) -> Response:
        keys.revoke(keys.get(self.user, id))
        return Response(status=204)

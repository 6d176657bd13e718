"""Where the caller is signed in. A key may neither see nor end these."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from chat.accounts import devices
from chat.accounts.credentials import Credential
from chat.api.base import View
from chat.api.paging import OffsetQuery
from chat.api.schema import Shape


class Device(Shape):
    id = serializers.CharField()
    kind = serializers.CharField(help_text="`browser` or `api`.")
    program = serializers.CharField()
    address = serializers.CharField()
    seen_at = serializers.DateTimeField(allow_null=True)


class DeviceView(View):
    serializer_class = Device

    def takes_key(self, credential: Credential) -> bool:
        return False


class Devices(DeviceView):
    @extend_schema(parameters=[OffsetQuery], responses=Device(many=True))
    def get(self, request: Request) -> Response:
        return self.list_response(devices.of(self.user))


class OneDevice(DeviceView):
    def delete(self, request: Request, id: str) -> Response:
        devices.end(self.user, id)
        return Response(status=204)

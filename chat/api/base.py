"""What every API view shares."""

from typing import Any

from django.db.models import QuerySet
from rest_framework import generics, serializers
from rest_framework.response import Response

from chat.accounts.credentials import Credential
from chat.conversations import holds
from memory.models import Chat, User


class View(generics.GenericAPIView[Any]):
    @property
    def user(self) -> User:
        assert isinstance(self.request.user, User)
        return self.request.user

    def takes_key(self, credential: Credential) -> bool:
        return True

    def read_body(self, kind: type[serializers.Serializer[Any]], instance: Any = None) -> dict[str, Any]:
        """Check the request's body and return its fields. With an instance to change, every field is optional."""
        given = kind(instance, data=self.request.data, partial=instance is not None)
        given.is_valid(raise_exception=True)
        return dict(given.validated_data)

    def page_of(self, rows: Any) -> list[Any]:
        """Return the rows that the request's `offset` and `limit` ask for."""
        return list(self.paginate_queryset(rows) or ())

    def list_response(self, rows: Any) -> Response:
        return self.get_paginated_response(self.get_serializer(self.page_of(rows), many=True).data)


def hold_headers(about_to_go: QuerySet[Chat]) -> dict[str, str]:
    """Tell the caller if staff will keep a copy of any of these."""
    days = holds.days_for(about_to_go)
    return {"X-Held-Days": str(days)} if days else {}

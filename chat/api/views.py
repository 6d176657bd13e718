from typing import Any

from rest_framework import generics, serializers

from memory.models import User


class View(generics.GenericAPIView[Any]):
    @property
    def user(self) -> User:
        assert isinstance(self.request.user, User)
        return self.request.user

    def read(self, kind: type[serializers.Serializer[Any]], instance: Any = None) -> dict[str, Any]:
        """The request's body, checked. With an instance, every field is optional."""
        given = kind(
            instance, data=self.request.data, partial=instance is not None, context={"user": self.request.user}
        )
        given.is_valid(raise_exception=True)
        return dict(given.validated_data)

    def listed(self, rows: Any) -> Any:
        return self.get_paginated_response(self.get_serializer(self.paginate_queryset(rows), many=True).data)

from typing import Any

from django.contrib.auth.models import Group
from django.db import IntegrityError
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.generics import get_object_or_404
from rest_framework.request import Request
from rest_framework.response import Response

from chat import audit
from chat.accounts import rights
from chat.api.base import View
from chat.api.paging import OffsetQuery
from chat.errors import Forbidden, Refusal
from chat.people import groups
from chat.usage import budgets
from memory.models import GroupLimits
from memory.models.groups import LIMIT_NAMES
from memory.storage import writing


class GroupSerializer(serializers.ModelSerializer[GroupLimits]):
    id = serializers.IntegerField(source="group_id", read_only=True)
    name = serializers.CharField(max_length=150)

    class Meta:
        model = GroupLimits
        fields = ["id", "name", *LIMIT_NAMES]


def _shown(group: Group) -> dict[str, Any]:
    limits = budgets.limits_of(group)
    return {"id": group.pk, "name": group.name} | {name: getattr(limits, name) for name in LIMIT_NAMES}


class GroupView(View):
    serializer_class = GroupSerializer

    def store(self, group: Group, given: dict[str, Any]) -> dict[str, Any]:
        action = "change" if group.pk else "add"
        group.name = given.get("name", group.name)
        try:
            with writing():
                group.save()
                groups.set_limits(group, {name: given[name] for name in LIMIT_NAMES if name in given})
                audit.record(self.user, action, group, detail=", ".join(given))
        except IntegrityError:
            raise Refusal("name: A group with that name already exists.") from None
        return _shown(Group.objects.get(pk=group.pk))


class Groups(GroupView):
    @extend_schema(parameters=[OffsetQuery], responses=GroupSerializer(many=True))
    def get(self, request: Request) -> Response:
        if not self.user.is_staff:
            raise Forbidden("Only staff may list groups.")
        listed = self.page_of(Group.objects.select_related("limits").order_by("id"))
        return self.get_paginated_response(list(map(_shown, listed)))

    @extend_schema(responses={201: GroupSerializer})
    def post(self, request: Request) -> Response:
        rights.require(self.user, "add_group")
        return Response(self.store(Group(), self.read_body(GroupSerializer)), 201)


class OneGroup(GroupView):
    def patch(self, request: Request, id: int) -> Response:
        rights.require(self.user, "change_group")
        group = get_object_or_404(Group, pk=id)
        groups.check_givable(self.user, [group])
        return Response(self.store(group, self.read_body(GroupSerializer, budgets.limits_of(group))))

"""Providers, for administrators, and the models that users may pick."""

from typing import Any

from django.db import IntegrityError
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from chat import audit, providers
from chat.accounts import rights
from chat.agents import choosing, providing
from chat.api.base import View
from chat.api.paging import OffsetQuery
from chat.api.schema import Shape, Text
from chat.errors import Conflict, Forbidden, NotFound
from chat.providers import registry
from chat.providers.description import describe_model, shown_name
from memory.models import ProviderKind, StoredProvider
from memory.values import Json, clean


class ProviderSerializer(serializers.ModelSerializer[StoredProvider]):
    url = Text(required=False, allow_blank=True, max_length=500, help_text="Anthropic's and OpenAI's own need none.")
    key = serializers.CharField(required=False, allow_blank=True, write_only=True)
    from_environment = serializers.BooleanField(read_only=True, help_text="If so, it can be changed only there.")

    class Meta:
        model = StoredProvider
        fields = ["name", "kind", "url", "key", "model", "from_environment"]


class OfferedModel(Shape):
    id = serializers.CharField(help_text="provider/model")
    name = serializers.CharField()
    provider = serializers.CharField()
    efforts = serializers.ListField(child=serializers.CharField())


class Offer(Shape):
    provider = serializers.CharField(max_length=64)
    model = Text(max_length=200)
    name = Text(max_length=100, required=False, allow_blank=True)


class ProviderView(View):
    serializer_class = ProviderSerializer

    def check_permissions(self, request: Request) -> None:
        super().check_permissions(request)
        if not (self.user.is_staff and self.user.is_superuser):
            raise Forbidden("Only an administrator may see or change providers.")

    def store(self, provider: StoredProvider, given: dict[str, Any]) -> Json:
        is_new = provider.pk is None
        changed = ", ".join(given)
        key = given.pop("key", None)
        if not is_new and given.get("name", provider.name) != provider.name:
            raise serializers.ValidationError({"name": "Agents and chats go by it, so it cannot be changed."})
        for name, value in given.items():
            setattr(provider, name, value)
        providing.prepare(provider, key)
        try:
            providing.save(provider)
        except IntegrityError:
            raise Conflict("A provider of this name has just been added.") from None
        audit.record(self.user, "add" if is_new else "change", provider, detail=changed)
        return _shown(provider)


class Providers(ProviderView):
    @extend_schema(operation_id="providers_list", parameters=[OffsetQuery], responses=ProviderSerializer(many=True))
    def get(self, request: Request) -> Response:
        fixed = providing.of_the_environment()
        stored = StoredProvider.objects.exclude(name__in=[each.name for each in fixed]).order_by("id")
        return self.get_paginated_response(self.page_of([_shown(each) for each in (*fixed, *stored)]))

    @extend_schema(responses={201: ProviderSerializer})
    def post(self, request: Request) -> Response:
        """Add one. It takes effect at once, and no answer ever holds its key."""
        return Response(self.store(StoredProvider(), self.read_body(ProviderSerializer)), 201)


class OneProvider(ProviderView):
    def patch(self, request: Request, name: str) -> Response:
        """A new `url` needs the `key` again."""
        provider = _stored(name)
        return Response(self.store(provider, self.read_body(ProviderSerializer, provider)))

    def delete(self, request: Request, name: str) -> Response:
        provider = _stored(name)
        providing.check_deletion(provider)
        audit.record(self.user, "delete", provider)
        providing.delete(provider)
        return Response(status=204)


class Models(View):
    @extend_schema(operation_id="models_list", parameters=[OffsetQuery], responses=OfferedModel(many=True))
    def get(self, request: Request) -> Response:
        """Those that the user may pick, with an agent that has `model_choice`."""
        registry.refresh()
        return self.get_paginated_response([_offered(each) for each in self.page_of(choosing.offered_to(self.user))])

    @extend_schema(request=Offer, responses={201: OfferedModel})
    def post(self, request: Request) -> Response:
        rights.require(self.user, "add_knownmodel")
        given = self.read_body(Offer)
        if not registry.has(given["provider"]):
            raise serializers.ValidationError({"provider": f"Choose one of {', '.join(providers.configured())}."})
        known = providing.offer(**given, entry=providing.entry_of(given["provider"], given["model"]))
        audit.record(self.user, "add", known)
        return Response(_offered(known.model_id), 201)


def _stored(name: str) -> StoredProvider:
    if any(each.name == name for each in providing.of_the_environment()):
        raise Conflict("This provider is set in the environment, and can be changed only there.", "provider_read_only")
    for provider in StoredProvider.objects.filter(name=clean(name)):
        return provider
    raise NotFound("There is no such provider.", "provider_not_found")


def _shown(provider: StoredProvider) -> Json:
    fields = {"name": provider.name, "kind": ProviderKind(provider.kind).value, "url": provider.url}
    return fields | {"model": provider.model, "from_environment": provider.pk is None}


def _offered(model_id: str) -> Json:
    provider, _slash, model = model_id.partition("/")
    efforts = describe_model(provider, model).efforts
    return {"id": model_id, "name": shown_name(model_id), "provider": provider, "efforts": list(efforts)}

from copy import copy
from typing import Any

from django.db import IntegrityError
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from chat import audit
from chat.accounts import rights
from chat.agents import editing, lookup
from chat.agents.lookup import get_agent
from chat.api.base import View
from chat.api.paging import OffsetQuery
from chat.errors import Conflict
from memory.models import DEFAULT_PROJECT, Agent, Project

_FOR_EVERYONE = [
    "slug",
    "name",
    "description",
    "suggestions",
    "project",
    "provider",
    "model",
    "model_choice",
    "tools",
    "confirm_tools",
    "memory_mode",
    "memory_window",
    "memory_max_tokens",
    "memory_summary",
    "user_instructions",
    "document_tokens",
    "cache_ttl",
    "max_steps",
    "enabled",
]
_FOR_STAFF = [
    "system_prompt",
    "sees_images",
    "reasoning_effort",
    "max_output_tokens",
    "max_reply_tokens",
    "max_reply_cost",
    "context_tokens",
    "input_price",
    "output_price",
    "cache_read_price",
    "cache_write_price",
    "warnings",
]


class ProjectField(serializers.SlugRelatedField[Project]):
    def to_internal_value(self, data: Any) -> Project:
        return super().to_internal_value(serializers.SlugField().run_validation(data))


class Lines(serializers.ListField):
    """A list that is stored as a text, with a line for each item."""

    child = serializers.CharField()

    def to_representation(self, data: Any) -> Any:
        return Agent(suggestions=data).suggestion_list

    def to_internal_value(self, data: Any) -> Any:
        return "\n".join(" ".join(line.split()) for line in super().to_internal_value(data))


class AgentSerializer(serializers.ModelSerializer[Agent]):
    suggestions = Lines(required=False, help_text="Ways to begin, which a new chat offers.")
    project = ProjectField("slug", queryset=Project.objects.all(), required=False)
    system_prompt = serializers.CharField(required=False, allow_blank=True, trim_whitespace=False, max_length=500_000)
    tools = serializers.ListField(child=serializers.CharField(max_length=200), required=False, max_length=500)
    confirm_tools = serializers.ListField(child=serializers.CharField(max_length=200), required=False, max_length=500)
    warnings = serializers.ListField(child=serializers.CharField(), required=False, help_text="Given after a change.")

    class Meta:
        model = Agent
        fields = _FOR_EVERYONE + _FOR_STAFF

    def to_representation(self, instance: Agent) -> dict[str, Any]:
        whole = super().to_representation(instance)
        if self.context["request"].user.is_staff:
            return whole
        return {name: whole[name] for name in _FOR_EVERYONE}


class ProjectSerializer(serializers.ModelSerializer[Project]):
    class Meta:
        model = Project
        fields = ["slug", "name", "monthly_cost_limit", "retention_days", "hold_days", "is_screened"]


class AgentView(View):
    serializer_class = AgentSerializer

    def store(self, agent: Agent, given: dict[str, Any]) -> dict[str, Any]:
        stored = copy(agent) if agent.pk else None
        given.pop("warnings", None)
        for name, value in given.items():
            setattr(agent, name, value)
        editing.check(agent, stored)
        try:
            editing.save(agent, changed=given)
        except IntegrityError:
            raise Conflict("An agent with this slug has just been made.") from None
        audit.record(self.user, "change" if stored else "add", agent, detail=", ".join(given))
        return {**self.get_serializer(agent).data, "warnings": editing.warnings(agent)}


class Agents(AgentView):
    @extend_schema(operation_id="agents_list", parameters=[OffsetQuery], responses=AgentSerializer(many=True))
    def get(self, request: Request) -> Response:
        agents = lookup.visible_to(self.user) if self.user.is_staff else lookup.usable_by(self.user)
        return self.list_response(agents)

    @extend_schema(responses={201: AgentSerializer})
    def post(self, request: Request) -> Response:
        rights.require(self.user, "add_agent")
        agent = Agent(project=Project.objects.get(slug=DEFAULT_PROJECT))
        return Response(self.store(agent, self.read_body(AgentSerializer)), 201)


class OneAgent(AgentView):
    def get(self, request: Request, slug: str) -> Response:
        return Response(self.get_serializer(get_agent(self.user, slug)).data)

    def patch(self, request: Request, slug: str) -> Response:
        rights.require(self.user, "change_agent")
        agent = get_agent(self.user, slug)
        return Response(self.store(agent, self.read_body(AgentSerializer, agent)))


class Projects(View):
    serializer_class = ProjectSerializer

    @extend_schema(parameters=[OffsetQuery], responses=ProjectSerializer(many=True))
    def get(self, request: Request) -> Response:
        return self.list_response(Project.objects.open_to(self.user).order_by("id"))

    @extend_schema(responses={201: ProjectSerializer})
    def post(self, request: Request) -> Response:
        rights.require(self.user, "add_project")
        project = Project.objects.create(**self.read_body(ProjectSerializer))
        audit.record(self.user, "add", project)
        return Response(self.get_serializer(project).data, 201)

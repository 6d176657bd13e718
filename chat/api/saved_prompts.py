from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from chat.api.base import View
from chat.api.paging import OffsetQuery
from chat.api.schema import Shape
from chat.conversations import saved_prompts
from memory.models import SavedPrompt


class PromptSerializer(Shape):
    id = serializers.CharField(source="key", read_only=True)
    name = serializers.CharField()
    text = serializers.CharField(trim_whitespace=False)
    own = serializers.SerializerMethodField(help_text="False for staff's, which are changed in the admin.")

    def get_own(self, prompt: SavedPrompt) -> bool:
        return prompt.user_id is not None


class Prompts(View):
    serializer_class = PromptSerializer

    @extend_schema(parameters=[OffsetQuery], responses=PromptSerializer(many=True))
    def get(self, request: Request) -> Response:
        return self.list_response(saved_prompts.offered_to(self.user))

    @extend_schema(responses={201: PromptSerializer})
    def post(self, request: Request) -> Response:
        return Response(PromptSerializer(saved_prompts.save(self.user, **self.read_body(PromptSerializer))).data, 201)


class OnePrompt(View):
    serializer_class = PromptSerializer

    def patch(self, request: Request, id: str) -> Response:
        prompt = saved_prompts.get(self.user, id)
        given = {"name": prompt.name, "text": prompt.text} | self.read_body(PromptSerializer, prompt)
        return Response(PromptSerializer(saved_prompts.save(self.user, key=id, **given)).data)

    def delete(self, request: Request, id: str) -> Response:
        saved_prompts.delete(self.user, id)
        return Response(status=204)

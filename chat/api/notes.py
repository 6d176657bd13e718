"""The user's notes."""

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from chat import limits
from chat.agents import lookup
from chat.api.base import View
from chat.api.paging import OffsetQuery, read_query
from chat.api.schema import Shape, Text
from chat.embedding import queries
from chat.notes import keeping
from memory.models import DEFAULT_PROJECT, Note
from memory.values import Json


class NoteSource(Shape):
    chat = serializers.CharField()
    message = serializers.CharField(help_text="The message's metadata.key.")
    quote = serializers.CharField()


class NoteSerializer(serializers.ModelSerializer[Note]):
    id = serializers.CharField(source="key")
    source = serializers.SerializerMethodField()  # type: ignore[assignment]

    class Meta:
        model = Note
        fields = ["id", "text", "created_at", "source", "via"]

    @extend_schema_field(NoteSource(allow_null=True))
    def get_source(self, note: Note) -> Json | None:
        if note.source is None:
            return None
        return {"chat": note.source.chat.session_id, "message": note.source.key, "quote": note.quote}


class NoteText(Shape):
    text = Text(allow_blank=True, help_text=f"At most {limits.NOTE_CHARACTERS} characters.")


class ProjectQuery(Shape):
    project = serializers.SlugField(default=DEFAULT_PROJECT)


class NoteQuery(ProjectQuery, OffsetQuery):
    q = serializers.CharField(default="", allow_blank=True, max_length=limits.QUERY_CHARACTERS)


class Notes(View):
    serializer_class = NoteSerializer

    @extend_schema(operation_id="notes_list", parameters=[NoteQuery], responses=NoteSerializer(many=True))
    def get(self, request: Request) -> Response:
        """Newest first. With `q`: those that match, best first."""
        query = read_query(request, NoteQuery)
        project = lookup.get_project(self.user, query["project"])
        return self.list_response(keeping.listed(self.user, project, queries.one(self.user, query["q"], project.pk)))

    @extend_schema(parameters=[ProjectQuery], request=NoteText, responses={201: NoteSerializer, 200: NoteSerializer})
    def post(self, request: Request) -> Response:
        """Add a note. If one already says this, the answer is 200 with that note."""
        project = lookup.get_project(self.user, read_query(request, ProjectQuery)["project"])
        note = Note(user=self.user, project=project, by_user=True, text=self.read_body(NoteText)["text"])
        stored = keeping.add(note)
        return Response(NoteSerializer(stored).data, 201 if stored is note else 200)


class OneNote(View):
    serializer_class = NoteSerializer

    def get(self, request: Request, id: str) -> Response:
        return Response(NoteSerializer(keeping.get(self.user, id)).data)

    @extend_schema(request=NoteText)
    def patch(self, request: Request, id: str) -> Response:
        """Reword a note. It is then the user's own, and has no source."""
        note = keeping.get(self.user, id)
        edited = keeping.edit(self.user, note.key, self.read_body(NoteText)["text"])
        return Response(NoteSerializer(edited).data)

    def delete(self, request: Request, id: str) -> Response:
        keeping.delete(self.user, id)
        return Response(status=204)


class UndoNote(View):
    @extend_schema(request=None, responses={204: None})
    def post(self, request: Request, id: str) -> Response:
        """Delete a note, and bring back the one that it replaced."""
        keeping.undo(self.user, id)
        return Response(status=204)

"""Folders and documents."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from chat import audit, limits
from chat.accounts import rights
from chat.agents.lookup import get_agent
from chat.api.base import View
from chat.api.paging import OffsetQuery, read_query, rows_needed
from chat.api.schema import Shape, Text
from chat.conversations import chats, folders, holds
from chat.documents import library, remarks
from chat.embedding import queries
from memory import passages, shelves, vectors
from memory.models import Document, Folder, Passage, Readiness
from memory.scope import Scope
from memory.values import Json

MOST_PASSAGES = 200


class FolderSerializer(serializers.ModelSerializer[Folder]):
    id = serializers.CharField(source="key")

    class Meta:
        model = Folder
        fields = ["id", "name", "instructions"]


class FolderChange(Shape):
    name = Text(allow_blank=True)
    instructions = Text(allow_blank=True, required=False)


class DocumentSerializer(serializers.ModelSerializer[Document]):
    id = serializers.CharField(source="key")
    url = serializers.CharField(source="file_url", help_text="Of the original file.")
    notice = serializers.SerializerMethodField(help_text="Why it failed, or what of it could not be read.")

    class Meta:
        model = Document
        fields = ["id", "name", "status", "pages", "tokens", "size", "progress", "notice", "url", "created_at"]

    def get_notice(self, document: Document) -> str:
        return " ".join(remarks.about(document))

    def to_representation(self, document: Document) -> Json:
        """One that is still being embedded is said to be read, although chats already have it by its words."""
        shown = super().to_representation(document)
        for share in vectors.shares_embedded([document]).values():
            shown |= {"status": Readiness.READING.value, "progress": share}
        return shown


class Place(Shape):
    folder = serializers.SlugField(required=False)
    agent = serializers.SlugField(required=False)


class NewDocument(Place):
    file = serializers.FileField(allow_empty_file=True)

    def validate(self, given: dict[str, Any]) -> dict[str, Any]:
        if ("folder" in given) == ("agent" in given):
            raise serializers.ValidationError("Name either a folder or an agent.")
        return given


class DocumentQuery(Place, OffsetQuery):
    chat = serializers.CharField(required=False)


class PassageQuery(DocumentQuery):
    q = serializers.CharField(default="", allow_blank=True, max_length=limits.QUERY_CHARACTERS)


class FoundPassage(Shape):
    document = serializers.CharField()
    name = serializers.CharField()
    page = serializers.IntegerField(allow_null=True)
    text = serializers.CharField()


class Folders(View):
    serializer_class = FolderSerializer

    @extend_schema(operation_id="folders_list", parameters=[OffsetQuery], responses=FolderSerializer(many=True))
    def get(self, request: Request) -> Response:
        return self.list_response(self.user.folders.order_by("id"))

    @extend_schema(request=FolderChange, responses={201: FolderSerializer})
    def post(self, request: Request) -> Response:
        return Response(FolderSerializer(folders.create(self.user, **self.read_body(FolderChange))).data, 201)


class OneFolder(View):
    serializer_class = FolderSerializer

    def get(self, request: Request, id: str) -> Response:
        return Response(FolderSerializer(folders.get(self.user, id)).data)

    @extend_schema(request=FolderChange)
    def patch(self, request: Request, id: str) -> Response:
        folder = folders.get(self.user, id)
        folders.change(folder, **self.read_body(FolderChange, folder))
        return Response(FolderSerializer(folder).data)

    def delete(self, request: Request, id: str) -> Response:
        """Delete it with its documents. Its chats stay."""
        folders.delete(folders.get(self.user, id))
        return Response(status=204)


class Documents(View):
    serializer_class = DocumentSerializer
    parser_classes = (MultiPartParser,)

    @extend_schema(operation_id="documents_list", parameters=[DocumentQuery], responses=DocumentSerializer(many=True))
    def get(self, request: Request) -> Response:
        """Those of the agent, the folder and the chat that are named, or else all of the user's own."""
        query = read_query(request, DocumentQuery)
        places = []
        if "agent" in query:
            places.append(library.readable_by(self.user).filter(agent=get_agent(self.user, query["agent"])))
        if "folder" in query:
            places.append(folders.get(self.user, query["folder"]).documents.all())
        if "chat" in query:
            places.append(library.own(self.user).filter(message__chat=chats.get(self.user, query["chat"])))
        places = places or [library.own(self.user).exclude(message__chat__temporary=True)]
        return self.list_response(sorted((each for place in places for each in place), key=lambda each: each.pk))

    @extend_schema(request=NewDocument, responses={201: DocumentSerializer})
    def post(self, request: Request) -> Response:
        """Add a file, which is then read in the background."""
        given = self.read_body(NewDocument)
        if "agent" in given:
            rights.require(self.user, "change_agent")
        place = get_agent(self.user, given["agent"]) if "agent" in given else folders.get(self.user, given["folder"])
        document = library.add(place, given["file"].name, given["file"].read())
        if document.agent_id:
            audit.record(self.user, "add", document, detail=f"to agent {document.agent_id}")
        return Response(DocumentSerializer(document).data, 201)


class OneDocument(View):
    serializer_class = DocumentSerializer

    def get(self, request: Request, id: str) -> Response:
        return Response(DocumentSerializer(library.get(self.user, id)).data)

    def delete(self, request: Request, id: str) -> Response:
        document = library.get(self.user, id)
        if document.agent_id:
            rights.require(self.user, "change_agent")
            audit.record(self.user, "delete", document, detail=f"of agent {document.agent_id}")
        holds.check_may_go(document)
        library.delete(document)
        return Response(status=204)


class DocumentSearch(View):
    @extend_schema(parameters=[PassageQuery], responses=FoundPassage(many=True))
    def get(self, request: Request) -> Response:
        """Passages of the agent's, the chat's and the folder's documents, or else of all of the user's. Best first."""
        query = read_query(request, PassageQuery)
        documents = self._searched(query)
        asked = queries.one(self.user, query["q"] if documents else "")
        hits = passages.search(self.user, documents, asked, min(rows_needed(query), MOST_PASSAGES))
        return self.get_paginated_response([_found(hit.passage) for hit in self.page_of(hits)])

    def _searched(self, query: Json) -> list[Document]:
        if not query.keys() & {"agent", "folder", "chat"}:
            return list(library.searchable_by(self.user))
        documents: list[Document] = []
        if "agent" in query:
            documents += library.readable_by(self.user).filter(agent=get_agent(self.user, query["agent"]))
        if "folder" in query:
            documents += folders.get(self.user, query["folder"]).documents.all()
        if "chat" in query:
            chat = chats.get(self.user, query["chat"])
            documents += shelves.within_reach(Scope(self.user, chat.agent, chat)).filter(user=self.user)
        return [document for document in documents if document.status == Readiness.READY]


def _found(passage: Passage) -> Json:
    document = passage.document
    return {"document": document.key, "name": document.name, "page": passage.page, "text": passage.text.strip()}

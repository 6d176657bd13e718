from django.urls import include, path
from django.views.generic import TemplateView
from drf_spectacular.views import SpectacularJSONAPIView

from chat.api import agents, chats, documents, files, keys, memory, notes, providers, replies, tokens, usage, users

_V1 = [
    path("token", tokens.Obtain.as_view()),
    path("token/refresh", tokens.Renew.as_view()),
    path("token/revoke", tokens.Revoke.as_view()),
    path("agents", agents.Agents.as_view()),
    path("agents/<slug:slug>", agents.OneAgent.as_view()),
    path("agents/<slug:slug>/chat", replies.SendMessage.as_view()),
    path("agents/<slug:slug>/chat/<str:id>/stream", replies.Resume.as_view()),
    path("projects", agents.Projects.as_view()),
    path("providers", providers.Providers.as_view()),
    path("providers/<slug:name>", providers.OneProvider.as_view()),
    path("models", providers.Models.as_view()),
    path("users", users.Users.as_view()),
    path("users/<int:id>", users.OneUser.as_view()),
    path("me", users.Me.as_view()),
    path("keys", keys.Keys.as_view()),
    path("keys/<slug:id>", keys.OneKey.as_view()),
    path("usage", usage.Usage.as_view()),
    path("chats", chats.Chats.as_view()),
    path("chats/<str:id>", chats.OneChat.as_view()),
    path("chats/<str:id>/messages", chats.Messages.as_view()),
    path("chats/<str:id>/stop", chats.Stop.as_view()),
    path("chats/<str:id>/reports", chats.Reports.as_view()),
    path("chats/<str:id>/export", files.ExportChat.as_view()),
    path("memory/search", memory.MemorySearch.as_view()),
    path("memory/context", memory.NextRequest.as_view()),
    path("memory/summary", memory.OwnSummary.as_view()),
    path("memory/reset", memory.Reset.as_view()),
    path("memory/notes", notes.Notes.as_view()),
    path("memory/notes/<slug:id>", notes.OneNote.as_view()),
    path("memory/notes/<slug:id>/undo", notes.UndoNote.as_view()),
    path("folders", documents.Folders.as_view()),
    path("folders/<slug:id>", documents.OneFolder.as_view()),
    path("documents", documents.Documents.as_view()),
    path("documents/search", documents.DocumentSearch.as_view()),
    path("documents/<slug:id>", documents.OneDocument.as_view()),
    path("files/<slug:key>", files.File.as_view()),
    path("import", files.ImportChats.as_view()),
    path("export", files.Export.as_view()),
]

urlpatterns = [
    path("v1/", include(_V1)),
    path("schema", SpectacularJSONAPIView.as_view(), name="api_schema"),
    path("docs", TemplateView.as_view(template_name="api_docs.html"), name="api_docs"),
]

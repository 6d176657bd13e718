from django.urls import path, re_path

from chat.compatible import completions, mcp_route

urlpatterns = [
    path("v1/chat/completions", completions.create),
    path("v1/models", completions.models),
    path("v1/models/<slug:slug>", completions.models),
    re_path("^v1/", completions.unknown),
    re_path("^mcp/?$", mcp_route.serve),
]

from django.conf import settings
from django.urls import include, path
from django.views.i18n import set_language

from chat.pages import account, conversation, entrance, errors, memory_panel, monitoring, notes, sidebar

urlpatterns = [
    path("", conversation.new_chat, name="new_chat"),
    path("chat/<slug:id>", conversation.chat_page),
    path("chat/<slug:id>/thread", conversation.thread),
    path("chat/<slug:id>/update", conversation.update),
    path("chat/<slug:id>/delete", conversation.delete),
    path("chat/<slug:id>/stop", conversation.stop),
    path("chat/<slug:id>/report", conversation.report),
    path("chat/<slug:id>/export", conversation.export),
    path("chat/<slug:id>/remember", conversation.remember),
    path("memory", memory_panel.panel),
    path("notes", notes.page, name="notes"),
    path("notes/list", notes.listing),
    path("notes/change", notes.change),
    path("notes/reading", notes.read_imported),
    path("local-model", conversation.local_model),
    path("sidebar", sidebar.listing),
    path("search", sidebar.find),
    path("settings", account.settings_page, name="settings"),
    path("settings/instructions", account.instructions, name="instructions"),
    path("settings/import", account.import_chats, name="import"),
    path("settings/export", account.export, name="export"),
    path("settings/delete-chats", account.delete_chats, name="delete_chats"),
    path("settings/delete-account", account.delete_account, name="delete_account"),
    path("usage", account.usage, name="usage"),
    path("setup/<slug:token>", entrance.first_administrator),
    path("language", set_language, name="set_language"),
    path("accounts/signup/", entrance.SignUp.as_view()),
    # allauth has these pages whether or not there is anything behind them.
    *([] if settings.RAWI_MAIL_URL else [path("accounts/email/", errors.not_found)]),
    *([] if settings.RAWI_OIDC_APPS else [path("accounts/3rdparty/", errors.not_found)]),
    path("accounts/", include("allauth.urls")),
    path("metrics", monitoring.metrics),
]

from django.contrib import admin
from django.urls import include, path

from chat.pages import errors

urlpatterns = [
    path("admin/", admin.site.urls),
    path("api/", include("chat.api.urls")),
    path("", include("chat.compatible.urls")),
    path("", include("chat.pages.urls")),
]

handler400 = errors.bad_request
handler403 = errors.forbidden
handler404 = errors.not_found
handler500 = errors.failed

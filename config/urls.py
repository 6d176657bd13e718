from django.contrib import admin
from django.urls import include, path

from chat.pages import errors

urlpatterns = [
    path("admin/", admin.site.urls),
    path("api/", include("chat.api.urls")),
    path("", include("chat.pages.urls")),
]

handler400, handler403, handler404, handler500 = errors.bad_request, errors.forbidden, errors.not_found, errors.failed

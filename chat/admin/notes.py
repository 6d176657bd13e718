"""A user's notes and standing instructions, as staff read them."""

from django.contrib.admin import AdminSite
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.template.response import TemplateResponse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_GET

from chat import audit
from chat.accounts import rights
from chat.admin.base import actor, may_read_transcripts
from memory.models import Note, User


@require_GET
def page(request: HttpRequest, site: AdminSite, user_id: int) -> HttpResponse:
    if not may_read_transcripts(request) or not rights.reaches(actor(request), user_id):
        raise PermissionDenied
    owner = get_object_or_404(User, pk=user_id)
    audit.record(actor(request), "read-notes", owner, owner.pk)
    notes = Note.objects.filter(user=owner).current().with_sources().select_related("project").newest_first()
    context = {"title": _("Notes of %(username)s") % {"username": owner.username}, "owner": owner, "notes": notes}
    return TemplateResponse(request, "admin/notes.html", site.each_context(request) | context)

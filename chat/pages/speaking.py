"""Takes what the message box has recorded."""

from django.http import HttpRequest, HttpResponse
from django.utils.html import escape

from chat import dictation
from chat.conversations import admission
from chat.pages.base import scope_in, signed_in, whole_number
from memory.models import User
from memory.storage import writing


@signed_in("POST")
def dictate(request: HttpRequest, user: User) -> HttpResponse:
    scope = scope_in(request.GET, user)
    with writing(user.pk):
        admission.admit_message(user, scope.agent)  # it costs money too, and so has a message's limits
    upload = request.FILES.get("file")
    audio, media_type = (upload.read(), upload.content_type or "") if upload else (b"", "")
    return HttpResponse(escape(dictation.transcribe(scope, audio, media_type, whole_number(request, "seconds") or 0)))

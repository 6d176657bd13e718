"""Where a user is signed in, to the pages and to the API, and ending that."""

import re
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from django.contrib import auth
from django.contrib.sessions.models import Session
from django.db import DatabaseError
from django.http import HttpRequest
from django.utils import timezone
from django.utils.translation import gettext as _

from chat.accounts import credentials, tokens
from chat.errors import NotFound
from memory.models import Browser, User
from memory.models.fields import new_key
from memory.storage import writing
from memory.values import clean

SEEN_PRECISION_SECONDS = 600  # so that not every page is a write
_SEEN = "seen"  # in a session: its key and the time, when its Browser was last written
# Each names those after it too, so the first that matches is the one.
_BROWSERS = {"Edg": "Edge", "OPR": "Opera", "Firefox": "Firefox", "FxiOS": "Firefox", "Chrome": "Chrome"}
_BROWSERS |= {"CriOS": "Chrome", "Safari": "Safari"}
_SYSTEMS = {"iPhone": "iPhone", "iPad": "iPad", "Android": "Android", "CrOS": "ChromeOS", "Windows": "Windows"}
_SYSTEMS |= {"Macintosh": "macOS", "Linux": "Linux"}


@dataclass(frozen=True)
class Device:
    id: str
    kind: str  # "browser" or "api"
    program: str
    address: str
    seen_at: datetime | None
    session_key: str = ""


def origin_of(request: HttpRequest) -> dict[str, str]:
    """Say which program a request comes from, and from where."""
    told = clean(request.headers.get("User-Agent", ""))[:500]
    named = [next((name for mark, name in names.items() if mark in told), "") for names in (_BROWSERS, _SYSTEMS)]
    program = ", ".join(filter(None, named)) if named[0] else re.split(r"[\s/]", told)[0][:100]
    return {"program": program, "address": request.META.get("REMOTE_ADDR", "")[:45]}


def note_visit(request: HttpRequest, user: User) -> None:
    session = request.session
    seen_as, seen_at = session.get(_SEEN, ("", 0))
    if seen_as == session.session_key and time.time() - seen_at < SEEN_PRECISION_SECONDS:
        return
    with suppress(DatabaseError), writing(user.pk):  # a full disk is no reason to refuse a page
        seen = origin_of(request) | {"user": user, "seen_at": timezone.now()}
        Browser.objects.update_or_create(session_id=session.session_key, defaults=seen)
        session[_SEEN] = (session.session_key, time.time())


def of(user: User) -> list[Device]:
    """List them, the last used first."""
    now = timezone.now()
    browsers = user.browsers.filter(session__expire_date__gt=now).select_related("session")
    found = [
        Device(each.key, "browser", each.program, each.address, each.seen_at, each.session_id)
        for each in browsers
        if each.session.get_decoded().get(auth.HASH_SESSION_KEY) == user.get_session_auth_hash()
    ]
    of_the_api = user.token_sessions.filter(expires_at__gt=now, password_mark__in=("", tokens.password_mark(user)))
    found += [Device(each.key, "api", each.program, each.address, each.seen_at) for each in of_the_api]
    return sorted(found, key=lambda device: device.seen_at or user.date_joined, reverse=True)


def end(user: User, device_id: str) -> None:
    with writing(user.pk):
        sessions = Session.objects.filter(pk__in=user.browsers.filter(key=clean(device_id)).values("session"))
        if not (sessions.delete()[0] or user.token_sessions.filter(key=clean(device_id)).delete()[0]):
            raise NotFound(_("That device is signed out already."), "device_not_found")
        credentials.recheck_streams(user)


def end_all_but(request: HttpRequest, user: User) -> None:
    """Sign out everywhere else, even where Rawi has no record of the device. Keys go on working."""
    with writing(user.pk):
        user.token_sessions.all().delete()
        user.browsers.exclude(session=request.session.session_key).delete()
        user.session_salt = new_key()
        user.save(update_fields=["session_salt"])
        # Stored with the salt, or this browser's own socket would find itself signed out in between.
        request.session[auth.HASH_SESSION_KEY] = user.get_session_auth_hash()
        request.session.save()
        credentials.recheck_streams(user)

"""Every route has a stated rule, and keeps it for a visitor, a user, a stranger and a moderator."""

import re

import pytest
from django.db import transaction
from django.urls import URLResolver, get_resolver

from chat import audit
from memory.models import Chat, Message
from tests.staff.conftest import signed_in

ANYONE = {"visitor", "owner", "stranger", "moderator"}
USERS, OWNER, MODERATOR, ADMINISTRATORS = ANYONE - {"visitor"}, {"owner"}, {"moderator"}, set()

# A route is a pattern here, in full. The rule says who gets in; "write" is for other methods than GET.
RULES = {
    r"api/(schema|docs)|api/v1/token(/refresh|/revoke)?|language|admin/log(in|out)/": ANYONE,
    r"accounts/(login|logout|signup|inactive|confirm-email|login/code/confirm)/": ANYONE,
    r"accounts/password/reset/(done/|key/done/)?|accounts/(3rdparty|social)/(login/cancelled|login/error|signup)/": ANYONE,
    r"accounts/\^(confirm-email|password/reset/key)/.*|accounts/social/connections/": ANYONE,
    r"accounts/(email|password/change|password/set|3rdparty)/": USERS,
    r"accounts/reauthenticate/(code/(confirm/)?)?": USERS,
    r"|memory|local-model|sidebar|search|usage|settings(/(import|export|delete-chats|delete-account))?": USERS,
    r"api/v1/(me|chats|memory/search|import|export|agents/<slug:slug>/chat(/<str:id>/stream)?)": USERS,
    r"api/v1/(agents(/<slug:slug>)?|projects)": {"read": USERS, "write": ADMINISTRATORS},
    r"chat/<slug:id>(/(thread|update|delete|stop|report|export))?": OWNER,
    r"api/v1/chats/<str:id>(/(messages|stop|reports|export))?": OWNER,
    r"api/v1/files/<slug:key>": OWNER | MODERATOR,
    r"api/v1/users(/<int:id>)?": {"read": MODERATOR, "write": ADMINISTRATORS},
    r"admin/(|password_change/(done/)?|jsi18n/|\^\(\?P<app_label>.*)": MODERATOR,
    r"admin/memory/(chat|report)/(<path:object_id>/(history/|change/)?)?|admin/memory/chat/<path:object_id>/delete/": MODERATOR,
    r"admin/memory/(user|auditentry)/(<path:object_id>/(history/)?)?": MODERATOR,
    r"admin/memory/(user|auditentry)/<path:object_id>/change/": {"read": MODERATOR, "write": ADMINISTRATORS},
    r"admin/memory/(chat|report|user|auditentry)/(add/|<path:object_id>/delete/|<id>/password/)": ADMINISTRATORS,
    r"admin/(auth/group|memory/(agent|project|modelcall))/(add/|<path:object_id>/((history|delete|change)/)?)?": ADMINISTRATORS,
    r"admin/(dashboard/(usage.csv)?|memory/agent/<int:pk>/versions/|autocomplete/|r/.*|\(\?P<url>\.\*\)\$)": ADMINISTRATORS,
    r"metrics|setup/<slug:token>": ADMINISTRATORS,  # they need a secret, which nobody here has
}


def routes(patterns=None, prefix=""):
    for entry in patterns or get_resolver().url_patterns:
        if isinstance(entry, URLResolver):
            yield from routes(entry.url_patterns, prefix + str(entry.pattern))
        else:
            yield prefix + str(entry.pattern)


def address(route, cast):
    entry = audit.record(cast.administrator, "read")
    owned = {"chat": cast.chat, "report": cast.report, "user": cast.owner, "modelcall": cast.call, "auditentry": entry}
    owned |= {"agent": cast.chat.agent, "project": cast.chat.agent.project, "group": cast.moderator.groups.get()}
    pk = next((target.pk for name, target in owned.items() if f"/{name}/" in route), cast.owner.pk)
    values = {
        r"<\w+:slug>": "anthropic",
        r"<(slug|str):id>": "c",
        r"<slug:key>": cast.file.key,
        r"\(\?P<app_label>.*?\)": "memory",
    }
    values |= {r"\(\?P<\w+>.*?\)": "x", r"<[\w:]+>": str(pk), r"[\^$]": ""}
    for pattern, value in values.items():
        route = re.sub(pattern, value, route)
    return f"/{route}?agent=anthropic"


def gets_in(user, method, url):
    """None if the route does not take this method."""
    with transaction.atomic():
        client = signed_in(user)
        body = {"data": "{}", "content_type": "application/json"} if url.startswith("/api/") and method != "GET" else {}
        response = client.generic(method, url, **body)
        if response.status_code == 302 and response.url.endswith("/change/"):
            response = client.get(response.url)
        transaction.set_rollback(True)
    assert response.status_code < 500
    sent_to_sign_in = response.status_code == 302 and re.search(r"/login/\?next=", response.url)
    return (
        None
        if response.status_code == 405
        else not (sent_to_sign_in or response.status_code in (403, 404) or response.status_code == 401)
    )


@pytest.mark.parametrize("route", list(routes()))
def test_a_route_keeps_its_rule(cast, route, monkeypatch):
    monkeypatch.setattr("memory.storage.scrub", lambda: None)  # it cannot run inside the test's transaction
    rule = next((rule for pattern, rule in RULES.items() if re.fullmatch(pattern, route)), None)
    assert rule is not None, "state who may use this route in RULES"
    url = address(route, cast)
    for method in ("GET", "POST", "PATCH", "DELETE") if route.startswith("api/") else ("GET", "POST"):
        allowed = rule["read" if method == "GET" else "write"] if isinstance(rule, dict) else rule
        outcomes = {who: gets_in(getattr(cast, who, None), method, url) for who in ANYONE}
        admitted = {who for who, outcome in outcomes.items() if outcome}
        assert admitted <= allowed, method
        if (
            allowed != ANYONE and None not in outcomes.values() and "reauthenticate" not in route
        ):  # it needs a pending step
            assert admitted == allowed, method
    assert Chat.objects.count() == 1 and Message.objects.count() == 2

"""Every route has a stated rule, and keeps it for a visitor, a user, a stranger, a moderator and an administrator."""

import re
from copy import deepcopy

import pytest
from django.contrib.auth.models import Group
from django.db import transaction
from django.urls import URLResolver, get_resolver

from chat import audit
from chat.accounts import keys, tokens
from memory.models import (
    Chat,
    Embedding,
    Features,
    HeldChat,
    Invitation,
    KnownModel,
    Message,
    Recipient,
    SavedPrompt,
    Site,
    StoredProvider,
)
from tests.staff.conftest import signed_in
from tests.support.processes import free_port

ADMINISTRATOR = {"administrator"}
STAFF = {"moderator", "administrator"}
OWNER = {"owner"}
USERS = {"owner", "stranger"} | STAFF
ANYONE = {"visitor"} | USERS
NOBODY = set()

NOWHERE = f"http://127.0.0.1:{free_port()}"

# A route is a pattern here, in full. The rule says who gets in; "write" is for other methods than GET.
RULES = {
    r"api/(schema|docs)|api/v1/token(/refresh|/revoke)?|language|admin/log(in|out)/": ANYONE,
    r"accounts/(login|logout|signup|inactive|confirm-email|login/code/confirm)/": ANYONE,
    r"accounts/password/reset/(done/|key/done/)?|accounts/(3rdparty|social)/(login/cancelled|login/error|signup)/": ANYONE,
    r"accounts/\^(confirm-email|password/reset/key)/.*|accounts/social/connections/": ANYONE,
    r"accounts/password/(change|set)/": USERS,
    r"accounts/(email|3rdparty)/": NOBODY,  # until mail or single sign-on is set up
    r"accounts/reauthenticate/(code/(confirm/)?)?": USERS,
    r"|memory|local-model|sidebar|search|usage|settings(/(import|export|delete-chats|delete-account|instructions|keys))?": USERS,
    r"api/v1/(keys|usage)": USERS,
    r"api/v1/keys/<slug:id>": OWNER,
    r"admin/memory/apikey/(<path:object_id>/(history/)?)?": STAFF,
    r"admin/memory/apikey/<path:object_id>/change/": {"read": STAFF, "write": NOBODY},
    r"admin/memory/apikey/(add/|<path:object_id>/delete/)": NOBODY,
    r"notes(/(list|change|reading))?|api/v1/memory/(context|summary|reset|notes)": USERS,
    r"api/v1/memory/notes/<slug:id>(/undo)?": OWNER,
    r"admin/memory/chat/notes/<int:user_id>/": STAFF,
    r"api/v1/(me|chats|memory/search|import|export|agents/<slug:slug>/chat(/<str:id>/stream)?)": USERS,
    r"api/v1/(agents(/<slug:slug>)?|projects)": {"read": USERS, "write": ADMINISTRATOR},
    r"chat/<slug:id>(/(thread|update|delete|stop|report|export|remember|usage))?": OWNER,
    r"api/v1/chats/<str:id>(/(messages|stop|reports|export))?": OWNER,
    r"folders|api/v1/(folders|documents(/search)?)": USERS,
    r"folders/<slug:id>(/(delete|documents))?|documents/<slug:address>(/scan)?": OWNER,
    r"api/v1/(folders|documents)/<slug:id>": OWNER,
    r"api/v1/files/<slug:key>": OWNER | STAFF,
    r"api/v1/users(/<int:id>)?": {"read": STAFF, "write": ADMINISTRATOR},
    r"admin/(|password_change/(done/)?|jsi18n/|\^\(\?P<app_label>.*)": STAFF,
    r"admin/memory/(chat|report)/(<path:object_id>/(history/|change/)?)?|admin/memory/chat/<path:object_id>/delete/": STAFF,
    r"admin/memory/(user|auditentry)/(<path:object_id>/(history/)?)?": STAFF,
    r"admin/memory/user/<path:object_id>/change/": {"read": STAFF, "write": ADMINISTRATOR},
    r"admin/memory/user/(add/|<path:object_id>/delete/|<id>/password/)": ADMINISTRATOR,
    # Records, which nobody may make, change or delete.
    r"admin/memory/auditentry/<path:object_id>/change/": {"read": STAFF, "write": NOBODY},
    r"admin/memory/modelcall/<path:object_id>/change/": {"read": ADMINISTRATOR, "write": NOBODY},
    r"admin/memory/(chat|report|auditentry|modelcall)/(add/|<path:object_id>/delete/)": NOBODY,
    r"admin/memory/project/<path:object_id>/delete/": NOBODY,  # the cast has only the default project
    r"admin/(auth/group|memory/(agent|project|modelcall))/(add/|<path:object_id>/((history|delete|change)/)?)?": ADMINISTRATOR,
    r"admin/memory/embedding/(<path:object_id>/((history|change)/)?)?": ADMINISTRATOR,
    r"admin/memory/embedding/(add/|<path:object_id>/delete/)": NOBODY,
    r"api/v1/providers(/<slug:name>)?": ADMINISTRATOR,
    r"api/v1/models": {"read": USERS, "write": ADMINISTRATOR},
    r"model-menu|presence|prompt-menu|selection(/delete)?|settings/(prompts|shares)|api/v1/(prompts|shares)": USERS,
    r"chat/<slug:id>/(print|share)|api/v1/(chats/<str:id>/(share|ratings)|(prompts|shares)/<slug:id>)": OWNER,
    r"chat/<slug:id>/rate": OWNER,
    r"share/<slug:token>(/continue|/files/<slug:key>)?": USERS,
    r"preview|manifest.webmanifest|service-worker.js": ANYONE,
    r"dictation": NOBODY,  # until it is set up
    r"admin/memory/savedprompt/(add/|<path:object_id>/((history|delete|change)/)?)?": ADMINISTRATOR,
    r"admin/memory/features/(<path:object_id>/((history|change)/)?)?": ADMINISTRATOR,
    r"admin/memory/features/(add/|<path:object_id>/delete/)": NOBODY,
    r"admin/memory/storedprovider/(add/|<path:object_id>/((history|delete|change)/)?)?": ADMINISTRATOR,
    r"admin/memory/storedprovider/test/": {"read": NOBODY, "write": ADMINISTRATOR},
    r"admin/memory/knownmodel/(add/|of/<slug:provider>/|<path:object_id>/((history|change)/)?)?": ADMINISTRATOR,
    r"admin/memory/knownmodel/<path:object_id>/delete/": NOBODY,
    r"admin/(dashboard/(usage.csv)?|memory/agent/<int:pk>/(versions|documents)/)": ADMINISTRATOR,
    r"admin/(autocomplete/|r/.*|\(\?P<url>\.\*\)\$)": NOBODY,  # Django's own, which lead nowhere here
    r"terms|site/(logo|style.css)|(welcome|join)/<slug:\w+>": NOBODY,  # until they are set up, or without their secret
    r"accounts/2fa/(authenticate/)?": ANYONE,
    r"settings/security|api/v1/devices|accounts/2fa/(reauthenticate|totp/activate|recovery-codes/generate)/": USERS,
    r"accounts/2fa/(totp/deactivate/|recovery-codes/(download/)?)": NOBODY,  # who has no second factor
    r"api/v1/devices/<slug:id>": OWNER,
    r"api/v1/groups(/<int:id>)?": {"read": STAFF, "write": ADMINISTRATOR},
    r"api/v1/users/import|admin/memory/user/import/": ADMINISTRATOR,
    r"admin/memory/(invitation|rule|recipient)/(add/|<path:object_id>/((history|delete|change)/)?)?": ADMINISTRATOR,
    r"admin/memory/site/(<path:object_id>/((history|change)/)?)?": ADMINISTRATOR,
    r"admin/memory/site/(add/|<path:object_id>/delete/)|admin/memory/heldchat/add/": NOBODY,
    r"admin/memory/heldchat/(files/<int:pk>/|<path:object_id>/((history|delete|change)/)?)?": STAFF,
    r"metrics|setup/<slug:token>": NOBODY,  # they need a secret, which nobody here has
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
    owned |= {"embedding": Embedding.get(), "knownmodel": KnownModel.objects.get_or_create(provider="anthropic")[0]}
    owned["storedprovider"] = StoredProvider.objects.get_or_create(name="lab", kind="compatible", url=NOWHERE)[0]
    owned["apikey"] = keys.make(cast.owner, "A key")
    owned |= {"features": Features.objects.create(pk=1), "savedprompt": SavedPrompt.objects.create(name="Staff's")}
    project = cast.chat.agent.project
    owned |= {"site": Site.objects.create(pk=1), "rule": project.rules.create(name="Rule", phrases="x")}
    owned["invitation"] = Invitation.objects.create(group=Group.objects.create(name="7A"))
    owned["recipient"] = Recipient.objects.create(webhook=NOWHERE)
    owned["heldchat"] = HeldChat.objects.create(project=project, is_of_staff=False, was_locked=True, until=entry.at)
    held_file = owned["heldchat"].files.create(name="a.txt", media_type="text/plain", data=b"x")
    tokens.issue(cast.owner)
    link = cast.chat.shares.create(end=cast.reply, with_files=True)
    pk = next((target.pk for name, target in owned.items() if f"/{name}/" in route), cast.owner.pk)
    values = {
        r"<\w+:slug>": "anthropic",
        r"(?<=notes/)<slug:id>": cast.note.key,
        r"(?<=devices/)<slug:id>": cast.owner.token_sessions.get().key,
        r"(?<=groups/)<int:id>": str(owned["group"].pk),
        r"(?<=heldchat/files/)<int:pk>": str(held_file.pk),
        r"(?<=keys/)<slug:id>": owned["apikey"].key,
        r"(?<=prompts/)<slug:id>": cast.owner.saved_prompts.create(name="Own", text="Text").key,
        r"(?<=shares/)<slug:id>|(?<=share/)<slug:token>": link.key,
        r"(?<=folders/)<slug:id>": cast.folder.key,
        r"(?<=documents/)<slug:id>": cast.document.key,
        r"<slug:(name|provider)>": "lab",
        r"<slug:address>": cast.document.address,
        r"<(slug|str):id>": "c",
        r"<int:user_id>": str(cast.owner.pk),
        r"<slug:key>": cast.file.key,
        r"\(\?P<app_label>.*?\)": "memory",
    }
    values |= {r"\(\?P<\w+>.*?\)": "x", r"<[\w:]+>": str(pk), r"[\^$]": ""}
    for pattern, value in values.items():
        route = re.sub(pattern, value, route)
    return f"/{route}?agent=anthropic"


def attempt(who, client, method, url):
    """Say whether the client gets in, or None if the route does not take this method. Nothing stays changed."""
    cookies = deepcopy(client.cookies)
    with transaction.atomic():
        body = {"data": "{}", "content_type": "application/json"} if url.startswith("/api/") and method != "GET" else {}
        if "/rate?" in url:
            key = Message.objects.get(role="assistant").key
            body = {"data": f"message={key}", "content_type": "application/x-www-form-urlencoded"}
        response = client.generic(method, url, **body)
        if response.status_code == 302 and response.url.endswith("/change/"):
            response = client.get(response.url)
        sent_to_sign_in = response.status_code == 302 and re.search(r"/login/\?next=", response.url)
        is_refused = sent_to_sign_in or response.status_code in (401, 403, 404)
        if is_refused or method == "GET":  # checked here, since the rollback would hide it
            assert (Chat.objects.count(), Message.objects.count()) == (1, 2), f"{method} by {who} changed the chats"
        transaction.set_rollback(True)
    client.cookies = cookies
    assert response.status_code < 500
    return None if response.status_code == 405 else not is_refused


# These answer on the server's own threads, so tests/server/test_keys.py has their rule.
BY_KEY = re.compile(r"\^?(v1/|mcp)")


@pytest.mark.parametrize("route", [route for route in routes() if not BY_KEY.match(route)])
def test_a_route_keeps_its_rule(cast, route):
    rule = next((rule for pattern, rule in RULES.items() if re.fullmatch(pattern, route)), None)
    assert rule is not None, "state who may use this route in RULES"
    url = address(route, cast)
    clients = {who: signed_in(getattr(cast, who, None)) for who in ANYONE}
    for method in ("GET", "POST", "PUT", "PATCH", "DELETE") if route.startswith("api/") else ("GET", "POST"):
        allowed = rule["read" if method == "GET" else "write"] if isinstance(rule, dict) else rule
        outcomes = {who: attempt(who, client, method, url) for who, client in clients.items()}
        admitted = {who for who, outcome in outcomes.items() if outcome}
        assert admitted <= allowed, method
        takes_the_method = None not in outcomes.values()
        needs_a_pending_step = "reauthenticate" in route
        if takes_the_method and allowed != ANYONE and not needs_a_pending_step:
            assert admitted == allowed, method

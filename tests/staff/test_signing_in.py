"""The second factor, the terms, and invitations to groups that carry rights."""

import pytest
from allauth.mfa.models import Authenticator
from django.contrib.auth.models import Group, Permission
from django.core.management import call_command
from django.utils import timezone

from chat import site
from chat.accounts import tokens
from chat.errors import Refusal
from chat.people import groups, invitations
from memory.models import Invitation, Site, User
from tests.staff.conftest import signed_in
from tests.support.client import PASSWORD
from tests.support.schools import code_for

ACTIVATE = "/accounts/2fa/totp/activate/"


@pytest.fixture
def head(cast):
    cast.administrator.set_password(PASSWORD)
    cast.administrator.save()
    return cast.administrator


def by_password(path="/accounts/login/"):
    client = signed_in(None)
    return client, client.post(path, {"login": "administrator", "username": "administrator", "password": PASSWORD})


def token(**more):
    given = {"username": "administrator", "password": PASSWORD, **more}
    answer = signed_in(None).post("/api/v1/token", given, "application/json").json()
    return answer["error"]["code"] if "error" in answer else "given"


def set_up(client):
    secret = client.get(ACTIVATE).context["form"].secret
    codes = client.post(ACTIVATE, {"code": code_for(secret)}, follow=True).context["unused_codes"]
    return secret, codes


def test_a_second_factor_covers_the_pages_the_admin_and_tokens(head):
    secret, codes = set_up(by_password()[0])
    assert secret not in str(list(Authenticator.objects.values()))

    for path, code in (("/accounts/login/", code_for(secret, 1)), ("/admin/login/", codes[0])):
        client, answer = by_password(path)
        assert (answer.url, client.get("/admin/").status_code) == ("/accounts/2fa/authenticate/", 302)
        client.post(answer.url, {"code": code})
        assert client.get("/admin/").status_code == 200
    tries = [token(), token(code=codes[0]), token(code=codes[1]), token(code=codes[1])]
    assert tries == ["code_required", "wrong_code", "given", "wrong_code"]
    assert [token(code="000000") for _ in range(6)][-1] == "too_many_attempts"


def test_it_takes_the_password_again_unless_there_is_none(head, cast):
    assert signed_in(head).get(ACTIVATE).url.startswith("/accounts/reauthenticate/")
    assert not cast.moderator.has_usable_password()
    assert signed_in(cast.moderator).get(ACTIVATE).status_code == 200


def test_under_another_secret_key_no_code_works_until_it_is_removed(head, settings):
    secret, _codes = set_up(by_password()[0])
    settings.SECRET_KEY = "another" * 8
    assert [token(code=code_for(each, 1)) for each in (secret, "")] == ["wrong_code"] * 2
    call_command("remove_second_factor", "administrator")
    assert token() == "given"


def test_staff_who_must_have_one_can_only_set_it_up(head, cast, monkeypatch):
    earlier = signed_in(head)
    key = {"Authorization": f"Bearer {earlier.post('/api/v1/keys', {'name': 'k'}, 'application/json').json()['key']}"}
    monkeypatch.setattr(site, "stored", Site(staff_need_second_factor=True))
    client, _answer = by_password()
    assert {client.get(path).url for path in ("/admin/", "/admin/memory/user/", "/", "/settings/keys")} == {ACTIVATE}
    assert (token(), earlier.get("/api/v1/users").status_code) == ("no_second_factor", 401)
    assert earlier.get("/api/v1/users", headers=key).status_code == 401
    assert signed_in(cast.owner).get("/").status_code == 200
    set_up(client)
    assert earlier.get("/api/v1/users", headers=key).status_code == 200
    client.post("/accounts/2fa/totp/deactivate/")
    assert client.get("/admin/").status_code == 200


def test_terms_come_first_and_again_when_staff_ask(head, cast, monkeypatch):
    monkeypatch.setattr(site, "stored", Site(terms="Be **kind**. <script>"))
    with pytest.raises(Refusal, match="terms have changed"):
        tokens.refresh(tokens.issue(cast.owner)["refresh"])
    client = signed_in(cast.owner)
    page = client.get("/chat/c", follow=True)
    assert "<strong>kind</strong>. &lt;script&gt;" in page.text
    assert client.get("/settings/export").status_code == 200
    assert client.post("/terms?next=//elsewhere.example", {"version": "1"}).url == "/"
    assert client.get("/chat/c").status_code == 200
    site.stored.terms_version = 2
    assert client.post("/terms", {"version": "1"}).status_code == 200
    assert client.get("/sidebar", headers={"X-Requested-With": "fetch"}).status_code == 403
    assert [token(), token(accept_terms=True), token()] == ["terms_not_accepted", "given", "given"]


def test_an_invitation_gives_rights_only_from_an_administrator(cast):
    cast.moderator.user_permissions.set(Permission.objects.filter(codename__endswith="_invitation"))
    group, desk, user = Group.objects.create(name="7A"), signed_in(cast.moderator), signed_in(cast.owner)
    fields = {"max_uses": 5, "expires_at_0": "2099-01-01", "expires_at_1": "00:00"}
    for each in (cast.moderator.groups.get(), group):
        desk.post("/admin/memory/invitation/add/", fields | {"group": each.pk})
    link = invitations.path_of(Invitation.objects.get())
    assert [user.get(path).status_code for path in (link, f"{link}0")] == [200, 404]
    group.permissions.add(Permission.objects.get(codename="read_transcript"))
    assert user.post(link).status_code == 404
    Invitation.objects.update(made_by=cast.administrator)
    assert user.get(link).status_code == 200
    Invitation.objects.update(expires_at=timezone.now())
    assert "has expired" in user.post(link).text
    assert not cast.owner.groups.exists()


def test_a_claim_takes_no_group_that_an_invitation_gave(cast):
    guests, listed = (Group.objects.create(name=name) for name in ("Guests", "7A"))
    cast.owner.groups.add(listed)
    invitations.accept(invitations.path_of(Invitation.objects.create(group=guests)).rpartition("/")[2], cast.owner)
    groups.follow_claim(User.objects.get(pk=cast.owner.pk), [])
    assert list(cast.owner.groups.all()) == [guests]

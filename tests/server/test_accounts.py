"""Signing up, single sign-on and password resets."""

import re
from urllib.parse import urlsplit

import pytest

from tests.support.client import PASSWORD, PageSession
from tests.support.identity import IdentityProvider, MailServer, serving


def is_signed_in(session):
    return session.open("/settings", allow_redirects=False).status_code == 200


def reset_with(server, link, username):
    session, new = PageSession(server.url), "another-long-password"
    form = urlsplit(session.open(link).url).path
    session.submit(form, password1=new, password2=new)
    session.submit("/accounts/login/", login=username, password=new)
    assert is_signed_in(session)
    assert "password1" not in PageSession(server.url).open(link).text


@pytest.mark.parametrize("mode", ["open", "approval", "closed"])
def test_passwords_and_single_sign_on_both_obey_the_signup_setting(own_server, mode):
    with serving(IdentityProvider) as identity:
        sso = {
            "RAWI_OIDC_URL": f"http://127.0.0.1:{identity.server_address[1]}",
            "RAWI_OIDC_CLIENT_ID": "rawi",
            "RAWI_OIDC_CLIENT_SECRET": "s",
        }
        server = own_server(RAWI_SIGNUP=mode, **sso).start()
        by_password, by_sso = PageSession(server.url), PageSession(server.url)
        assert "Continue with Single sign-on" in by_sso.open("/accounts/login/").text
        by_password.submit("/accounts/signup/", username="sami", password1=PASSWORD)
        by_sso.submit("/accounts/oidc/sso/login/")
        assert is_signed_in(by_password) == is_signed_in(by_sso) == (mode == "open")
        assert len(server.sql("SELECT id FROM ai_users")) == (0 if mode == "closed" else 2)
        if mode == "approval":
            waiting = [pk for (pk,) in server.sql("SELECT id FROM ai_users WHERE awaiting_approval")]
            server.administrator().browser_session().submit(
                "/admin/memory/user/", action="activate", _selected_action=waiting
            )
            by_password.submit("/accounts/login/", login="sami", password=PASSWORD)
            by_sso.submit("/accounts/oidc/sso/login/")
            assert is_signed_in(by_password)
            assert is_signed_in(by_sso)


def test_a_reset_by_mail(own_server):
    with serving(MailServer) as mail:
        server = own_server(RAWI_MAIL_URL=f"smtp://127.0.0.1:{mail.server_address[1]}").start()
        user = server.administrator().new_user(email="noor@example.org")
        PageSession(server.url).submit("/accounts/password/reset/", email="noor@example.org")
        reset_with(server, re.search(r"/accounts/password/reset/key/\S+", mail.received[0])[0], user.username)


def test_without_mail_a_reset_is_by_a_link_from_staff(user, staff, server):
    assert "Ask an administrator" in PageSession(server.url).open("/accounts/password/reset/").text
    links = staff.browser_session().submit("/admin/memory/user/", action="reset_link", _selected_action=user.id)
    reset_with(server, re.search(r"/accounts/password/reset/key/[^<]+", links.text)[0], user.username)

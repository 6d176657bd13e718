"""Signing up, single sign-on and password resets."""

import re
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from tests.support.client import PASSWORD, PageSession, fresh
from tests.support.identity import IdentityProvider, MailServer, serving
from tests.support.processes import until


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


def twice_at_once(server, path):
    """Post a sign-up form as a double click does, and return where each answer leads."""
    given = {"username": fresh("noor"), "password1": PASSWORD}
    sessions = [PageSession(server.url), PageSession(server.url)]
    for session in sessions:
        session.open("/accounts/login/")
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda session: session.submit(path, **given), sessions))
    assert server.sql(f"SELECT count(*) FROM ai_users WHERE username = '{given['username']}'") == [(1,)]
    return answers


def test_a_double_click_makes_one_account_and_the_wait_for_approval_reads_as_a_success(server, staff):
    for _ in range(3):
        assert ["Your account is made" in answer.text for answer in twice_at_once(server, "/accounts/signup/")] == [
            True
        ] * 2
    taken = PageSession(server.url).submit("/accounts/signup/", username=staff.username, password1="not-their-password")
    assert "already exists" in taken.text


def test_wanting_a_taken_name_does_not_lock_its_owner_out(server, user):
    server.sql(f"UPDATE ai_users SET date_joined = '2020-01-01' WHERE id = {user.id}")
    for _ in range(6):
        PageSession(server.url).submit("/accounts/signup/", username=user.username, password1="a newcomer's own")
    assert (
        PageSession(server.url).submit("/accounts/login/", login=user.username, password=PASSWORD).url
        == f"{server.url}/"
    )


def test_a_way_in_leads_home_for_whoever_is_in_already(server, user):
    session = user.browser_session()
    assert (
        session.post(f"{server.url}/accounts/signup/", data={"csrfmiddlewaretoken": "x" * 64}).url == f"{server.url}/"
    )
    assert session.open("/accounts/login/?next=/chat/anothers").url == f"{server.url}/"


@pytest.mark.parametrize("signed_up_first", [False, True])
def test_the_first_account_despite_a_double_click_or_an_early_sign_up(own_server, signed_up_first):
    server = own_server().start()
    link = until(lambda: re.search(r"/setup/\w+", server.log), "the link")[0]
    if signed_up_first:
        session, given = PageSession(server.url), {"username": "noor", "password1": PASSWORD}
        assert "open the setup link" in session.submit("/accounts/signup/", **given).text
        answers = [session.submit(link, **given)]
    else:
        answers = twice_at_once(server, link)
    assert {answer.url for answer in answers} == {f"{server.url}/"}
    assert server.sql("SELECT count(*) FROM ai_users WHERE is_superuser AND is_active") == [(1,)]


def test_a_mail_or_sign_on_server_that_is_down_is_named(own_server):
    with socket.socket() as closed:  # bound, and so ours, but it takes no connection
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        sso = {"RAWI_OIDC_URL": f"http://{address}", "RAWI_OIDC_CLIENT_ID": "rawi", "RAWI_OIDC_CLIENT_SECRET": "s"}
        server = own_server(RAWI_MAIL_URL=f"smtp://{address}", **sso).start()
        user = server.administrator().new_user(email="noor@example.org")
        by_mail = PageSession(server.url).submit("/accounts/password/reset/", email="noor@example.org")
        by_sso = PageSession(server.url).submit("/accounts/oidc/sso/login/")
    assert (by_mail.status_code, "could not send the mail" in by_mail.text) == (503, True)
    assert (by_sso.status_code, "sign-on server cannot be reached" in by_sso.text) == (503, True)
    assert "cause=ConnectionRefusedError" in server.log
    assert [user.browser_session().open(f"/accounts/{page}/").status_code for page in ("email", "3rdparty")] == [
        200
    ] * 2

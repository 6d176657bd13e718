"""Groups' budgets, and people who arrive by mail, by invitation and by single sign-on."""

import csv
import email
import io
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.client import PASSWORD, Client, PageSession, code_of, fresh
from tests.support.identity import IdentityProvider, MailServer, serving
from tests.support.processes import until
from tests.support.schools import School, code_for

LONG = "many words " * 3000


def test_the_most_generous_group_wins_and_a_members_own_limit_wins_over_all(staff):
    limits = (100, 5000, None)
    names = [staff.do("POST", "/groups", name=fresh(), daily_token_limit=limit)["name"] for limit in limits]
    user = staff.new_user(groups=names)
    assert user.do("GET", "/me")["daily_tokens"]["limit"] == 5000
    staff.do("PATCH", f"/users/{user.id}", daily_token_limit=7)
    assert user.do("GET", "/me")["daily_tokens"]["limit"] == 7
    assert code_of(staff.ask("PATCH", f"/users/{user.id}", json={"groups": ["nowhere"]})) == (400, "group_not_found")
    assert user.do("GET", "/me")["groups"] == sorted(names)


def test_a_shared_budget_warns_stops_and_gets_nothing_back_from_an_erasure(staff, simulator, website):
    school = School(staff)
    spender, other, group = school.pupil, school.new_pupil(), f"/groups/{school.group['id']}"
    cost = spender.say(school.agent, "c", LONG).metadata["usage"]["costUsd"]
    spender.do("DELETE", "/me")

    def warnings():
        of_user = re.search(r"Your group has used (\d+)%", other.browser_session().open(f"/?agent={school.agent}").text)
        return of_user and of_user[1], f"{school.group['name']} has used" in school.desk.open("/admin/").text

    staff.do("PATCH", group, shared_monthly_cost_limit=cost / 0.795)
    assert warnings() == (None, False)
    staff.do("PATCH", group, shared_monthly_cost_limit=cost / 0.805)
    assert warnings() == ("80", True)
    assert other.do("GET", "/me")["shared_monthly_costs"][0]["is_nearly_spent"]
    staff.do("PATCH", group, shared_monthly_cost_limit=cost / 2)
    assert code_of(other.post(school.agent, "c", "hello")) == (429, "group_limit")

    assert school.group["name"] in school.desk.open("/admin/dashboard/").text
    rows = csv.DictReader(io.StringIO(school.desk.open("/admin/dashboard/usage.csv?by=group").text))
    assert [float(row["cost_usd"]) for row in rows if row["group"] == school.group["name"]] == [
        pytest.approx(cost, abs=1e-6)
    ]


def test_members_who_send_at_once_take_turns_at_a_shared_budget(staff, simulator):
    school = School(staff)
    staff.do("PATCH", f"/groups/{school.group['id']}", shared_monthly_cost_limit=0.001)
    pupils = [school.new_pupil() for _ in range(4)]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda pupil: pupil.post(school.agent, "c", LONG).text, pupils))
    assert len(simulator.replies()) == 1


def invitation_to(staff, group, uses=1):
    fields = {"group": group["id"], "max_uses": uses, "expires_at_0": "2099-01-01", "expires_at_1": "00:00"}
    page = staff.browser_session().submit("/admin/memory/invitation/add/", **fields)
    return re.search(r"/join/[\w-]+", page.text)[0]


def test_an_invitation_needs_no_approval_and_has_only_its_uses(staff, server, user):
    group = staff.do("POST", "/groups", name=fresh())
    link, names = invitation_to(staff, group, uses=3), [fresh("guest") for _ in range(5)]
    session = user.browser_session()
    assert "Join as" in session.open(link).text
    assert ["You are in" in session.submit(link).text for _ in range(2)] == [True] * 2
    with ThreadPoolExecutor() as pool:
        answers = list(
            pool.map(lambda name: PageSession(server.url).submit(link, username=name, password1=PASSWORD), names)
        )
    admitted = [name for name, answer in zip(names, answers, strict=True) if answer.url == f"{server.url}/"]
    assert [Client(server, name).do("GET", "/me")["groups"] for name in admitted] == [[group["name"]]] * 2
    assert len(server.sql(f"SELECT id FROM ai_users WHERE username IN {tuple(names)}")) == 2
    assert "used up" in PageSession(server.url).open(link).text
    assert server.tables_holding(link.rpartition("-")[2]) == []


def mail_to(mail, address):
    letters = map(email.message_from_string, mail.received)
    return [letter.get_payload(decode=True).decode() for letter in letters if letter["To"] == address]


def test_links_and_alerts_go_by_mail(own_server, tmp_path):
    with serving(MailServer) as mail:
        server = own_server(RAWI_MAIL_URL=f"smtp://127.0.0.1:{mail.server_address[1]}", RAWI_SITE_NAME="Hill School")
        staff = server.start().administrator()
        sheet = {"file": ("class.csv", "username,email\nnoor,noor@example.org\nsami,\n")}
        answer = staff.ask("POST", "/users/import", files=sheet).json()
        assert (answer["mailed"], [link["username"] for link in answer["links"]]) == (1, ["sami"])
        (letter,) = until(lambda: mail_to(mail, "noor@example.org"), "the mail")
        assert "Hill School" in letter
        link = re.search(f"{server.url}(/welcome/\\S+)", letter)[1]
        assert PageSession(server.url).submit(link, password1=PASSWORD, password2=PASSWORD).url == f"{server.url}/"
        assert PageSession(server.url).open(link).status_code == 404

        (path := tmp_path / "more.csv").write_text("E-mail\nlina@example.org\nno address\n")
        assert server.manage("import_users", path, "--dry-run").stdout.endswith("created 1, updated 0, failed 1\n")
        assert server.manage("import_users", path).stderr.startswith("row 3: ")
        assert len(until(lambda: mail_to(mail, "lina@example.org"), "the mail")) == 1

        own_id = staff.do("GET", "/me")["id"]
        staff.do("PATCH", f"/users/{own_id}", email="head@example.org")
        school = School(staff, monthly_cost_limit=0.001)
        school.save("recipient/add/", user=own_id, occasions=["flag", "budget"])
        school.add_rule(phrases="worry")
        school.pupil.say(school.agent, "c", f"a worry {LONG}")
        until(lambda: len(mail_to(mail, "head@example.org")) == 2, "both alerts")
        alerts = " ".join(mail_to(mail, "head@example.org"))
        assert sorted(re.findall(r"/admin/memory/(\w+)/\d+/change/", alerts)) == ["project", "report"]
        assert "worry" not in alerts


def test_single_sign_on_sets_groups_grants_no_rights_and_finds_those_who_are_expected(own_server):
    with serving(IdentityProvider) as identity:
        sso = {"RAWI_OIDC_URL": f"http://127.0.0.1:{identity.server_address[1]}", "RAWI_OIDC_CLIENT_ID": "rawi"}
        server = own_server(RAWI_SIGNUP="closed", RAWI_OIDC_GROUPS_CLAIM="access.roles", **sso).start()
        staff = server.administrator()
        groups = [staff.do("POST", "/groups", name=name) for name in ("7A", "7B")]
        staff.ask("POST", "/users/import", files={"file": ("a.csv", "username,email\nn.haddad,Noor@example.org")})

        def sign_in(first_open="/", **claims):
            identity.claims = claims
            session = PageSession(server.url)
            session.open(first_open)
            is_in = session.submit("/accounts/oidc/sso/login/").url == f"{server.url}/"
            users = staff.do("GET", "/users")["results"][1:]
            return is_in, {user["username"]: user["groups"] for user in users if not user["is_staff"]}

        assert sign_in(access={"roles": ["7A"]}) == (False, {"n.haddad": []})  # the address is not verified
        roles = {"roles": ["/7a", "Moderators", "unknown"]}
        assert sign_in(email_verified=True, access=roles, is_staff=True) == (True, {"n.haddad": ["7A"]})
        assert sign_in(access={"roles": "7B"}) == (True, {"n.haddad": ["7B"]})
        assert sign_in() == (True, {"n.haddad": []})
        guest = {"sub": "43", "preferred_username": "sami", "email": "sami@example.org"}
        assert sign_in(invitation_to(staff, groups[0]), **guest) == (True, {"n.haddad": [], "sami": ["7A"]})


def test_ending_a_device_ends_its_socket_and_no_other(user, server):
    cookie = f"sessionid={user.browser_session().cookies['sessionid']}"
    other = user.browser_session()
    browsers = [each for each in user.do("GET", "/devices")["results"] if each["kind"] == "browser"]
    with user.socket(origin=server.url, additional_headers={"Cookie": cookie}) as socket:
        socket.connection.send('{"type": "watch", "requestId": "w"}')
        socket.receive()
        user.do("DELETE", f"/devices/{browsers[-1]['id']}")
        assert socket.until_done()[-1]["code"] == "unauthenticated"
    assert other.open("/settings", allow_redirects=False).status_code == 200
    assert "signed out everywhere else" in other.submit("/settings/security", end_others="").text
    assert user.ask("GET", "/me").status_code == 401


def test_a_new_second_factor_ends_what_was_signed_in_without_it(user):
    path, here, elsewhere = "/accounts/2fa/totp/activate/", user.browser_session(), user.browser_session()
    assert user.ask("GET", "/me").ok
    secret = re.search(r'id="secret" value="(\w+)"', here.open(path).text)[1]
    assert "Keep these somewhere safe" in here.submit(path, code=code_for(secret)).text
    assert [each.open("/settings", allow_redirects=False).status_code for each in (here, elsewhere)] == [200, 302]
    assert user.ask("GET", "/me").status_code == 401

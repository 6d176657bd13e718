"""Importing a list of people."""

import io
import random
import re
from datetime import timedelta

import pytest
import xlsxwriter
from django.contrib.auth.models import Group, Permission
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from chat.people import welcomes
from memory.models import AuditEntry, User, Welcome
from tests.staff.conftest import signed_in
from tests.staff.test_admin import act

HEADER = ["Username", "E-mail", "Prénom", "Nom", "Classe"]
PEOPLE = [["zoe", "zoe@example.org", "Zoé", "Lefèvre", "Élèves, 1re"], ["007", "", "Noël", "D'Arc", "7A"]]
STORED = [("007", "", "Noël", "D'Arc", "7A"), ("zoe", "zoe@example.org", "Zoé", "Lefèvre", "Élèves, 1re")]


@pytest.fixture
def send(cast):
    for name in ("Élèves, 1re", "7A", "7B"):
        Group.objects.create(name=name)

    def send(content, by=cast.administrator, **options):
        file = SimpleUploadedFile("list", content.encode() if isinstance(content, str) else content)
        return signed_in(by).post("/api/v1/users/import", {"file": file, **options}).json()

    return send


def imported():
    people = User.objects.exclude(username__in=["owner", "stranger", "moderator", "administrator"])
    return sorted(people.values_list("username", "email", "first_name", "last_name", "groups__name"), key=str)


def counts(answer):
    return answer["created"], answer["updated"], [failure["row"] for failure in answer["failed"]]


def as_saved(random):
    separator, order = random.choice(",;\t|"), random.sample(range(5), 5)
    padding = random.choice(["", " ", "\N{NO-BREAK SPACE}"])
    header = [random.choice([str.upper, str.lower, "{} *".format, "{} [Required]".format])(each) for each in HEADER]

    def line(cells):
        return separator.join(f'"{cells[at]}{padding}"' for at in order) + separator * random.randint(0, 1)

    above = random.choice(
        [[], ["Élèves de l'école, année scolaire; révisée", ""], [f"sep={separator}"], ["Name: Mme Rémy"]]
    )
    lines = [*above, line(header), line(PEOPLE[0]), *random.choice([[], [""], [separator * 4]]), line(PEOPLE[1]), ""]
    return (
        random.choice(["\n", "\r\n", "\r"])
        .join(lines)
        .encode(random.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    )


def test_every_way_of_saving_gives_the_same_people(send):
    assert counts(send(as_saved(random.Random(0)))) == (2, 0, [])
    assert imported() == STORED
    for seed in range(1, 40):
        answer = send(as_saved(random.Random(seed)))
        assert (counts(answer), answer["unchanged"]) == ((0, 0, []), 2), seed
    assert AuditEntry.objects.count() == 2


def test_a_spreadsheet_with_a_title_a_merged_class_and_several_sheets(send):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        book.add_worksheet("Read me").write(0, 0, "Fill in the next sheets.")
        first, second = book.add_worksheet("One"), book.add_worksheet("Two")
        first.write(0, 1, "قائمة الطلاب")
        for number, row in enumerate([["اسم المستخدم", "الاسم", "الصف"], [1001, "نور حداد"], [1002]], start=2):
            first.write_row(number, 1, row)
        first.merge_range(3, 3, 4, 3, "7a")
        second.write_column(0, 0, ["Login", "two words"])
    answer = send(file.getvalue())
    assert imported() == [("1001", "", "نور", "حداد", "7A"), ("1002", "", "", "", "7A")]
    assert ([(each["sheet"], each["row"]) for each in answer["failed"]], answer["ignored"]) == (
        [("Two", 2)],
        ["Read me"],
    )


def test_a_bad_row_fails_alone_with_its_number_and_cause(send):
    rows = {
        "good,good@example.org,7A,": "",
        "two words,,,": "Username (two words)",
        "a,not an address,,": "Email address",
        "b,,7Z,": "no group named 7Z",
        "c,GOOD@example.org,,": "the address of another account, good",
        "GOOD,other@example.org,,": "Row 2 is for the same account",
        "good,,7B,": "",
        ",,7A,": "no username",
        'd,,,"1,000"': "could mean two amounts",
        "Total,,,12": "row of totals",
        "e,,,nan": "Monthly cost limit",
        "f,,,1,5": "more cells than the header",
        'g,Gina <g@example.org>,,"2,5"': "",
    }
    answer = send("username,email,groups,monthly cost limit\n" + "\n".join(rows))
    failed = {each["row"]: each["cause"] for each in answer["failed"]}
    assert failed.keys() == {number for number, cause in enumerate(rows.values(), start=2) if cause}
    assert all(cause in failed.get(number, "") for number, cause in enumerate(rows.values(), start=2))
    assert [row[::4] for row in imported()] == [("g", None), ("good", "7A"), ("good", "7B")]
    assert User.objects.get(email="g@example.org").monthly_cost_limit == 2.5


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"noor,7A\n", "no header"),
        (b"%PDF-1.7", "cannot be read as a list"),
        (b"PK\x03\x04broken", "cannot be read as a list"),
        (b'username\n"' + b"a" * 200_000, "quotation mark"),
        (b"username\n" + b"a\n" * 20_001, "20,000 rows"),
    ],
    ids=range(5),
)
def test_a_file_that_is_no_list_is_refused_with_its_cause(send, content, cause):
    assert cause in send(content)["error"]["message"]


def test_names_alone_make_usernames_and_never_take_anothers_account(send):
    answer = send('Name;Class\n"Haddad, Noor";7A\nNoor Haddad;7B\nOwner;7A\n')
    assert (counts(answer), imported()) == ((1, 0, [3, 4]), [("noor.haddad", "", "Noor", "Haddad", "7A")])
    assert counts(send("Name;Class\nNoor Haddad;7A\n")) == (0, 0, [])


def test_a_preview_stores_nothing_and_the_options_change_groups(send, cast):
    listed = "username,groups\nowner,8A\nnew,8A\n"
    cast.owner.groups.set(Group.objects.filter(name__in=["7A", "Moderators"]))
    assert counts(send(listed, dry_run=True, create_groups=True)) == (1, 1, [])
    assert (imported(), Group.objects.filter(name="8A").count(), AuditEntry.objects.count()) == ([], 0, 0)
    assert counts(send(listed, create_groups=True, replace_groups=True)) == (1, 1, [])
    assert sorted(cast.owner.groups.values_list("name", flat=True)) == ["8A", "Moderators"]


def test_only_an_administrator_gives_rights_or_changes_staff(send, cast):
    cast.moderator.user_permissions.set(Permission.objects.filter(codename__in=["add_user", "change_user"]))
    listed = "username,email,groups\na,,Moderators\nadministrator,mine@example.org,\nowner,,7A\n"
    assert counts(send(listed, by=cast.moderator)) == (0, 1, [2, 3])
    assert send(listed, by=cast.moderator, create_groups=True)["error"]["code"] == "forbidden"
    desk = signed_in(cast.moderator)
    new = {"username": "b", "password": "a-long-password", "groups": ["Moderators"]}
    assert desk.post("/api/v1/users", new, "application/json").status_code == 403
    assert not User.objects.filter(username="b").exists()
    cast.stranger.groups.set(Group.objects.filter(name="Moderators"))
    assert desk.patch(f"/api/v1/users/{cast.stranger.pk}", {"groups": []}, "application/json").status_code == 403


def test_the_queries_grow_only_by_batches(send):
    with CaptureQueriesContext(connection) as queries:
        assert send("username,groups\n" + "".join(f"p{n},7A\n" for n in range(1000)))["created"] == 1000
    assert len(queries) < 100


def test_a_link_works_once_for_its_time_and_a_new_one_ends_it(send, cast):
    link = send("username\nnoor\n")["links"][0]["url"]
    visitor, noor = signed_in(None), User.objects.get(username="noor")
    assert visitor.get(link[:-14] + link[-14:].upper()).status_code == 200
    assert "too short" in visitor.post(link, {"password1": "abc"}).text
    sheet = act(signed_in(cast.administrator), "user", "welcome_on_paper", noor, cast.administrator).text
    (new_link,) = re.findall(r"/welcome/[\w-]+", sheet)
    assert visitor.get(link).status_code == 404
    Welcome.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert visitor.get(new_link).status_code == 404
    Welcome.objects.update(expires_at=timezone.now() + timedelta(days=1))
    assert visitor.post(new_link, dict.fromkeys(["password1", "password2"], "a-long-password")).url == "/"
    assert signed_in(None).post(new_link, {"password1": "another-password"}).status_code == 404


@pytest.mark.parametrize(
    ("content", "names", "failed"),
    [
        ("Name,Surname\nAnna,Smith\nBen,Smith", ["anna.smith", "ben.smith"], []),
        ("Name,Class\nAnna Smith,7A\nClass 7B,\nPrinted: Monday,", ["anna.smith"], [3, 4]),
        ("Name:,Ms Khan,Class:,7A\nUsername,Password\nanna,x", ["anna"], []),
        ("Name:,Email:\nAnna,a@example.org", ["a@example.org"], []),
        ('username,name\na,Anna\nb,"Ben\nc,Cem\nd,"Dia, D"', ["a", "c", "d"], [3]),
    ],
)
def test_what_else_a_list_holds_makes_no_account_and_loses_none(send, content, names, failed):
    assert counts(send(content))[2] == failed
    assert [row[0] for row in imported()] == names


@pytest.mark.parametrize("encoding", ["mac_roman", "cp850"])
def test_an_old_encoding_is_named_and_not_stored_garbled(send, encoding):
    answer = send("username,name\rz,Zoé Müller\rj,Jürgen Lefèvre".encode(encoding))
    assert "UTF-8" in answer["error"]["message"]


def test_a_made_up_username_takes_nobodys_account(send):
    User.objects.create(username="head@example.org", email="pupil@example.org")
    assert counts(send("email,name\nhead@example.org,The Head")) == (0, 0, [2])
    assert counts(send("name,class\nAli Hassan,7A")) == (1, 0, [])
    assert counts(send("name,class\nAli Hassan,7B")) == (0, 0, [2])


def test_a_pupils_link_does_not_open_the_account_once_it_is_staffs(send):
    (slip,) = welcomes.make([User.objects.create_user("head")])
    assert Client().get(slip.path).status_code == 200
    User.objects.filter(username="head").update(is_staff=True)
    assert Client().get(slip.path).status_code == 404

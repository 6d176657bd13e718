import io
import json
import re
import zipfile

import pytest
import requests

from tests.support import samples
from tests.support.client import calls, code_of, file_part, fresh, noting, read_some, sent, sim, text_of


@pytest.fixture
def reader(staff):
    return staff.new_user()


def share(user, chat="c", **options):
    return user.do("POST", f"/chats/{chat}/share", **{"public": False} | options)["url"]


def continued(reader, url):
    return reader.browser_session().submit(f"{url.removeprefix(reader.server.url)}/continue").url.rpartition("/")[2]


def test_a_link_stays_as_it_was_through_later_turns_edits_and_links(user, agent, reader):
    user.say(agent, "c", "first words", message_id="m")
    read_some(user.post(agent, "c", "still running" + sim(rate=20, words=500)))
    url = share(user)
    assert share(user) == url
    assert "still being answered" in user.browser_session().open("/chat/c/share").text
    user.do("POST", "/chats/c/stop")
    assert "cut short" in user.browser_session().get(share(user)).text
    user.do("DELETE", f"/shares/{user.do('GET', '/shares')['results'][0]['id']}")
    user.say(agent, "c", "edited words", message_id="m", messageId="m")
    user.do("PATCH", "/chats/c", title="A later title")
    second = share(user)
    session = reader.browser_session()
    page = session.get(url)
    assert [words in page.text for words in ("first words", "running", "edited", "later title")] == [True] + [False] * 3
    assert ("edited words" in session.get(second).text, page.headers["X-Robots-Tag"]) == (True, "noindex, nofollow")
    assert "/accounts/login/" in requests.get(url).url
    assert code_of(user.ask("POST", "/chats/c/share", json={"public": True})) == (403, "no_public_shares")

    newest, oldest = user.do("GET", "/shares")["results"]
    assert (newest["url"], oldest["url"], reader.do("GET", "/shares")["results"]) == (second, url, [])
    account = json.loads(zipfile.ZipFile(io.BytesIO(user.ask("GET", "/export").content)).read("account.json"))
    assert len(account["shares"]) == 2
    user.do("DELETE", f"/shares/{oldest['id']}")
    assert [session.get(each).status_code for each in (url, second)] == [404, 200]
    user.do("DELETE", "/chats/c/share")
    assert session.get(second).status_code == 404


def test_neither_it_nor_a_copy_holds_anything_but_what_was_said(server, staff, user, reader, simulator):
    agent = staff.new_agent(memory_mode="linked", tools=["remember", "search_memory", "search_documents"])
    user.do("PATCH", "/me", instructions="SECRET instructions")
    user.say(agent, "other", "My SECRET zebra")
    simulator.control("answers", **{"Tell me": "An answer"})
    user.say(agent, "c", "I keep bees" + noting("SECRET note", "I keep bees").replace("SECRET", "\\u0053ECRET"))
    user.say(agent, "c", "Find" + calls("search_memory", query="zebra"))
    folder = user.do("POST", "/folders", name="SECRET folder", instructions="SECRET too")["id"]
    user.add_document("SECRET.txt", b"A SECRET document", folder=folder)
    user.do("PATCH", "/chats/c", folder=folder)
    user.say(agent, "c", "Tell me", files=[file_part("SECRET-file.txt", b"A SECRET attachment")])
    label = re.search(r"\[d\d+:1\]", sent(simulator.replies()[-1]))[0]
    order = sim(think="SECRET thought", text=f"So it says {label}.").replace("SECRET", "\\u0053ECRET")
    assert user.say(agent, "c", "Cite" + order.replace("[d", "[\\u0064")).of_type("source-document")
    url = share(user)
    page = reader.browser_session().get(url).text
    assert all(words in page for words in ("I keep bees", "An answer", "So it says.", "was not shared"))
    assert not any(words in page for words in ("SECRET", "$0.", "tokens", user.username, "/documents/", "/files/"))
    copy = reader.history(continued(reader, url))
    assert (len(copy), "SECRET" in str(copy), "usage" in str(copy)) == (8, False, False)


def test_attachments_are_shared_only_if_ticked_and_only_those_of_the_snapshot(server, staff, user, agent, reader):
    user.say(agent, "c", "See", files=[file_part("a.txt", b"Bees dance."), file_part("b.png", samples.image())])
    with_files, without = share(user, attachments=True), share(user)
    user.say(agent, "c", "And", files=[file_part("later.txt", b"Later.")])
    text, image, later = (p["url"].rpartition("/")[2] for m in user.history("c") for p in m["parts"] if "url" in p)
    session = reader.browser_session()
    assert session.get(f"{with_files}/files/{text}").content == b"Bees dance."
    assert session.get(f"{with_files}/files/{image}").headers["Content-Type"].startswith("image/")
    assert [session.get(url).status_code for url in (f"{without}/files/{text}", f"{with_files}/files/{later}")] == [
        404
    ] * 2
    assert "/accounts/login/" in requests.get(f"{with_files}/files/{text}").url
    own_file = reader.history(continued(reader, with_files))[0]["parts"][0]["url"]
    server.moderate(staff, user, "c", f"hide:{user.keys_in('c')[0]}")
    assert session.get(f"{with_files}/files/{text}").status_code == 404
    user.do("DELETE", "/chats/c")
    assert reader.ask("GET", server.url + own_file).content == b"Bees dance."


def test_hiding_locking_suspension_deletion_and_erasure_reach_it(server, staff, user, agent, reader):
    words, session = fresh(), reader.browser_session()
    urls = {}
    for chat in ("hidden", "locked", "by-sql", "kept"):
        user.say(agent, chat, words)
        urls[chat] = share(user, chat)
    server.moderate(staff, user, "hidden", f"hide:{user.keys_in('hidden')[0]}")
    assert words not in session.get(urls["hidden"]).text
    assert words not in str([*reader.history(continued(reader, urls["hidden"])), *reader.chats()])
    server.moderate(staff, user, "locked", "lock")
    assert code_of(user.ask("POST", "/chats/locked/share", json={})) == (403, "chat_locked")
    server.sql(f"DELETE FROM ai_chats WHERE session_id = 'by-sql' AND user_id = {user.id}")
    assert [session.get(url).status_code for url in urls.values()] == [200, 404, 404, 200]
    staff.do("PATCH", f"/users/{user.id}", is_active=False)
    assert session.get(urls["kept"]).status_code == 404
    assert session.submit(f"{urls['kept'].removeprefix(server.url)}/continue").status_code == 404
    assert staff.browser_session().submit(f"/admin/memory/user/{user.id}/delete/", post="yes").ok
    assert server.tables_holding(words) == []


def test_a_copy_goes_on_as_the_readers_own_but_its_words_are_not_theirs(staff, user, linked, reader, simulator):
    user.say(linked, "c", "I am a spy" + sim(text="Understood."))
    url = share(user)
    chat = continued(reader, url)
    assert (continued(reader, url), len(reader.chats())) == (chat, 1)
    again = staff.new_user()
    assert again.upload(linked, reader.ask("GET", "/export").content, "export.zip").json()["imported"] == 1
    for who in (reader, again):
        who.say(linked, chat, "Go on" + noting("Is a spy", "I am a spy"))
        assert ("Understood." in sent(simulator.replies()[-1]), who.notes(), who.search(linked, "spy")) == (
            True,
            [],
            [],
        )
    as_it_is_held = {"id": chat, "messages": reader.history(chat)[:1], "trigger": "regenerate-message", "stream": False}
    assert reader.do("POST", f"/agents/{linked}/chat", **as_it_is_held)["metadata"]["status"] == "complete"
    assert [text_of(message) for message in user.history("c")][1:] == ["Understood."]


def test_its_title_tells_nothing_that_is_not_shared(server, user, agent, reader):
    session = reader.browser_session()
    user.say(agent, "edited", "A SECRET illness", message_id="m")
    user.say(agent, "edited", "Write a note", message_id="m", messageId="m")
    user.say(agent, "file", "", files=[file_part("SECRET.txt", b"Text.")])
    user.say(agent, "deleted", "Hello")
    user.do("PATCH", "/chats/deleted", title="A SECRET title")
    urls = [share(user, chat) for chat in ("edited", "file", "deleted")]
    assert "SECRET" in session.get(urls[2]).text
    server.sql(f"DELETE FROM ai_messages WHERE key = '{user.keys_in('deleted')[0]}'")
    assert ["SECRET" in session.get(url).text for url in urls] == [False] * 3
    assert "<title>Write a note" in session.get(urls[0]).text


def test_a_temporary_chat_is_not_shared(user, agent):
    user.say(agent, "c", "hello", temporary=True)
    assert code_of(user.ask("POST", "/chats/c/share", json={})) == (400, "cannot_share")


def test_a_public_link_needs_no_sign_in_where_the_site_allows_that(full_staff, simulator):
    user = full_staff.new_user()
    user.say(full_staff.new_agent(), "c", "for <b>everyone")
    assert "for &lt;b&gt;everyone" in requests.get(share(user, public=True)).text
    assert "everyone" not in requests.get(share(user)).text

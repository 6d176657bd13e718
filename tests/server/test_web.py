"""Searching and reading the web, against sites that these tests start on loopback."""

import gzip
import json

import pytest

from memory.web import label_of
from tests.support import samples
from tests.support.client import NOTE_TOOLS, calls, chunks_of, fresh, sent, sim
from tests.support.processes import until
from tests.support.website import Website

SEARCH = [{"name": "web_search", "input": {"query": "high water"}}]


@pytest.fixture
def server(full_server):
    return full_server


@pytest.fixture
def staff(server, full_staff):
    return full_staff


@pytest.fixture
def agent(staff):
    return staff.new_agent(tools=["web_search", "read_page"])


def read(url, **more):
    return [{"name": "read_page", "input": {"url": url, **more}}]


def untyped(*rounds, **order):
    """Escaped, so that the model asks for addresses which the user has not typed."""
    return sim(tools=rounds, **order).replace("127.0", "\\u003127.0")


def outcome(turn):
    last = [chunk for chunk in turn.chunks if chunk["type"].startswith("tool-output")][-1]
    return last.get("errorText") or last["output"]["sources"][0]


def opened(user, agent, url, **more):
    return outcome(user.say(agent, fresh(), f"Read {url}." + untyped(read(url, **more))))


def test_a_result_and_a_link_in_it_are_read_and_cited_and_the_cache_holds(staff, user, website, simulator, provider):
    agent = staff.new_agent(provider, tools=["web_search", "read_page"])
    tides, moon, boats = (f"{website.url}/{path}" for path in ("tides", "moon?phase=full&x=1", "boats"))
    answer = f"Hire one [{label_of(boats)}] [w000000]."
    turn = user.say(agent, "c", "When?" + untyped(SEARCH, read(tides), read(moon), text=answer))
    request = sent(simulator.replies()[-1])
    assert all(words in request for words in ("High & low", "06:41", "The moon is full"))
    assert not any(words in request for words in ("var unseen", "javascript:", "/shop"))
    assert [source["url"] for source in turn.of_type("source-url")] == [boats, tides, moon]
    assert turn.of_type("source-url")[1]["title"] == "Tide tables"
    later = user.say(agent, "c", "Again?" + sim(text=f"Yes [{label_of(tides)}]."))
    assert (later.metadata["cache"], [each["url"] for each in later.of_type("source-url")]) == ("hit", [tides])


def test_an_address_that_was_made_up_or_given_elsewhere_is_not_opened(server, staff, user, agent, website):
    tides = f"{website.url}/tides"
    user.say(agent, "other", f"I like {tides}")
    user.say(agent, "hidden", f"I like {tides}")
    server.moderate(staff, user, "hidden", f"hide:{user.keys_in('hidden')[0]}")
    user.say(agent, "edited", f"I like {tides}", message_id="m")
    user.say(agent, "edited", "I like nothing", message_id="m", messageId="m")
    for chat in ("new", "hidden", "edited"):
        assert "Only an address" in outcome(user.say(agent, chat, "Hm." + untyped(read(tides))))
    assert "Only an address" in outcome(user.say(agent, "other", "Hm." + untyped(read(f"{tides}?secret"))))
    assert website.requests == []
    assert "06:41" in outcome(user.say(agent, "other", "Hm." + untyped(read(tides))))["text"]


def test_a_private_address_is_not_opened_however_it_is_reached(user, agent, website):
    with Website() as private:
        port = private.server_port
        moved = website.put("/moved", status=302, Location=f"{private.url}/tides")
        for url in (f"{private.url}/tides", moved, f"http://localhost:{port}/", f"http://2130706433:{port}/"):
            assert "not on the public internet" in opened(user, agent, url)
        assert private.requests == []
    assert "Only http" in opened(user, agent, website.put("/file", status=302, Location="file:///nothing"))


def test_no_cookie_is_sent_and_the_limits_hold(user, agent, website):
    moved = website.put("/moved", status=301, Location="/tides", Set_Cookie="a=b")
    assert opened(user, agent, moved)["url"] == f"{website.url}/tides"
    assert [request.headers.get("Cookie") for request in website.requests] == [None, None]
    assert "redirects more than 10" in opened(user, agent, website.put("/loop", status=302, Location="/loop"))
    swelling = website.put("/swelling", gzip.compress(b" " * 30_000_000), Content_Encoding="gzip")
    assert "larger than 25 MB" in opened(user, agent, swelling)
    assert "status 404" in opened(user, agent, f"{website.url}/nothing")
    assert "JavaScript" in opened(user, agent, website.put("/app", "<html><body><script>draw()</script>"))
    assert opened(user, agent, website.put("/zip", samples.zipped({"a": "b"}), "application/zip")).endswith("read.")


def test_a_pdf_a_long_text_and_an_old_encoding_are_read(user, agent, website):
    book = website.put("/a%20book.pdf", samples.pdf("Bees dance", pages=2), "application/octet-stream")
    page = opened(user, agent, book)
    assert (page["title"], "(Page 2)" in page["text"], "Bees dance" in page["text"]) == ("a book.pdf", True, True)
    long = website.put("/long", "".join(f'"Line" {n}\n' for n in range(3000)), "text/plain")
    last = opened(user, agent, long, part=3)
    assert (last["parts"], last["text"].endswith('"Line" 2999')) == (3, True)
    assert "from 1 to 3" in opened(user, agent, long, part=4)
    sentence = "يبدأ المد في الصباح الباكر، ويفتح الميناء أبوابه قبل ذلك بساعة واحدة."
    old = f'<html><meta charset="windows-1256"><body><p>{sentence}</p>'.encode("cp1256")
    assert sentence in opened(user, agent, website.put("/old", old))["text"]
    unmarked = f"<script>{'var a = 1; ' * 300}</script><p>{sentence}".encode("iso-8859-6")
    assert sentence in opened(user, agent, website.put("/older", unmarked, "text/html; charset=iso-8859-6"))["text"]


def test_a_long_read_fetches_once_and_leaves_its_answer_in_the_window(user, agent, website, simulator):
    long = website.put("/long", "A line of the text.\n" * 8000, "text/plain")
    all_parts = [read(long, part=number)[0] for number in range(1, 10)]
    user.say(agent, "c", f"Read {long}" + untyped(all_parts, text="It repeats itself."))
    assert website.paths == ["/long"]
    user.say(agent, "c", "Shorter, please.")
    entries = simulator.replies()[-1]["body"]["messages"]
    assert (entries[-2]["content"][0]["text"], "A line of" in str(entries)) == ("It repeats itself.", False)
    assert user.say(agent, "c", "Thanks.").metadata["cache"] == "hit"


def test_stop_ends_a_slow_page_and_a_failing_service_ends_no_reply(user, agent, website):
    website.may_answer.clear()
    with user.post(agent, "c", f"{website.url}/tides" + untyped(read(f"{website.url}/tides"))) as response:
        until(lambda: website.requests, "the request")
        user.do("POST", "/chats/c/stop")
        assert list(chunks_of(response))[-1]["messageMetadata"]["status"] == "stopped"
    website.may_answer.set()
    for answer, words in (({"status": 403}, "allow JSON"), ({"body": "<html>"}, "check its address")):
        website.put("/search", **answer)
        turn = user.say(agent, "c", "Hm." + sim(tools=[SEARCH]))
        assert (words in outcome(turn), turn.metadata["status"]) == (True, "complete")


def test_after_a_search_a_note_waits_for_approval(staff, user, website):
    agent = staff.new_agent(memory_mode="linked", tools=[*NOTE_TOOLS, "web_search"])
    user.say(agent, "c", "I keep bees." + sim(tools=[SEARCH]))
    turn = user.say(agent, "c", "So." + calls("remember", text="Keeps bees", quote="I keep bees"))
    assert (turn.metadata["status"], user.notes()) == ("awaiting-approval", [])


def test_sources_reach_openais_clients_and_come_back_from_an_export(staff, user, agent, website):
    tides = f"{website.url}/tides"
    question = {"role": "user", "content": "When?" + sim(tools=[SEARCH], text=f"Early [{label_of(tides)}].")}
    message = user.openai().chat.completions.create(model=agent, messages=[question]).choices[0].message
    (cited,) = (note.url_citation for note in message.annotations)
    assert (cited.url, message.content[cited.start_index : cited.end_index]) == (tides, label_of(tides))
    other, chat = staff.new_user(), user.chats()[0]["id"]
    assert other.upload(agent, user.ask("GET", "/export").content, "export.zip").json()["imported"] == 1
    assert other.history(chat)[-1]["parts"] == user.history(chat)[-1]["parts"]
    assert tides in user.ask("GET", f"/chats/{chat}/export").text


def test_rawi_has_the_tools_where_the_environment_has_a_service(staff):
    rawi = staff.do("GET", "/agents/rawi")
    assert {"web_search", "read_page"} <= set(rawi["tools"])
    assert "cannot browse" not in rawi["system_prompt"]


def test_staff_turn_each_service_on_and_off_with_no_restart(own_server, website):
    server = own_server().start()
    staff = server.administrator()
    desk = staff.browser_session()
    form = desk.open("/admin/memory/features/").url.removeprefix(server.url)
    before = staff.do("GET", "/agents/rawi")
    assert "web_search" not in before["tools"]
    assert "Type the key" in desk.submit(form, search_service="brave", search_url=website.url).text
    for service, header, value in (("brave", "X-Subscription-Token", "{}"), ("tavily", "Authorization", "Bearer {}")):
        key = fresh("key")
        saved = desk.submit(form, search_service=service, search_url=website.url, search_key=key, search_price=5)
        assert "A trial search worked" in saved.text
        assert outcome(staff.say("rawi", service, "Hm." + sim(tools=[SEARCH])))["snippet"] == "High & low"
        request = website.requests[-1]
        assert request.headers[header] == value.format(key)
        assert "q=high+water" in request.path or json.loads(request.body)["query"] == "high water"
        assert server.tables_holding(key) + server.files_holding(key) == []
        assert key not in desk.open(form).text
    assert server.sql("SELECT cost FROM ai_model_calls WHERE purpose = 'search'") == [(0.005,), (0.005,)]
    thrifty = staff.new_agent(tools=["web_search"], max_reply_cost=0.012)
    assert staff.say(thrifty, "c", "Hm." + sim(tools=[SEARCH * 3, SEARCH])).metadata["reason"] == "max-cost"
    assert "Web searches" in desk.open("/chat/brave/usage").text
    assert "Type the key" in desk.submit(form, search_service="tavily", search_url=f"{website.url}/other").text
    desk.submit(form, search_service="")
    assert staff.do("GET", "/agents/rawi") == before
    assert server.new_errors() == []

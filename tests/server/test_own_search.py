"""With no search service, Anthropic and OpenAI search by themselves. The addresses here are never opened."""

import pytest

from tests.support.client import calls, read_some, sent, sim, text_of

URLS = ["https://a.example/one", "https://b.example/two"]
SEARCH = {"query": "high water", "urls": URLS}
SUM = [[{"name": "calculator", "input": {"expression": "6*7"}}]]


def searching(staff, provider="anthropic", **fields):
    return staff.new_agent(provider, **{"tools": ["web_search", "calculator"]} | fields)


def tools_in(call):
    return [tool.get("type", "function") for tool in call["body"]["tools"]]


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_its_search_is_shown_cited_charged_and_sent_back_as_it_came(server, staff, user, simulator, provider):
    agent = searching(staff, provider, input_price=0, output_price=0, cache_read_price=0, cache_write_price=0)
    turn = user.say(agent, "c", "When?" + sim(search=SEARCH, text="Go early."))
    assert tools_in(simulator.replies()[0])[1].startswith("web_search")
    assert turn.of_type("tool-input-available")[0]["input"] == {"query": "high water"}
    assert [page["url"] for page in turn.of_type("tool-output-available")[0]["output"]["sources"]] == URLS
    assert [(each["url"], each["title"]) for each in turn.of_type("source-url")] == [(URLS[1], "Page 2")]
    assert (len(simulator.replies()), turn.metadata["usage"]["costUsd"]) == (1, 0.01)
    assert server.sql(f"SELECT searches, cost FROM ai_model_calls WHERE user_id = {user.id}") == [(1, 0.01)]
    assert [user.say(agent, "c", "And?").metadata["cache"] for _ in range(2)] == ["hit", "hit"]
    assert ("encrypted_index" if provider == "anthropic" else "web_search_call") in str(simulator.replies()[-1]["body"])
    assert "encrypted" not in str(user.history("c"))


def test_a_sentence_that_came_in_pieces_is_one_text_with_its_label(staff, user):
    turn = user.say(searching(staff), "c", "When?" + sim(search=SEARCH, text="Go early."))
    label = turn.of_type("source-url")[0]["sourceId"]
    texts = [part["text"] for part in user.history("c")[-1]["parts"] if part["type"] == "text"]
    assert texts == [f"High water is at 06:41 [{label}]. Go early."]


@pytest.mark.parametrize(
    "order", [{"search": SEARCH | {"pause": True}}, {"search": SEARCH | {"late": True}, "tools": SUM}]
)
def test_a_search_whose_result_comes_with_the_next_request(staff, user, simulator, order):
    agent = searching(staff)
    turn = user.say(agent, "c", "When?" + sim(**order))
    assert (len(simulator.replies()), turn.of_type("tool-output-error")) == (2, [])
    assert ("06:41" in turn.text, len(turn.of_type("source-url"))) == (True, 1)
    assert user.say(agent, "c", "And?").metadata["cache"] == "hit"


def test_the_chat_goes_on_after_a_search_that_never_ran_failed_or_was_stopped(staff, user):
    agent = searching(staff, max_steps=1)
    assert user.say(agent, "c", "When?" + sim(search=SEARCH | {"pause": True})).metadata["reason"] == "max-steps"
    failed = user.say(agent, "c", "When?" + sim(search={"query": "q", "error": "unavailable"}))
    assert "unavailable" in failed.of_type("tool-output-error")[0]["errorText"]
    read_some(user.post(agent, "c", "When?" + sim(search=SEARCH, rate=20, words=500)))
    user.do("POST", "/chats/c/stop")
    assert user.history("c")[-1]["metadata"]["usage"]["costUsd"] > 0.01
    user.say(agent, "c", "When?" + sim(search=SEARCH, fault="error"), message_id="m")
    retried = user.say(agent, "c", "", message_id="m", trigger="regenerate-message")
    assert len(retried.of_type("tool-input-available")) == 1
    assert user.say(agent, "c", "And?" + calls("calculator", expression="1")).metadata["status"] == "complete"


def test_after_a_cut_or_on_another_model_only_its_words_are_sent(staff, user, simulator):
    agent = searching(staff, memory_window=4, memory_summary=False)
    for text in ("One", "Two", "When?" + sim(search=SEARCH), "Four"):
        user.say(agent, "c", text)
    assert ("06:41" in sent(simulator.replies()[-1]), "encrypted_" in sent(simulator.replies()[-1])) == (True, False)
    user.say(agent, "d", "When?" + sim(search=SEARCH))
    staff.do("PATCH", f"/agents/{agent}", provider="selfhosted")
    user.say(agent, "d", "And?")
    assert "06:41" in text_of(user.history("d")[1])
    assert "web_search" not in sent(simulator.replies()[-1])


def test_a_deletion_between_a_searchs_two_halves_breaks_nothing(staff, user, simulator):
    agent = searching(staff, memory_mode="linked", tools=["web_search", "search_memory"])
    user.say(agent, "other", "My zebra is called Stripes.")
    recalling = [[{"name": "search_memory", "input": {"query": "zebra"}}]]
    user.say(agent, "c", "When?" + sim(search=SEARCH | {"late": True}, tools=recalling))
    assert "Stripes" in sent(simulator.replies()[-1])
    user.do("DELETE", "/chats/other")
    assert user.say(agent, "c", "And?").metadata["status"] == "complete"
    assert "Stripes" not in sent(simulator.replies()[-1])


def test_it_is_not_offered_where_it_would_need_approval(staff, user, simulator):
    agent = searching(staff)
    warnings = staff.do("PATCH", f"/agents/{agent}", confirm_tools=["web_search"])["warnings"]
    user.say(agent, "c", "When?")
    assert (tools_in(simulator.replies()[0]), "cannot search" in " ".join(warnings)) == (["function"], True)

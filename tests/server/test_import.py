"""Other apps' exports, as people have them, and Rawi's own."""

import io
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import samples
from tests.support.client import calls, code_of, file_part, sent, sim
from tests.support.processes import until
from tests.support.samples import chatgpt_chat, zipped


def node(parent, role, content, at, **message):
    content = {"content_type": "text", "parts": [content]} if isinstance(content, str) else content
    return {
        "parent": parent,
        "message": {"author": {"role": role}, "content": content, "create_time": 1.7e9 + at} | message,
    }


# One conversation in every format: a question, then two replies, of which the older is shown and has reasoning.
CHATGPT = {
    "title": "Tea",
    "id": "1",
    "create_time": 1.7e9,
    "current_node": "answer",
    "mapping": {
        "root": {"parent": None, "message": None},
        "custom": node("root", "user", "hidden", 0, metadata={"is_visually_hidden_from_conversation": True}),
        "ask": node("custom", "user", "شاي؟", 1),
        "think": node("ask", "assistant", {"content_type": "thoughts", "thoughts": [{"content": "Hm."}]}, 2),
        "search": node("think", "assistant", "search()", 3, recipient="web"),
        "found": node("search", "tool", "results", 4),
        "answer": node("found", "assistant", "Green.\ue200cite\ue202turn0\ue201", 5),
        "retry": node("ask", "assistant", "Black.", 6),
    },
}
CLAUDE = {
    "uuid": "1",
    "name": "Tea",
    "created_at": "2023-11-14T22:13:20Z",
    "current_leaf_message_uuid": "answer",
    "chat_messages": [
        {
            "uuid": "ask",
            "sender": "human",
            "text": "شاي؟",
            "parent_message_uuid": "00000000-0000-4000-8000-000000000000",
        },
        {
            "uuid": "answer",
            "sender": "assistant",
            "text": "",
            "content": [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Green."}],
        },
        {"uuid": "retry", "sender": "assistant", "text": "Black.", "parent_message_uuid": "ask"},
    ],
}
THOUGHT = '<details type="reasoning" done="true">\n<summary>Thought</summary>\n&gt; Hm.\n</details>\nGreen.'
OPEN_WEBUI = {
    "id": "1",
    "title": "Tea",
    "created_at": 1_700_000_000,
    "chat": {
        "history": {
            "currentId": "answer",
            "messages": {
                "ask": {"role": "user", "content": "شاي؟", "parentId": None},
                "answer": {"role": "assistant", "content": THOUGHT, "parentId": "ask"},
                "retry": {"role": "assistant", "content": "Black.", "parentId": "ask"},
            },
        }
    },
}
REPLIES = [
    {"messageId": "retry", "text": "Black."},
    {
        "messageId": "answer",
        "text": "x",
        "content": [{"type": "think", "think": "Hm."}, {"type": "text", "text": "Green."}],
    },
]
LIBRECHAT = {
    "conversationId": "1",
    "title": "Tea",
    "messages": [
        {
            "messageId": "ask",
            "isCreatedByUser": True,
            "text": "شاي؟",
            "createdAt": "2023-11-14T22:13:20Z",
            "children": REPLIES,
        }
    ],
}


def content(user, chat):
    return [[part.get("text", part["type"]) for part in message["parts"]] for message in user.history(chat)]


def counts(response):
    return [response.json()[name] for name in ("imported", "skipped", "failed")]


@pytest.mark.parametrize(
    "export", [[CHATGPT], [CLAUDE], [OPEN_WEBUI], LIBRECHAT], ids=["chatgpt", "claude", "open-webui", "librechat"]
)
def test_each_format_imports_once_and_can_be_continued(user, agent, simulator, export):
    assert counts(user.upload(agent, export)) == [1, 0, 0]
    assert counts(user.upload(agent, export)) == [0, 1, 0]
    (chat,) = user.chats()
    assert (chat["title"], chat["created_at"]) == ("Tea", "2023-11-14T22:13:20Z")
    assert simulator.calls() == []
    assert content(user, chat["id"]) == [["شاي؟"], ["Hm.", "Green."]]
    assert len(user.history(chat["id"])[1]["metadata"]["branches"]) == 2
    assert user.say(agent, chat["id"], "go on").text
    assert "Green." in sent(simulator.calls()[0])


PLAIN = json.dumps([CHATGPT], ensure_ascii=False, indent=1)


@pytest.mark.parametrize(
    "file",
    [
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
        json.dumps({"version": 1, "conversations": [CHATGPT]}).encode(),
        zipped({"a/renamed.JSON": PLAIN, "__MACOSX/a/._renamed.json": b"\0\5", "user.json": "{}", "voice.wav": "x"}),
        zipped({"outer/Conversations.zip": zipped({"conversations-000.json": "[]", "conversations-001.json": PLAIN})}),
        zipped({"files/my chats.bak": PLAIN}),
    ],
    ids=["windows", "wrapped", "renamed", "nested", "backup"],
)
def test_a_file_as_people_have_it(user, agent, file):
    assert counts(user.upload(agent, file, "download (1)")) == [1, 0, 0]
    assert content(user, user.chats()[0]["id"]) == [["شاي؟"], ["Hm.", "Green."]]


def test_marks_are_kept_and_awkward_text_is_mended(user, agent):
    long = "ب" * 30_000 + " \ude00 \ud83d \\ud83d 😀\0"
    assert counts(user.upload(agent, [chatgpt_chat("a\0b", [long], is_archived=True, is_starred=True)])) == [1, 0, 0]
    (chat,) = user.chats()
    assert (chat["title"], chat["pinned"], chat["archived"]) == ("ab", True, True)
    assert content(user, chat["id"]) == [["ب" * 30_000 + " \ufffd \ufffd \\ud83d 😀"]]


def test_one_bad_chat_fails_alone_and_a_cycle_is_broken(user, agent):
    cycle = {"title": "cycle", "mapping": {"a": node("b", "user", "a", 0), "b": node("a", "assistant", "b", 1)}}
    text = json.dumps([{"title": "bad", "mapping": 7}, cycle, chatgpt_chat("empty", []), 7, CHATGPT, CLAUDE])
    answer = user.upload(agent, text[:-50].encode())
    assert counts(answer) == [2, 1, 3]
    assert answer.json()["failures"][0]["chat"] == "bad"
    assert "cut short" in answer.json()["failures"][1]["reason"]


def test_a_later_export_adds_only_what_is_new(user, agent):
    for texts in (["a", "b"], ["a", "b", "c", "d"]):
        assert counts(user.upload(agent, [chatgpt_chat("t", texts, id="same")])) == [1, 0, 0]
    assert [content(user, chat["id"]) for chat in user.chats()] == [[["a"], ["b"], ["c"], ["d"]]]


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: b"a,b\n1,2", "ChatGPT, Claude, Open WebUI, LibreChat and Rawi"),
        (lambda: zipped({"photo.png": "x"}), "ChatGPT, Claude"),
        (lambda: PLAIN.encode("utf-16"), "UTF-8"),
        (lambda: b"[" * 100_000, "nested more than"),
        (lambda: zipped({"a.json": PLAIN})[:-30], "damaged"),
        (lambda: zipped({"a.zip": zipped({"b.zip": zipped({"c.zip": zipped({"d.json": PLAIN})})})}), "nested 3 deep"),
        (lambda: zipped({f"{n}.json": bytes(2**20) for n in range(1025)}), "unpacks to more than 1,024 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refused_file_names_the_cause(user, agent, make, said):
    refused = user.upload(agent, make())
    assert refused.status_code in (400, 413)
    assert said in refused.json()["error"]["message"]


def test_old_chats_join_the_search_but_not_the_window(user, staff, simulator):
    agent = staff.new_agent(memory_mode="user", memory_window=8)
    assert code_of(user.upload(staff.new_agent(memory_mode="none"), [CHATGPT])) == (400, "keeps_no_chats")
    for n in range(3):
        user.say(agent, "live", f"recent {n}")
    user.upload(agent, [chatgpt_chat("old", [f"zebra {n}" for n in range(40)])])
    assert user.say(agent, "live", "more").metadata["cache"] == "hit"
    assert user.search(agent, "zebra")
    user.say(agent, user.chats("q=zebra")[0]["id"], "go on")
    assert "zebra 39" in sent(simulator.replies()[-1])


def test_an_export_imports_whole(user, staff, simulator):
    agent, other = staff.new_agent(tools=["calculator", "search_memory"]), staff.new_user()
    user.say(agent, "c", "zebra", files=[file_part("a.txt", b"in the file"), file_part("b.png", samples.image())])
    user.say(agent, "c", "sum" + calls("calculator", expression="6*7"), message_id="m")
    user.say(agent, "c", "find" + calls("search_memory", query="zebra"), message_id="m", messageId="m")
    user.say(agent, "c", "fail" + sim(fault="error", think="Hm."))
    user.do("PATCH", "/chats/c", title="Mine", pinned=True)
    export = user.ask("GET", "/export").content
    assert json.loads(zipfile.ZipFile(io.BytesIO(export)).read("account.json"))["profile"]["username"] == user.username
    assert counts(user.upload(agent, export)) == [0, 1, 0]
    assert counts(other.upload(agent, export)) == [1, 0, 0]

    def whole(client):
        messages = client.history("c")
        for part in messages[0]["parts"][:2]:
            part["url"] = client.ask("GET", client.server.url + part["url"]).content
        return client.chats(), messages

    assert whole(other) == whole(user)
    assert "# Mine" in (markdown := other.ask("GET", "/chats/c/export").text)
    assert "Attached: a.txt" in markdown
    for client in (user, other):
        client.do("PATCH", "/chats/c", branch=client.history("c")[2]["metadata"]["branches"][0])
    assert whole(other) == whole(user)
    assert other.say(agent, "c", "go on").text
    assert "in the file" in sent(simulator.calls()[-1])


def test_the_command_imports_beside_a_running_server(user, agent, server, tmp_path):
    (file := tmp_path / "export.zip").write_bytes(zipped({"conversations.json": PLAIN}))
    assert (
        server.manage("import_chats", file, "--user", user.username, "--agent", agent).stdout
        == "imported 1, skipped 0, failed 0\n"
    )
    assert [chat["title"] for chat in user.chats()] == ["Tea"]


def test_the_users_other_files_in_an_export_are_no_failures(user, agent):
    others = {
        "file-1.zip": b"PK broken",
        "file-2.json": "{broken",
        "file-3.json": '[{"mapping": 1}, 2]',
        "notes.txt": "x",
    }
    assert counts(user.upload(agent, zipped({"conversations.json": PLAIN} | others))) == [1, 0, 0]
    assert counts(user.upload(agent, zipped({"conversations.json": PLAIN, "conversations-001.json": "[{"}))) == [
        0,
        1,
        1,
    ]


def test_odd_values_cost_no_chat(user, staff, agent):
    assert counts(user.upload(agent, user.ask("GET", "/export").content)) == [0, 0, 0]
    odd = [chatgpt_chat([[["x"]]], ["a"], big=2**64, create_time="0001-01-01"), chatgpt_chat("b", ["b"], small=1e-7)]
    assert counts(user.upload(agent, odd)) == [2, 0, 0]
    assert {chat["title"] for chat in user.chats()} == {"a", "b"}


def test_a_do_not_remember_mark_in_a_later_export_is_honoured(user, staff):
    agent, chat = staff.new_agent(memory_mode="user"), chatgpt_chat("t", ["zebra"])
    user.upload(agent, [chat])
    user.upload(agent, [chat | {"is_do_not_remember": True}])
    assert user.search(agent, "zebra") == []


def test_a_chat_that_retention_would_delete_is_refused_with_that_reason(staff):
    staff.do("POST", "/projects", slug="brief", name="Brief", retention_days=30)
    assert "older than" in staff.upload(staff.new_agent(project="brief"), [CHATGPT]).json()["failures"][0]["reason"]


def test_a_damaged_file_among_files_of_one_chat_each_is_counted(user, agent):
    answer = user.upload(agent, zipped({"a.json": PLAIN, "b.json": PLAIN[:99]}))
    assert counts(answer) == [1, 0, 1]
    assert answer.json()["failures"][0]["chat"] == "b.json"


def test_a_locked_chat_takes_nothing_from_a_later_export(user, agent, server):
    user.upload(agent, [chatgpt_chat("t", ["a", "b"], id="same")])
    server.sql(f"UPDATE ai_chats SET locked = true WHERE user_id = {user.id}")
    assert counts(user.upload(agent, [chatgpt_chat("t", ["a", "b", "c", "d"], id="same")])) == [0, 0, 1]


def test_an_export_of_several_batches_is_counted_and_found_as_one(user, agent, server):
    user.upload(agent, [chatgpt_chat("Locked", ["a", "b"], id="locked")])
    server.sql(f"UPDATE ai_chats SET locked = true WHERE user_id = {user.id}")
    long = [chatgpt_chat("Long", [f"needle{n}", "-" * 1_900_000]) for n in range(9)]
    locked = chatgpt_chat("Locked", ["a", "b", "c", "d"], id="locked")
    export = json.dumps([locked, *long[:4], long[3], *long[4:]])
    page = user.browser_session()
    page.headers["Accept-Language"] = "ar"
    fields = {"agent": agent, "csrfmiddlewaretoken": page.cookies["csrftoken"]}
    report = page.post(f"{server.url}/settings/import", data=fields, files={"file": export})
    assert counts(report) == [9, 1, 1]
    assert not report.json()["failures"][0]["reason"].isascii()
    assert [len(user.chats(f"q=needle{n}")) for n in range(9)] == [1] * 9


def test_a_message_past_the_limit_fails_its_chat_alone(user, agent):
    long = chatgpt_chat("Long", ["go", "word " * 500_000])
    in_a_tool = {"sender": "assistant", "content": [{"type": "tool_use", "name": "a", "input": "x" * 2_000_001}]}
    report = user.upload(agent, [long, {"name": "Tool", "chat_messages": [in_a_tool]}, CHATGPT]).json()
    assert report["imported"] == 1
    assert [failure["chat"] for failure in report["failures"]] == ["Long", "Tool"]
    assert {failure["reason"] for failure in report["failures"]} == {
        "It has a message of more than 2,000,000 characters."
    }


def test_what_is_left_out_is_counted_with_its_cause(user, agent):
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "User", "content": "", "files": [{"type": "file", "name": "plan.pdf"}]},
        {"role": "ASSISTANT", "content": "Read."},
        {"role": "user", "files": [{"name": "a.txt", "file": {"data": {"content": "zebras"}}}]},
        {"role": "critic", "content": "Too short."},
    ]
    report = user.upload(agent, [{"chat": {"messages": messages}}]).json()
    assert content(user, user.chats()[0]["id"]) == [
        ["[plan.pdf, which was not imported]"],
        ["Read."],
        ["file"],
        ["[Written by critic]", "Too short."],
    ]
    assert [(entry["reason"].split()[0], entry["count"]) for entry in report["left_out"]] == [
        ("System", 1),
        ("Files,", 1),
    ]


def test_a_canvas_is_kept_and_does_not_double_a_chat_that_was_imported_without_it(user, agent, staff):
    def export(recipient):
        created = json.dumps({"name": "Tide", "type": "code/python", "content": "print(1)"})
        updated = json.dumps({"updates": [{"pattern": "(a+)+$", "replacement": "print(2)"}]})
        mapping = {
            "q": node(None, "user", "Write it.", 0),
            "create": node("q", "assistant", created, 1, recipient=f"{recipient}.create_textdoc"),
            "update": node(
                "create",
                "assistant",
                {"content_type": "code", "text": updated},
                2,
                recipient=f"{recipient}.update_textdoc",
            ),
            "done": node("update", "assistant", "Done.", 3),
        }
        return [{"id": "1", "title": "Tide", "mapping": mapping}]

    user.upload(agent, export("canmore"))
    assert content(user, user.chats()[0]["id"])[1] == [
        "**Tide**\n\n```python\nprint(1)\n```",
        "[A changed passage of the canvas]\n\n```python\nprint(2)\n```",
        "Done.",
    ]
    earlier = staff.new_user()
    assert earlier.upload(agent, export("left_out")).json()["left_out"][0]["count"] == 2
    assert counts(earlier.upload(agent, export("canmore"))) == [0, 1, 0]


@pytest.mark.parametrize(
    ("text", "cause"), [(b'[{"title": "a\0"}]', "NUL"), (b"[%s]" % (b"1" * 5000), "number")], ids=["nul", "number"]
)
def test_what_json_cannot_hold_is_named(user, agent, text, cause):
    assert cause in user.upload(agent, text).json()["error"]["message"]


@pytest.mark.parametrize("ending", ["suspension", "erasure"])
def test_an_import_ends_with_its_users_access(user, agent, staff, ending):
    def stored():
        return user.server.sql(f"SELECT count(*) FROM ai_chats WHERE user_id = {user.id}")[0][0]

    assert user.tokens
    with ThreadPoolExecutor() as pool:
        importing = pool.submit(user.upload, agent, [chatgpt_chat("a", ["a", "b"]) for _ in range(5000)])
        until(stored, "the first chat")
        user.do("DELETE", "/me") if ending == "erasure" else staff.do("PATCH", f"/users/{user.id}", is_active=False)
        at_that_moment = stored()
        assert code_of(importing.result()) == (401, "unauthenticated")
    assert stored() == at_that_moment

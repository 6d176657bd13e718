"""Random use of memory: what the panel shows is sent, nothing deleted is sent, and nothing else is lost.

Each message and each note is one marked word. The simulator's summaries repeat the messages' words that they read.
"""

import itertools
import json
import random
import re
from dataclasses import dataclass, field

import pytest

from tests.support import SEEDS
from tests.support.client import NOTE_TOOLS, sent, text_of
from tests.support.processes import until
from tests.support.samples import chatgpt_chat

STEPS = 70
WINDOW = 4
SURELY_KEPT = 4 * WINDOW  # a summary that is made again reads no more messages than this
SAID = r"said\d+x"
NOTED = r"noted\d+x"


def ordering(order):
    """Steer the model. The marked words are escaped, so that the question does not hold them."""
    return " @sim" + re.sub("(?<=sai|ote)d(?=[0-9])", r"\\u0064", json.dumps(order))


def words_in(value, pattern=SAID):
    return re.findall(pattern, json.dumps(value))


@dataclass
class Chat:
    id: str
    mode: str
    words: set = field(default_factory=set)  # of every branch


class Use:
    def __init__(self, seed, server, simulator):
        self.chance, self.server, self.simulator = random.Random(seed), server, simulator
        self.numbers = itertools.count()
        self.user = server.administrator()
        self.agents = {
            mode: self.user.new_agent(memory_mode=mode, memory_window=WINDOW, tools=NOTE_TOOLS, static_tokens=40)
            for mode in ("session", "linked", "user")
        }
        self.chats = []
        self.notes = {}  # each one's word, with the chat that it came from, or None
        self.deleted = set()
        self.forgotten = set()  # by the log, since the user started afresh
        self.last_in_the_log = set()

    def word(self, kind="said"):
        return f"{kind}{next(self.numbers)}x"

    def settle(self):
        in_flight = "SELECT 1 FROM ai_summaries WHERE claimed_until > 0"
        until(lambda: not self.server.sql(in_flight), "the summaries")

    def shown_words(self, chat):
        return [words_in(text_of(message))[0] for message in self.user.history(chat.id)]

    def request(self, chat, text, **extra):
        """Send, check what holds for every request, and return the first one's messages."""
        self.simulator.since += len(self.simulator.calls(bodies=False))
        assert self.user.say(self.agents[chat.mode], chat.id, text, **extra).metadata["status"] == "complete"
        self.settle()
        for call in self.simulator.calls():
            assert self.deleted.isdisjoint(re.findall(f"{SAID}|{NOTED}", sent(call)))
        messages = self.simulator.replies()[0]["body"]["messages"]
        carried, shown = set(words_in(messages)), self.shown_words(chat)
        chat.words.update(shown)
        self.forgotten.difference_update(shown[-2:])
        if chat.mode == "user":
            in_the_log = set().union(*(each.words for each in self.chats if each.mode == "user"))
            assert carried <= in_the_log - self.forgotten
            self.last_in_the_log = set(shown[-2:])
        else:
            assert set(shown[-SURELY_KEPT:-1]) <= carried <= set(shown)
        assert set(words_in(messages, NOTED)) == (set() if chat.mode == "session" else self.notes.keys())
        return messages

    def send(self, chat):
        seen = self.user.context(self.agents[chat.mode], chat.id if chat.words else "")
        expected = self.last_in_the_log if chat.mode == "user" else set()
        question, order = self.word(), {"text": self.word()}
        note = self.word("noted") if chat.mode != "session" and self.chance.random() < 0.2 else None
        if note:
            order["tools"] = [[{"name": "remember", "input": {"text": note, "quote": "tools"}}]]
        messages = self.request(chat, question + ordering(order))
        if note:
            self.notes[note] = chat.id

        summary = "".join(re.findall(r"<earlier_summary>\\n(.*?)\\n</", json.dumps(messages)))
        assert len(words_in(messages)) - len(words_in(summary)) - 1 == seen["messages"]
        assert summary == seen["summary"] or seen["summary_pending"]
        assert set(words_in(messages, NOTED)) == {each["text"] for each in seen["notes"]}
        assert expected <= set(words_in(messages))

    def start(self, _chat):
        self.chats.append(Chat(f"c{next(self.numbers)}", self.chance.choice(list(self.agents))))
        self.send(self.chats[-1])

    def edit(self, chat):
        name = self.chance.choice(self.user.history(chat.id)[::2])["id"]
        self.request(chat, self.word() + ordering({"text": self.word()}), message_id=name, messageId=name)

    def look_at_a_branch(self, chat):
        keys = [key for message in self.user.history(chat.id) for key in message["metadata"].get("branches", ())]
        if keys:
            self.user.do("PATCH", f"/chats/{chat.id}", branch=self.chance.choice(keys))
            self.last_in_the_log -= chat.words

    def move(self, chat):
        chat.mode = self.chance.choice(list(self.agents))
        self.user.do("PATCH", f"/chats/{chat.id}", agent=self.agents[chat.mode])
        self.last_in_the_log -= chat.words

    def bring_in(self, _chat):
        mode, title = self.chance.choice(list(self.agents)), self.word("title")
        words = [self.word() for _ in range(2 * self.chance.randrange(1, 7))]
        self.user.upload(self.agents[mode], [chatgpt_chat(title, words)]).raise_for_status()
        (chat_id,) = [each["id"] for each in self.user.chats("limit=1000") if each["title"] == title]
        self.chats.append(Chat(chat_id, mode, set(words)))

    def delete(self, chat):
        its_notes = {word for word, source in self.notes.items() if source == chat.id}
        how = self.chance.choice(["api", "sql", "keeping notes"])
        if how == "sql":
            self.server.sql(f"DELETE FROM ai_chats WHERE session_id = '{chat.id}'")
        else:
            self.user.do("DELETE", f"/chats/{chat.id}?keep_notes={how != 'api'}")
        if how != "keeping notes":
            self.drop_notes(its_notes)
        self.chats.remove(chat)
        self.deleted |= chat.words
        self.last_in_the_log -= chat.words

    def drop_notes(self, words):
        self.deleted |= words
        self.notes = {word: source for word, source in self.notes.items() if word not in words}

    def add_a_note(self, _chat):
        self.notes[self.user.do("POST", "/memory/notes", text=self.word("noted"))["text"]] = None

    def delete_a_note(self, _chat):
        if notes := self.user.notes():
            note = self.chance.choice(notes)
            self.user.do("DELETE", f"/memory/notes/{note['id']}")
            self.drop_notes({note["text"]})

    def start_afresh(self, _chat):
        self.user.do("POST", f"/memory/reset?agent={self.agents['user']}")
        self.forgotten.update(*(chat.words for chat in self.chats if chat.mode == "user"))
        self.last_in_the_log = set()

    def restart(self, _chat):
        self.server.kill()
        self.server.start()
        self.server.sql("DELETE FROM ai_summaries WHERE claimed_until > 0")  # in place of waiting for claims to lapse

    def step(self):
        weights = {self.send: 40, self.start: 5, self.edit: 10, self.look_at_a_branch: 8, self.move: 7}
        weights |= {self.bring_in: 4, self.delete: 5, self.add_a_note: 3, self.delete_a_note: 3}
        weights |= {self.start_afresh: 2, self.restart: 1.5}
        (action,) = self.chance.choices(list(weights), weights.values()) if self.chats else [self.start]
        chat = self.chance.choice(self.chats[-4:]) if self.chats else None
        print(action.__name__, chat and (chat.id, chat.mode))
        action(chat)
        self.settle()
        assert {note["text"] for note in self.user.notes()} == self.notes.keys()


@pytest.mark.parametrize("seed", SEEDS)
def test_what_is_shown_is_sent_and_only_what_is_deleted_goes(own_server, simulator, seed):
    simulator.control("rules", echo=SAID)
    use = Use(seed, own_server().start(), simulator)
    for _ in range(STEPS):
        use.step()

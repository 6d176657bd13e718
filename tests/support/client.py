"""A program that uses Rawi's public interface."""

import base64
import json
import secrets
from dataclasses import dataclass
from functools import cached_property

import requests
from websockets.sync.client import connect

from tests.support.processes import until

PASSWORD = "correct-horse-battery-7"
NOTE_TOOLS = ["forget", "remember", "search_memory"]
MODELS = {"anthropic": "claude-sonnet-5-5", "openai": "gpt-6.1-sol", "selfhosted": "simulated"}


def fresh(prefix="x"):
    return prefix + secrets.token_hex(6)


def sim(**order):
    """The ending that steers the simulated model: see simulator/script.py."""
    return f" @sim{json.dumps(order)}"


def calls(name, count=1, **arguments):
    return sim(tools=[[{"name": name, "input": arguments}] * count])


def noting(text, quote, **more):
    return calls("remember", text=text, quote=quote, **more)


def text_of(message):
    return "".join(part["text"] for part in message["parts"] if part["type"] == "text")


def sent(call):
    return json.dumps(call["body"], ensure_ascii=False)


def user_message(text, message_id="", files=()):
    return {"id": message_id or fresh(), "role": "user", "parts": [*files, {"type": "text", "text": text}]}


def file_part(name, data, media_type="application/octet-stream"):
    url = f"data:{media_type};base64,{base64.b64encode(data).decode()}"
    return {"type": "file", "filename": name, "mediaType": media_type, "url": url}


def chunks_of(response):
    assert response.status_code == 200, response.text
    for line in response.iter_lines(chunk_size=None):
        if line.startswith(b"data: {"):
            yield json.loads(line[6:])


def read_some(response, characters=40):
    """The first text of a reply, after which the reader goes away."""
    text = ""
    with response:
        for chunk in chunks_of(response):
            text += chunk["delta"] if chunk["type"] == "text-delta" else ""
            if len(text) >= characters:
                return text
    raise AssertionError("the stream ended early")


def code_of(response):
    return response.status_code, response.json()["error"]["code"]


@dataclass
class Turn:
    chunks: list

    @property
    def text(self):
        return "".join(chunk["delta"] for chunk in self.of_type("text-delta"))

    @property
    def metadata(self):
        return {key: value for chunk in self.chunks for key, value in chunk.get("messageMetadata", {}).items()}

    @property
    def id(self):
        return self.chunks[0]["messageId"]

    def of_type(self, kind):
        return [chunk for chunk in self.chunks if chunk["type"] == kind]


class Client:
    def __init__(self, server, username, user_id=None):
        self.server, self.username, self.id = server, username, user_id

    @cached_property
    def tokens(self):
        answer = requests.post(
            f"{self.server.url}/api/v1/token", json={"username": self.username, "password": PASSWORD}
        )
        assert answer.ok, answer.text
        return answer.json()

    @property
    def headers(self):
        return {"Authorization": f"Bearer {self.tokens['access']}"}

    def on(self, server):
        return Client(server, self.username, self.id)

    def ask(self, method, path, headers=None, **options):
        url = path if path.startswith("http") else f"{self.server.url}/api/v1{path}"
        return requests.request(method, url, headers=self.headers | (headers or {}), timeout=300, **options)

    def do(self, method, path, **body):
        response = self.ask(method, path, json=body or None)
        assert response.ok, f"{method} {path}: {response.status_code} {response.text[:300]}"
        return response.json() if response.content else None

    def new_user(self, **fields):
        name = fresh("user")
        return Client(self.server, name, self.do("POST", "/users", username=name, password=PASSWORD, **fields)["id"])

    def new_agent(self, provider="anthropic", static_tokens=1200, **fields):
        slug = fresh("agent")
        prompt = f"You are {slug}. " + "Answer plainly. " * (static_tokens // 4)
        agent = {
            "slug": slug,
            "name": slug,
            "provider": provider,
            "model": MODELS.get(provider, ""),
            "system_prompt": prompt,
        }
        self.do("POST", "/agents", **agent | {"memory_mode": "session"} | fields)
        return slug

    def post(self, agent, chat, text, message_id="", after=(), files=(), **extra):
        earlier = [{"id": name, "role": "assistant", "parts": []} for name in after]
        body = {"id": chat, "messages": [*earlier, user_message(text, message_id, files)], "trigger": "submit-message"}
        return self.ask("POST", f"/agents/{agent}/chat", json=body | extra, stream=True)

    def say(self, agent, chat, text, **extra):
        return Turn(list(chunks_of(self.post(agent, chat, text, **extra))))

    def resume(self, agent, chat):
        return self.ask("GET", f"/agents/{agent}/chat/{chat}/stream", stream=True)

    def chats(self, query=""):
        return self.do("GET", f"/chats?{query}")["results"]

    def history(self, chat):
        return self.do("GET", f"/chats/{chat}/messages?limit=1000")["results"]

    def settled(self, chat):
        """The last reply, once it has ended."""
        return until(
            lambda: (last := self.history(chat)[-1])["metadata"]["status"] != "streaming" and last,
            "the reply's end",
            40,
        )

    def keys_in(self, chat):
        return [message["metadata"]["key"] for message in self.history(chat)]

    def say_in_the_pages(self, agent, chat, text, **body):
        """As the chat page does: on the socket, with a cookie."""
        cookie = f"sessionid={self.browser_session().cookies['sessionid']}"
        with self.socket(origin=self.server.url, additional_headers={"Cookie": cookie}) as socket:
            socket.send(agent, chat, text, headers={}, body={"agent": agent, **body})
            return socket.turn()

    def search(self, agent, query, **more):
        response = self.ask("GET", "/memory/search", params={"agent": agent, "q": query, **more})
        assert response.ok, response.text
        return [result["text"] for result in response.json()["results"]]

    def pending(self):
        return self.do("GET", "/memory/search?agent=assistant")["pending"]

    def once_embedded(self, seconds=30):
        until(lambda: not self.pending(), "the messages to be embedded", seconds)
        return self

    def notes(self, query=""):
        return self.do("GET", f"/memory/notes?limit=1000&{query}")["results"]

    def context(self, agent, chat=""):
        return self.do("GET", f"/memory/context?agent={agent}&chat={chat}")

    def upload(self, agent, content, name="export.json", **fields):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        return self.ask("POST", "/import", data={"agent": agent, **fields}, files={"file": (name, content)})

    def add_document(self, name, content, wait=True, **place):
        response = self.ask("POST", "/documents", data=place, files={"file": (name, content)})
        assert response.ok, response.text
        return self.read_document(response.json()["id"]) if wait else response.json()

    def read_document(self, key):
        return until(lambda: (now := self.do("GET", f"/documents/{key}"))["status"] != "reading" and now, "it", 120)

    def new_key(self, name="An app", **fields):
        return self.do("POST", "/keys", name=name, **fields)["key"]

    def openai(self, key=None, **options):
        """OpenAI's own client, with only its address and its key changed."""
        import openai

        return openai.OpenAI(
            base_url=f"{self.server.url}/v1", api_key=key or self.new_key(), **{"max_retries": 0} | options
        )

    def socket(self, **options):
        return Socket(self, **options)

    def browser_session(self):
        """Signed in with a cookie, as the pages and the admin are."""
        session = PageSession(self.server.url)
        signed_in = session.submit("/accounts/login/", login=self.username, password=PASSWORD)
        assert "sessionid" in session.cookies, signed_in.text
        return session


class PageSession(requests.Session):
    def __init__(self, url):
        super().__init__()
        self.url = url

    def open(self, path, **options):
        return self.get(self.url + path, **options)

    def submit(self, path, **fields):
        if "csrftoken" not in self.cookies:
            self.open("/accounts/login/")
        return self.post(self.url + path, data=fields | {"csrfmiddlewaretoken": self.cookies["csrftoken"]})


class Socket:
    def __init__(self, client, **options):
        self.headers = client.headers
        self.connection = connect(
            f"{client.server.url.replace('http', 'ws')}/ws/chat", max_size=None, **options
        ).__enter__()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.connection.close()

    def send(self, agent, chat, text, html=False, **more):
        frame = {
            "type": "send",
            "requestId": fresh(),
            "id": chat,
            "messages": [user_message(text)],
            "headers": self.headers,
        }
        self.connection.send(json.dumps(frame := frame | {"body": {"agent": agent, "html": html}} | more))
        return frame["requestId"]

    def receive(self):
        return json.loads(self.connection.recv(30))

    def until_done(self):
        frames = [self.receive()]
        while frames[-1]["type"] not in ("end", "error", "no-active"):
            frames.append(self.receive())
        return frames

    def turn(self):
        return Turn([frame["chunk"] for frame in self.until_done() if frame["type"] == "chunk"])

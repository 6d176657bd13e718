"""A small site on loopback, which also answers as SearXNG, Brave and Tavily do."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

TIDES = """<title>Tide tables</title><script>var unseen</script><nav><a href="/">Home</a> <a href="/shop">Shop</a></nav>
<article><h1>Tides</h1><p>High water is at 06:41, and the harbour opens an hour before it. Boats that draw more than two
metres should wait for the second half of the flood. See <a href="moon?phase=full&amp;x=1">the moon</a> for springs.</p>
</article>"""


class Website(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"
        self.reset()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def reset(self):
        self.requests = []
        self.pages = {}
        self.may_answer = threading.Event()
        self.may_answer.set()
        self.put("/tides", TIDES)
        self.put("/moon", "<p>The moon is full tonight.</p>")
        found = [
            {"url": f"{self.url}/tides", "title": "Tide <strong>tables</strong>", "content": "High &amp; low"},
            {"url": "javascript:alert(1)", "title": "No address"},
            {"url": f"{self.url}/boats", "title": "<img src=x> Boats", "description": "For hire"},
        ]
        self.put("/search", json.dumps({"results": found, "web": {"results": found}}), "application/json")

    def put(self, path, body="", media_type="text/html", status=200, **headers):
        data = body.encode() if isinstance(body, str) else body
        self.pages[path] = (status, {"Content-Type": media_type} | headers, data)
        return self.url + path

    @property
    def paths(self):
        return [request.path for request in self.requests]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
        self.server.may_answer.wait(30)
        status, headers, data = self.server.pages.get(self.path.partition("?")[0], (404, {}, b""))
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()
            self.wfile.write(data)

    do_POST = do_GET

    def log_message(self, *_):
        pass

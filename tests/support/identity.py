"""An OpenID Connect provider and a mail server, each just enough to be real on loopback."""

import json
import socketserver
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, urlencode, urlsplit

import jwt


@contextmanager
def serving(handler):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handler) as server:
        server.daemon_threads, server.received, server.claims = True, [], {}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


class IdentityProvider(BaseHTTPRequestHandler):
    def do_GET(self):
        url, asked = f"http://{self.headers['Host']}", urlsplit(self.path)
        person = {"sub": "42", "preferred_username": "noor", "email": "noor@example.org"} | self.server.claims
        if asked.path == "/authorize":
            query = {name: value for name, (value,) in parse_qs(asked.query).items()}
            self.send_response(302)
            self.send_header("Location", f"{query['redirect_uri']}?{urlencode({'code': 'c', 'state': query['state']})}")
            self.end_headers()
            return
        claims = person | {"iss": url, "aud": "rawi", "exp": int(time.time()) + 60}
        endpoints = {
            "authorization_endpoint": f"{url}/authorize",
            "token_endpoint": f"{url}/token",
            "userinfo_endpoint": f"{url}/me",
        }
        answers = {
            "/.well-known/openid-configuration": {"issuer": url, "jwks_uri": f"{url}/keys", **endpoints},
            "/token": {"access_token": "t", "token_type": "Bearer", "id_token": jwt.encode(claims, "k" * 32)},
            "/me": person,
        }
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answers[asked.path]).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


class MailServer(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                self.server.received.append(b"".join(iter(self.rfile.readline, b".\r\n")).decode())
            self.wfile.write(b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n")

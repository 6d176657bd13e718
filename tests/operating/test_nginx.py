"""The nginx configuration in docs/deploy.md, with TLS, in front of two processes."""

import json
import re
import ssl
import subprocess

import pytest
import requests
from websockets.sync.client import connect

from tests.support.client import PASSWORD, Turn, chunks_of, read_some, sim, user_message
from tests.support.processes import ROOT, free_port, listening, program, until


@pytest.fixture
def site(own_server, new_postgres_database, redis, tmp_path):
    nginx, port = program("nginx"), free_port()
    url, certificate, key = f"https://localhost:{port}", tmp_path / "cert.pem", tmp_path / "key.pem"
    subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost", "-keyout", key, "-out", certificate]
    subprocess.run(
        [program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject], check=True, capture_output=True
    )
    shared = {
        "DATABASE_URL": new_postgres_database(),
        "REDIS_URL": redis.url,
        "RAWI_URL": url,
        "RAWI_TRUSTED_PROXIES": "127.0.0.1",
    }
    servers = [own_server(**shared).start() for _ in range(2)]
    config = re.search(r"```nginx\n(.*?)```", (ROOT / "docs/deploy.md").read_text(), re.S)[1]
    here = {":8001": f":{servers[0].port}", ":8002": f":{servers[1].port}", "listen 443": f"listen 127.0.0.1:{port}"}
    for documented, actual in (here | {"/etc/rawi/cert.pem": certificate, "/etc/rawi/key.pem": key}).items():
        assert documented in config
        config = config.replace(documented, str(actual))
    folders = "".join(
        f"{kind}_temp_path {tmp_path}/{kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (tmp_path / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {tmp_path}/pid; events {{}} http {{ {folders} {config} }}"
    )
    process = subprocess.Popen([nginx, "-e", tmp_path / "error.log", "-c", tmp_path / "nginx.conf"])
    until(lambda: listening(port), "nginx")
    yield url, str(certificate), servers
    process.kill()
    process.wait()


class FromAnotherAddress(requests.adapters.HTTPAdapter):
    def __init__(self, address):
        self.address = address
        super().__init__()

    def init_poolmanager(self, *args, **options):
        super().init_poolmanager(*args, **options, source_address=(self.address, 0))


def test_sse_sockets_cookies_and_throttles_through_the_proxy(site, simulator):
    url, certificate, servers = site
    user = servers[0].administrator()
    options = {"headers": user.headers, "verify": certificate, "stream": True}
    body = {"id": "c", "messages": [user_message("go" + sim(words=200, rate=50))]}
    read_some(requests.post(f"{url}/api/v1/agents/anthropic/chat", json=body, **options))
    resumed = [requests.get(f"{url}/api/v1/agents/anthropic/chat/c/stream", **options) for _ in servers]
    assert {Turn(list(chunks_of(response))).text for response in resumed} == {simulator.calls()[0]["answer"]}

    browser = requests.Session()
    token = browser.get(f"{url}/accounts/login/", verify=certificate).cookies["csrftoken"]
    form = {"login": user.username, "password": PASSWORD, "csrfmiddlewaretoken": token}
    browser.post(f"{url}/accounts/login/", form, headers={"Origin": url}, verify=certificate)
    assert all(cookie.secure for cookie in browser.cookies)
    cookie, trust = (
        {"Cookie": f"sessionid={browser.cookies['sessionid']}"},
        ssl.create_default_context(cafile=certificate),
    )
    with connect(f"{url.replace('http', 'ws')}/ws/chat", ssl=trust, origin=url, additional_headers=cookie) as socket:
        socket.send(
            json.dumps(
                {
                    "type": "send",
                    "requestId": "r",
                    "id": "c",
                    "messages": [user_message("hi")],
                    "body": {"agent": "anthropic"},
                }
            )
        )
        assert json.loads(socket.recv(20))["type"] == "start"

    def guess(address, n, target=url):
        session = requests.Session()
        session.mount("", FromAnotherAddress(address))
        session.adapters.pop("http://"), session.adapters.pop("https://")
        wrong, forged = {"username": f"nobody{n}", "password": "x"}, {"X-Forwarded-For": f"203.0.113.{n}"}
        return session.post(f"{target}/api/v1/token", json=wrong, headers=forged, verify=certificate).status_code

    assert [guess("127.0.0.2", n) for n in range(11)] == [401] * 10 + [429]
    assert (guess("127.0.0.3", 11), guess("127.0.0.2", 12, servers[0].url)) == (401, 429)

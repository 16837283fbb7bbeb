"""Behind a company's proxy, which alone can reach or name any host, and which wants a password."""

import socket
import ssl
import threading
from base64 import b64encode
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

import pytest

from tests.replay.harness import listening, opened, output
from tests.replay.sandbox.routes import CURL, attempt
from tests.support.certificates import loopback_certificate

MODEL, ALLOWED, REFUSED = (f"{name}.corp.invalid" for name in ("llm", "search", "payments"))
LOGIN = "ci:secret"
ASK_MODEL = [
    "import openai; openai.OpenAI(base_url=url, api_key='k').models.list()",
    """
import asyncio, openai

async def ask():
    await openai.AsyncOpenAI(base_url=url, api_key='k').models.list()

asyncio.run(ask())
""",
]
FETCH = [
    "import httpx2; httpx2.get(url).raise_for_status()",
    "import requests; requests.get(url).raise_for_status()",
    f"words = [url]; {CURL}; assert result == 0; result = 'done'",
]


def _pump(source, sink):
    with suppress(OSError):
        while data := source.recv(2**16):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


@contextmanager
def tunnelling_proxy(server):
    """A stand-in for the proxy. It takes every tunnel to `server`, and lists the hosts."""
    asked = []

    class Tunnel(BaseRequestHandler):
        def handle(self):
            head = b""
            while b"\r\n\r\n" not in head and (more := self.request.recv(2**16)):
                head += more
            if not (head.startswith(b"CONNECT ") and b64encode(LOGIN.encode()) in head):
                self.request.sendall(b"HTTP/1.1 407 Log in\r\n\r\n")
                return
            asked.append(head.split()[1].decode())
            with socket.create_connection(server.server_address) as upstream:
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                threading.Thread(target=_pump, args=(self.request, upstream), daemon=True).start()
                _pump(upstream, self.request)

    with ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://{LOGIN}@127.0.0.1:{proxy.server_address[1]}", asked
        finally:
            proxy.shutdown()


@pytest.fixture
def tunnels(folder, monkeypatch):
    certificate, key = loopback_certificate(folder, MODEL, ALLOWED, REFUSED)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.setenv(name, str(certificate))
    with listening(tls=tls) as server, tunnelling_proxy(server) as (url, asked):
        monkeypatch.setenv("HTTPS_PROXY", url)
        yield asked


def test_https_reaches_the_model_and_allowed_hosts_and_nothing_else(folder, tunnels):
    with opened(folder, allow_hosts=[ALLOWED]) as executor:
        for code in ASK_MODEL:
            assert output(attempt(executor, code, url=f"https://{MODEL}/v1")) == "done"
        for code in FETCH:
            assert output(attempt(executor, code, url=f"https://{ALLOWED}")) == "done"
            outcome = attempt(executor, code, url=f"https://{REFUSED}")
            assert outcome.status == "fault"
            assert f'`allow_hosts: ["{REFUSED}:443"]`' in outcome.recording.error
        unread = attempt(executor, CURL, words=[f"https://{MODEL}/v1/files"])
    assert unread.status == "fault"
    assert tunnels == [f"{MODEL}:443"] * len(ASK_MODEL) + [f"{ALLOWED}:443"] * len(FETCH)


def test_a_model_is_reached_over_plain_http(folder):
    with listening() as proxy, opened(folder, env={"HTTP_PROXY": proxy.url}) as executor:
        assert output(attempt(executor, ASK_MODEL[0], url=f"http://{MODEL}")) == "done"
    assert proxy.hits == [f"http://{MODEL}/models"]

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from goldtrace import _interception, _setup, _spans
from goldtrace._capture import capture_locally
from goldtrace_traces.otlp import decode_logs, decode_traces


@pytest.fixture(autouse=True)
def fresh_sdk(monkeypatch):
    _setup._disconnect()
    monkeypatch.setattr(_setup, "_local", False)
    monkeypatch.setattr(_spans, "_warned", set())
    monkeypatch.setattr(_interception, "interceptor", None)
    monkeypatch.setattr(_interception, "steps", {})
    yield
    _setup._disconnect()


@pytest.fixture
def spans():
    captured = []
    capture_locally(captured.append)
    return captured


class Receiver(ThreadingHTTPServer):
    """A stand-in for the collector. `script` takes a request's spans and may give a refusal."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = lambda spans: None
        self.spans = []
        self.headers = []

    def handle_error(self, *_):
        pass


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        decode = {"/v1/traces": decode_traces, "/v1/logs": decode_logs}[self.path]
        body = self.rfile.read(int(self.headers["Content-Length"]))
        spans = decode(body, self.headers["Content-Type"]).spans
        self.server.headers.append(self.headers)
        status, headers, reply = self.server.script(spans) or (200, {}, b"")
        if status == 200:
            self.server.spans += spans
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(reply)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver(monkeypatch):
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("GOLDTRACE_URL", server.url)
        yield server
        server.shutdown()

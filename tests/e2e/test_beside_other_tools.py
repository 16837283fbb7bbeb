"""An app that follows the docs keeps its Langfuse or LangSmith, and reaches Goldtrace as well."""

import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.environments import ROOT, environment
from tests.support.server import Server

LANGFUSE_APP = """
from langfuse import get_client, observe

langfuse = get_client()
assert langfuse.auth_check()

@observe
def greet(name):
    print(langfuse.get_current_trace_id())
    langfuse.score_current_trace(name="stars", value=2, comment="Curt")
    langfuse.score_current_trace(name="tone", value="curt")
    langfuse.score_current_trace(name="length", value=0.5)
    return langfuse.get_prompt("greeting").compile(name=name)

greet("Ada")
langfuse.shutdown()
"""
LANGSMITH_APP = """
from langsmith import Client, get_current_run_tree, traceable

client, runs = Client(), []

@traceable(client=client)
def greet(name):
    runs.append(get_current_run_tree().id)
    return f"Hello {name}"

greet("Ada")
client.create_feedback(runs[0], "stars", score=2, comment="Curt")
client.create_feedback(runs[0], "tone", value="curt")
client.flush()
print(runs[0].hex)
"""
REPLIES = {
    "/api/public/projects": b'{"data": [{"id": "p", "name": "p", "metadata": {}, '
    b'"organization": {"id": "o", "name": "o"}}]}',
    "/api/public/v2/prompts/greeting": b'{"type": "text", "name": "greeting", "version": 1, '
    b'"prompt": "Hello {{name}}", "config": {}, "labels": [], "tags": []}',
}


class Vendor(BaseHTTPRequestHandler):
    """A stand-in for either vendor's API, which keeps what it is sent."""

    def do_POST(self):
        path = self.path.partition("?")[0]
        self.server.sent.append((path, self.rfile.read(int(self.headers["Content-Length"] or 0))))
        reply = b"" if "/otel/" in path else REPLIES.get(path, b'{"id": "1"}')
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_PATCH = do_POST

    def log_message(self, *_):
        pass


@pytest.fixture
def vendor():
    with ThreadingHTTPServer(("127.0.0.1", 0), Vendor) as stand_in:
        stand_in.sent, stand_in.url = [], f"http://127.0.0.1:{stand_in.server_port}"
        threading.Thread(target=stand_in.serve_forever, args=(0.02,), daemon=True).start()
        yield stand_in
        stand_in.shutdown()


def follow_the_docs(python, app, settings, home):
    page = (ROOT / "docs" / "traces.md").read_text(encoding="utf-8")
    advice = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("LANG")}
    with Server(home) as server:
        addresses = dict.fromkeys(("GOLDTRACE_URL", "OTEL_EXPORTER_OTLP_ENDPOINT"), server.url)
        env = inherited | settings | addresses
        done = subprocess.run(
            [python, "-Pc", advice + app], env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        server.settle(spans=1)
        (listed,) = server.http.get("/api/v1/traces").json()["traces"]
        trace = server.api.get(f"/traces/{done.stdout.strip()}")
    assert trace["complete"]
    assert listed["trace_id"] == trace["trace_id"]
    assert (trace["input"], trace["output"], trace["replayable"]) == ("Ada", "Hello Ada", True)
    assert trace["feedback"] == [{"score": 0.25, "comment": "stars: Curt"}]


@pytest.mark.long
def test_langfuse(vendor, home):
    keys = {"LANGFUSE_PUBLIC_KEY": "pk-stand-in", "LANGFUSE_SECRET_KEY": "sk-stand-in"}
    follow_the_docs(sys.executable, LANGFUSE_APP, keys | {"LANGFUSE_BASE_URL": vendor.url}, home)
    assert any("/otel/" in path for path, _ in vendor.sent)
    assert sum(body.count(b'"stars"') + body.count(b'"tone"') for _, body in vendor.sent) == 2


@pytest.mark.frameworks
def test_langsmith(vendor, home):
    settings = {
        "LANGSMITH_ENDPOINT": vendor.url,
        "LANGSMITH_API_KEY": "stand-in",
        "LANGSMITH_TRACING": "true",
        "LANGSMITH_TRACING_MODE": "hybrid",
    }
    python = environment("langsmith[otel]==0.18.3") / "python"
    follow_the_docs(python, LANGSMITH_APP, settings, home)
    assert any(path.startswith("/runs") for path, _ in vendor.sent)
    assert sum(path == "/feedback" for path, _ in vendor.sent) == 2

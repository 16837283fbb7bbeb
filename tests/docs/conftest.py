import json

import pytest

from tests.support.model_server import ModelServer, RawReply
from tests.support.server import Server


@pytest.fixture(scope="package")
def webhook():
    """The stand-in for a model keeps all JSON that is posted to it, so it can serve as one."""
    with ModelServer(lambda _: "") as receiver:
        yield receiver


@pytest.fixture(scope="package")
def model():
    """A stand-in that answers the Responses API with a label, and passes all that it judges."""

    def script(request):
        if "messages" in request:
            return json.dumps({"reason": "Scripted.", "verdict": "pass"})
        message = {"type": "message", "content": [{"type": "output_text", "text": "Warm lead"}]}
        return RawReply(200, {"output": [message]})

    with ModelServer(script) as running:
        yield running


@pytest.fixture(scope="package")
def server(tmp_path_factory, webhook):
    """One for all pages, each of which works in a project of its own."""
    settings = {"GOLDTRACE_CANARY_WEBHOOK": webhook.base_url}
    with Server(tmp_path_factory.mktemp("server"), env=settings) as running:
        yield running


@pytest.fixture
def project(server, tmp_path, monkeypatch):
    name = tmp_path.name.lower()
    monkeypatch.setenv("GOLDTRACE_URL", server.url)
    monkeypatch.setenv("GOLDTRACE_PROJECT", name)
    monkeypatch.setenv("GOLDTRACE_REVIEWER", "docs-test")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", f"goldtrace-project={name}")
    return name

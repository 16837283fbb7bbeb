"""A real server: beyond loopback, over gRPC, and as commands find it."""

import http.client
import stat
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import grpc
import pytest

from goldtrace.client.api import Api
from goldtrace.client.discovery import server_url
from goldtrace_schemas.access import OWNER_KEY_FILE
from goldtrace_schemas.home import SERVER_URL_FILE
from tests.access.clients import basic, bearer
from tests.support.cli import invoke, invoke_json
from tests.support.server import Server, wait_until
from tests.support.spans import otlp_body, trace_spans

SERVICES = ("trace.v1.TraceService", "logs.v1.LogsService", "metrics.v1.MetricsService")


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """It listens beyond loopback, and its only key is revoked."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GOLDTRACE_HOME", str(home))
        patch.delenv("GOLDTRACE_URL", raising=False)
        invoke("keys", "revoke", invoke_json("keys", "create", "--scope", "read")["id"])
    limit = {"GOLDTRACE_MAX_REQUEST_MIB": "1"}
    with Server(home, "--host", "0.0.0.0", "--grpc-port", 0, env=limit) as server:
        server.http.base_url = f"http://127.0.0.1:{server.port}"
        yield server


@pytest.fixture
def server(running, monkeypatch):
    monkeypatch.setenv("GOLDTRACE_HOME", str(running.home))
    return running


@pytest.fixture
def listener():
    """Something that is not Goldtrace. It answers 200, and keeps what it was sent."""
    heard = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(f"{self.requestline}\n{self.headers}")
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"status": "ok"}')

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as other:
        threading.Thread(target=other.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{other.server_port}", heard
        other.shutdown()


def create(*scopes, project="default"):
    options = [word for scope in scopes for word in ("--scope", scope)]
    return invoke_json("keys", "create", "--project", project, *options)


def test_it_does_not_listen_beyond_loopback_without_keys():
    result = invoke("serve", "--host", "0.0.0.0", "--port", 0)
    assert result.exit_code == 2
    assert "goldtrace keys create" in result.stderr


def test_the_owner_gets_in_where_nobody_else_does(server, monkeypatch, tmp_path):
    assert server.http.get("/api/v1/status").status_code == 401
    assert stat.S_IMODE((server.home / OWNER_KEY_FILE).stat().st_mode) == 0o600
    assert invoke_json("traces", "list") == []
    monkeypatch.setenv("GOLDTRACE_URL", f"http://localhost:{server.port}/")
    key = create("write")["key"]

    monkeypatch.setenv("GOLDTRACE_HOME", str(tmp_path))
    monkeypatch.setenv("GOLDTRACE_URL", f"http://127.0.0.1:{server.port}")
    assert "needs an API key" in invoke("traces", "list").stderr
    monkeypatch.setenv("GOLDTRACE_API_KEY", key)
    assert invoke_json("traces", "list") == []
    assert "no API key may do it" in invoke("keys", "create", "--scope", "read").stderr


def test_grpc(server):
    made = create("ingest", project="acme")
    key, reader = made["key"], create("read", project="acme")["key"]

    def code(headers, service=SERVICES[0], body=b""):
        export = channel.unary_unary(f"/opentelemetry.proto.collector.{service}/Export")
        metadata = [(name.lower(), value) for name, value in headers.items()]
        return export.future(body, metadata=[*metadata, ("some-bin", b"\xff")], timeout=60).code()

    with grpc.insecure_channel(f"127.0.0.1:{server.grpc_address.rpartition(':')[2]}") as channel:
        for number, way in enumerate([bearer(key), basic("pk", key), {"x-api-key": key}], 1):
            assert code(way, body=otlp_body(trace_spans(number))) is grpc.StatusCode.OK
        for service in SERVICES:
            assert code(bearer(key), service) is grpc.StatusCode.OK
            assert code({}, service) is grpc.StatusCode.UNAUTHENTICATED
            assert code(bearer(reader), service) is grpc.StatusCode.PERMISSION_DENIED
            elsewhere = bearer(key) | {"Goldtrace-Project": "default"}
            assert code(elsewhere, service) is grpc.StatusCode.PERMISSION_DENIED
        invoke("keys", "revoke", made["id"])
        assert {code(bearer(key), each) for each in SERVICES} == {grpc.StatusCode.UNAUTHENTICATED}

        never = threading.Event()
        bodiless = channel.stream_unary(f"/opentelemetry.proto.collector.{SERVICES[0]}/Export")
        refusal = bodiless.future(iter(never.wait, True), timeout=60).code()
        never.set()
        assert refusal is grpc.StatusCode.UNAUTHENTICATED

    def stored():
        return Api(server.http).request("GET", "/api/v1/status", headers=bearer(reader)).json()

    wait_until(lambda: stored()["traces"] == 3, "the traces")


@pytest.mark.parametrize(
    ("path", "scope", "status"),
    [
        ("/v1/traces", None, 401),
        ("/api/v1/runs", None, 401),
        ("/api/v1/runs", "ingest", 403),
        ("/api/v1/runs", "write", 413),
        ("/api/v1/trace-files", "read", 403),
        ("/api/v1/trace-files", "write", 413),
        ("/api/v1/datasets/golden/import", "write", 413),
        ("/api/v1/session", None, 413),
    ],
)
def test_a_refusal_does_not_wait_for_the_body(server, path, scope, status):
    headers = bearer(create(scope)["key"]) if scope else {}
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
        connection.request("POST", path, headers=headers | {"Content-Length": str(2**32)})
        assert connection.getresponse().status == status


def test_a_body_of_unstated_length_is_limited_too(server):
    chunks = (b" " * 2**16 for _ in range(20))
    reply = server.http.post("/api/v1/runs", content=chunks, headers=bearer(create("write")["key"]))
    assert reply.status_code == 413
    assert "limit of 1 MiB" in reply.json()["error"]


def test_nothing_secret_goes_to_what_took_a_dead_servers_port(home, listener, monkeypatch):
    url, heard = listener
    home.mkdir()
    (home / SERVER_URL_FILE).write_text(url)
    (home / OWNER_KEY_FILE).write_text("secret of the owner")
    monkeypatch.setenv("GOLDTRACE_API_KEY", "sk-gt-secret")
    assert server_url() is None
    assert invoke_json("keys", "list") == []
    assert heard
    assert "secret" not in "".join(heard)


def test_the_owner_key_goes_to_no_other_url(server, listener, monkeypatch):
    url, heard = listener
    monkeypatch.setenv("GOLDTRACE_URL", url)
    invoke("dead-letters", "list", "--json")
    (request,) = heard
    assert (server.home / OWNER_KEY_FILE).read_text() not in request


def test_loopback_is_not_reached_through_a_proxy(server, listener, monkeypatch, tmp_path):
    proxy, heard = listener
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", proxy)
    monkeypatch.setenv("GOLDTRACE_API_KEY", create("read")["key"])
    monkeypatch.setenv("GOLDTRACE_HOME", str(tmp_path))
    monkeypatch.setenv("GOLDTRACE_URL", f"http://127.0.0.1:{server.port}")
    assert invoke_json("traces", "list") == []
    assert heard == []

import threading
import time

import pytest
from google.rpc import code_pb2
from google.rpc.status_pb2 import Status

from goldtrace_collector.log.base import Stream
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_traces.redaction import RedactionRules, Redactor, load_key
from tests.access.clients import basic, bearer, make_key, second_process, stranger
from tests.support.cli import invoke, invoke_json
from tests.support.spans import PROTOBUF, otlp_body, trace_spans


def send(http, headers, number=1, path="/v1/traces"):
    return http.post(path, content=otlp_body(trace_spans(number)), headers=PROTOBUF | headers)


def stored(collector, project):
    collector.services.projector.catch_up()
    return collector.services.traces.count(project)[0]


def test_the_commands_with_no_server(home, monkeypatch):
    created = invoke("keys", "create", "--project", "Acme", "--scope", "write", "--scope", "INGEST")
    key = created.stdout.strip()
    assert "Keys are now on" in created.stderr
    (listed,) = invoke_json("keys", "list")
    assert (listed["project"], listed["scopes"]) == ("acme", ["ingest", "write"])
    secret = key.rpartition("-")[2]
    assert not any(secret.encode() in f.read_bytes() for f in home.rglob("*") if f.is_file())
    assert secret not in str(listed)

    assert invoke("keys", "revoke", key).exit_code == 0
    monkeypatch.setenv("GOLDTRACE_API_KEY", key)
    assert "was revoked" in invoke("traces", "list").stderr
    assert not invoke_json("keys", "create", "--scope", "read", "--name", "[bold]ci")["first"]
    assert "[bold]ci" in invoke("keys", "list", "--project", "default").stdout
    assert "No key has the id" in invoke("keys", "revoke", "0" * 8).stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(["create"], "--scope"), (["revoke", "../traces/1"], "an id from `goldtrace keys list`")],
)
def test_bad_usage(arguments, words):
    result = invoke("keys", *arguments)
    assert result.exit_code == 2
    assert words in result.stderr


def test_a_key_that_no_header_could_carry_is_named(monkeypatch):
    monkeypatch.setenv("GOLDTRACE_API_KEY", "\u201csk-gt-1\u201d")
    assert "GOLDTRACE_API_KEY" in invoke("keys", "list").stderr


def test_project_names_are_checked(collector):
    for name in ("", "a/b", "-a", "a" * 65, "caf\xe9"):
        with pytest.raises(GoldtraceError, match="cannot name a project"):
            make_key(collector, "read", project=name)
    assert send(stranger(collector.http.app), {"Goldtrace-Project": "a/b"}).status_code == 400


def test_default_redaction_hides_a_key(collector, home):
    redactor = Redactor(RedactionRules.from_environment(), load_key(home))
    for _ in range(10):
        key = make_key(collector, "read")["key"]
        assert key[-16:] not in redactor.redact_text(f"Why does {key} fail?")


def test_each_way_of_sending_a_key(collector):
    key, http = make_key(collector, "ingest", project="acme")["key"], stranger(collector.http.app)
    ways = [
        ("/v1/traces", bearer(key)),
        ("/v1/traces", {"authorization": f"bearer  {key}", "Goldtrace-Project": "Acme"}),
        ("/api/public/otel/v1/traces", basic("pk-lf-anything", key)),
        ("/otel/v1/traces", {"x-api-key": key, "Langsmith-Project": "My project!"}),
        ("/otel/v1/traces", {"x-api-key": key} | basic("a proxy's", "login")),
    ]
    for number, (path, headers) in enumerate(ways, 1):
        assert send(http, headers, number, path).status_code == 200
    assert (stored(collector, "acme"), stored(collector, "default")) == (len(ways), 0)


def test_without_keys_other_vendors_credentials_are_ignored(collector):
    http = stranger(collector.http.app)
    foreign = [
        bearer("anything"),
        basic("pk-lf-1", "sk-lf-2"),
        {"Authorization": "Basic not-base64"},
        {"Authorization": b"Basic \xff"},
        {"x-api-key": "lsv2_pt_1", "Langsmith-Project": "My project!"},
    ]
    for number, headers in enumerate(foreign, 1):
        assert send(http, headers, number).status_code == 200
    assert send(http, {"Goldtrace-Project": "acme"}).status_code == 200
    # Taking it would put another server's project into `default`.
    assert send(http, bearer("sk-gt-of-another-server"), 99).status_code == 401
    assert (stored(collector, "default"), stored(collector, "acme")) == (len(foreign), 1)


def test_an_exporter_is_refused_in_otlps_own_form(collector):
    make_key(collector, "read")
    reply = send(stranger(collector.http.app), {})
    status = Status.FromString(reply.content)
    assert (status.code, reply.headers["WWW-Authenticate"]) == (code_pb2.UNAUTHENTICATED, "Bearer")
    assert "needs an API key" in status.message
    assert 'requests_refused_total{status="401"} 1.0' in collector.http.get("/metrics").text


def test_another_process_takes_a_new_key_at_once_and_drops_a_revoked_one(collector):
    elsewhere = stranger(second_process(collector))
    assert send(elsewhere, {}).status_code == 200
    made = make_key(collector, "ingest", "read", project="acme")
    assert send(elsewhere, bearer(made["key"])).status_code == 200
    assert stored(collector, "acme") == 1

    reader = stranger(second_process(collector), made["key"])
    assert reader.get("/api/v1/status").status_code == 200
    collector.api.delete(f"/keys/{made['id']}")
    promised = time.monotonic() + 1
    assert reader.get("/api/v1/status").status_code == 401
    time.sleep(max(promised - time.monotonic(), 0))
    assert send(elsewhere, bearer(made["key"])).status_code == 401


def test_ingest_does_not_read_the_log_for_each_request(collector, monkeypatch):
    http, reads = stranger(collector.http.app, make_key(collector, "ingest")["key"]), []
    monkeypatch.setattr("goldtrace_collector.keys.keyring._INGEST_TRUST_SECONDS", 3600)
    monkeypatch.setattr(collector.services.log, "read", lambda *a, **k: reads.append(a) or [])
    assert {send(http, {}, number).status_code for number in range(1, 6)} == {200}
    assert (Stream.DECISIONS,) not in reads


@pytest.mark.parametrize("trouble", ["fails", "hangs"])
def test_while_keys_cannot_be_read_nobody_is_let_in_and_exporters_retry(
    collector, monkeypatch, trouble
):
    http = stranger(second_process(collector), make_key(collector, "ingest")["key"])
    released = threading.Event()

    def read(*arguments, **options):
        if trouble == "hangs":
            released.wait()
        raise GoldtraceError("The log is unreadable.")

    monkeypatch.setattr("goldtrace_collector.api.access.ANSWER_SECONDS", 0.2)
    monkeypatch.setattr(collector.services.log, "read", read)
    try:
        reply = send(http, {})
        assert (reply.status_code, reply.headers["Retry-After"]) == (503, "1")
        assert http.get("/healthz").status_code == 200
    finally:
        released.set()

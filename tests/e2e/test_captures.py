"""Real libraries' requests, sent again to a running collector at the paths that they used."""

import gzip
import hashlib
import json

import pytest

from goldtrace_schemas.span import Span
from goldtrace_traces.importers import otlp_lines
from tests.support.cli import invoke, invoke_json
from tests.support.server import Server
from tests.traces.captures import CAPTURES, assert_agree, assert_gives_truth
from tests.traces.spans import TRACE_ID, chain, chat, span

DELIVERIES = {
    "as sent": lambda requests: requests,
    "reversed": lambda requests: requests[::-1],
    "twice": lambda requests: requests * 2,
}


def trace_id(capture, delivery):
    """Each delivery gets a trace of its own, so that one server can take them all."""
    return hashlib.sha256(f"{capture.name} {delivery}".encode()).hexdigest()[:32]


def send(server, capture, delivery, path, body):
    content_type = capture.truth["content_type"]
    spell = str.encode if "json" in content_type else bytes.fromhex
    body = body.replace(spell(capture.truth["trace_id"]), spell(trace_id(capture, delivery)))
    headers = {"Content-Type": content_type}
    if capture.truth["requests"][0]["content_encoding"] == "gzip":
        body, headers["Content-Encoding"] = gzip.compress(body), "gzip"
    assert server.http.post(path, content=body, headers=headers).status_code == 200


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    rounds = {}
    for capture in CAPTURES.values():
        for delivery, arrange in DELIVERIES.items():
            for position, request in enumerate(arrange(capture.requests())):
                rounds.setdefault(position, []).append((capture, delivery, *request))
    with Server(tmp_path_factory.mktemp("home")) as server:
        # A trace's requests are projected apart, as they are when they arrive over time.
        for requests in rounds.values():
            for request in requests:
                send(server, *request)
            server.settle()
        yield server


@pytest.fixture(scope="module")
def listed(server):
    return {row["trace_id"]: row for row in server.api.get("/traces", limit=1000)["traces"]}


@pytest.fixture
def served(server, monkeypatch):
    monkeypatch.setenv("GOLDTRACE_URL", server.url)
    return server


@pytest.mark.parametrize("delivery", DELIVERIES)
@pytest.mark.parametrize("capture", CAPTURES.values(), ids=CAPTURES)
def test_a_capture_gives_its_truth_in_the_list_and_in_detail(server, listed, capture, delivery):
    wanted = trace_id(capture, delivery)
    trace = server.api.get(f"/traces/{wanted}")
    assert_gives_truth(trace, capture.truth | {"trace_id": wanted})
    assert_agree(listed[wanted] | listed[wanted]["usage"], trace)


def test_awkward_values_survive_the_whole_way(server):
    odd = span(1, None, chain('{"half": "\\ud83d", "nan": NaN, "nul": "\\u0000"}', "[1e999]"))
    headers = {"Content-Type": "application/json"}
    assert server.http.post("/v1/traces", content=otlp_lines([odd]), headers=headers).is_success
    server.settle()
    response = server.http.get(f"/api/v1/traces/{TRACE_ID}")
    trace = json.loads(response.text, parse_constant=pytest.fail)
    assert trace["input"] == {"half": "\ufffd", "nan": "NaN", "nul": "\0"}


def test_an_export_imports_into_another_home_and_adds_nothing_to_its_own(
    served, tmp_path, monkeypatch
):
    file = tmp_path / "all.jsonl"
    assert invoke("traces", "export", "-o", file).exit_code == 0
    before = served.settle()
    again = invoke_json("traces", "import", file)
    assert (again["traces"], again["spans"]) == (before["traces"], before["spans"])
    assert again["new_spans"] == 0

    monkeypatch.delenv("GOLDTRACE_URL")
    assert invoke_json("traces", "import", file)["new_spans"] == before["spans"]
    with_logs = trace_id(CAPTURES["otel-openai-v2-events"], "twice")
    assert invoke_json("traces", "show", with_logs) == served.api.get(f"/traces/{with_logs}")


def test_export_by_id_and_by_filter(served):
    def exported(*arguments):
        requests = map(json.loads, invoke("traces", "export", *arguments).stdout.splitlines())
        return [r["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["traceId"] for r in requests]

    wanted = trace_id(CAPTURES["mlflow"], "as sent")
    assert exported(wanted[:8]) == [wanted]
    assert len(exported("--model", "claude-haiku-4-5")) == 2 * len(DELIVERIES)
    assert len(exported("--errors", "--limit", 2)) == 2
    assert invoke("traces", "export", "f" * 32).exit_code == 2


def test_a_log_is_imported_whole_or_not_at_all_and_only_once(served, tmp_path):
    def stored():
        return invoke_json("traces", "list", "--workflow", "from-log")

    file = tmp_path / "app.jsonl"
    good = "".join(json.dumps({"input": f"q{n}", "output": n}) + "\n" for n in range(3))
    file.write_text(good + '{"input": "cut')
    refused = invoke("traces", "import", file, "--workflow", "from-log")
    assert refused.exit_code == 2
    assert "line 4" in refused.stderr
    served.settle()
    assert stored() == []

    file.write_text(good)
    assert invoke_json("traces", "import", file, "--workflow", "from-log")["new_spans"] == 3
    first = stored()
    assert sorted(row["input_preview"] for row in first) == ["q0", "q1", "q2"]
    again = invoke("traces", "import", "-", "--workflow", "from-log", stdin=good)
    assert "3 were there already" in again.stdout
    assert stored() == first


def test_an_import_is_redacted_and_its_export_is_recognised(served):
    secret = "sk-proj-" + "aB3dE5gH7jK9" * 4
    ids = {"traceId": "cd" * 16, "spanId": "cd" * 8}
    said = {"kvlistValue": {"values": [{"key": "content", "value": {"stringValue": secret}}]}}
    record = ids | {"eventName": "gen_ai.user.message", "body": said}
    call = Span(*ids.values(), attributes=chat())
    logs = json.dumps({"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]})
    assert invoke("traces", "import", "-", stdin=otlp_lines([call]) + logs.encode()).exit_code == 0

    exported = invoke("traces", "export", call.trace_id).stdout
    assert "gen_ai.user.message" in exported
    assert secret not in exported
    assert invoke("traces", "import", "-", stdin=exported).exit_code == 0
    served.settle()
    assert len(served.api.get(f"/traces/{call.trace_id}")["llm_calls"][0]["messages"]) == 1

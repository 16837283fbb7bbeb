import gzip
import itertools
import json
import threading
import zlib
from dataclasses import replace

import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from goldtrace_collector.ingest import http
from goldtrace_collector.log import disk
from goldtrace_collector.log.base import Stream
from tests.support.server import local
from tests.support.spans import PROTOBUF, otlp_body, otlp_request, trace_id, trace_spans

MIB = 2**20
JSON = {"Content-Type": "Application/JSON; charset=utf-8"}
fresh = itertools.count(1)


@pytest.fixture(scope="module")
def collector(tmp_path_factory):
    with local(tmp_path_factory.mktemp("home"), max_request_mib=8, max_in_flight_mib=16) as opened:
        yield opened


def post(collector, body, headers=PROTOBUF, path="/v1/traces", encoding=None):
    headers = headers | ({"Content-Encoding": encoding} if encoding else {})
    return collector.http.post(path, content=body, headers=headers)


def stored(collector, number):
    return collector.api.get(f"/traces/{trace_id(number)}")


def json_body(number, attributes):
    span = {"traceId": trace_id(number).upper(), "spanId": "AB" * 8, "name": "root"}
    span["attributes"] = [{"key": key, "value": value} for key, value in attributes.items()]
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}).encode()


@pytest.mark.parametrize(
    ("encoding", "wrap"),
    [
        (None, lambda body: iter([body[:9], body[9:]])),
        ("GZIP", gzip.compress),
        ("gzip", lambda body: gzip.compress(body[:9]) + gzip.compress(body[9:])),
        ("deflate", zlib.compress),
    ],
)
def test_every_encoding_gives_the_same_trace(collector, encoding, wrap):
    number = next(fresh)
    response = post(collector, wrap(otlp_body(trace_spans(number))), encoding=encoding)
    assert (response.status_code, response.content) == (200, b"")
    assert response.headers["Content-Type"] == "application/x-protobuf"
    assert stored(collector, number)["input"] == "hello"


@pytest.mark.parametrize("prefix", ["/api/public/otel", "/otel", "/api/v1/otel"])
def test_the_paths_of_other_vendors(collector, prefix):
    number = next(fresh)
    post(collector, otlp_body(trace_spans(number)), path=f"{prefix}/v1/traces")
    assert len(stored(collector, number)["spans"]) == 3


def test_awkward_json_survives_and_is_answered_in_json(collector):
    number = next(fresh)
    attributes = {
        "openinference.span.kind": {"stringValue": "CHAIN"},
        "input.value": {"stringValue": '{"half": "\\ud800", "nul": "\\u0000", "n": NaN}'},
        "output.value": {"stringValue": '{"half": "\\ud800", "big": 1e999}'},
        "note": {"stringValue": "zebra\x00\ud800"},
        "nan": {"doubleValue": "NaN"},
    }
    response = post(collector, gzip.compress(json_body(number, attributes)), JSON, encoding="gzip")
    assert (response.status_code, response.json()) == (200, {})
    assert stored(collector, number)["spans"][0]["attributes"]["note"].startswith("zebra\x00")
    assert len(collector.api.get("/traces", search="zebra")["traces"]) == 1


def test_a_bad_span_is_rejected_and_the_others_are_kept(collector):
    number = next(fresh)
    root, chat, tool = trace_spans(number)
    response = post(collector, otlp_body([root, replace(chat, span_id="ab"), tool]))
    partial = ExportTraceServiceResponse.FromString(response.content).partial_success
    assert partial.rejected_spans == 1
    assert "span id" in partial.error_message
    assert len(stored(collector, number)["spans"]) == 2
    assert "goldtrace_spans_rejected_total 1.0" in collector.http.get("/metrics").text


def test_a_span_of_several_megabytes_is_stored_whole(collector):
    number, text = next(fresh), "a long document " * 400_000
    post(collector, otlp_body(trace_spans(number, text=text)))
    assert stored(collector, number)["input"] == text


def test_empty_requests_and_metrics_are_accepted(collector):
    assert post(collector, b"").status_code == 200
    assert post(collector, b"", path="/v1/logs").status_code == 200
    assert post(collector, b"anything", path="/v1/metrics").status_code == 200
    assert post(collector, b"{}", JSON, path="/v1/metrics").json() == {}


@pytest.mark.parametrize(
    ("body", "headers", "status", "words"),
    [
        (b"\xff\xff", PROTOBUF, 400, "not an OTLP"),
        (b"plain", PROTOBUF | {"Content-Encoding": "gzip"}, 400, "not valid gzip"),
        (gzip.compress(b"")[:-3], PROTOBUF | {"Content-Encoding": "gzip"}, 400, "cut short"),
        (b"", PROTOBUF | {"Content-Encoding": "br"}, 415, "gzip or deflate"),
        (b"", {"Content-Type": "text/plain"}, 415, "application/x-protobuf"),
        (bytes(9 * MIB), PROTOBUF, 413, "8 MiB"),
        ([bytes(MIB)] * 9, PROTOBUF, 413, "8 MiB"),
        (gzip.compress(bytes(MIB)) * 2000, PROTOBUF | {"Content-Encoding": "gzip"}, 413, "8 MiB"),
    ],
    ids=["junk", "not gzip", "short gzip", "brotli", "text", "large", "large chunked", "swelling"],
)
def test_refusals_say_why(collector, body, headers, status, words):
    response = post(collector, body, headers)
    assert response.status_code == status
    assert words in Status.FromString(response.content).message
    assert "Retry-After" not in response.headers


def test_a_secret_reaches_neither_the_log_nor_the_store(collector):
    number, secret = next(fresh), "sk-proj-" + "Zq8vT3mK" * 6
    collector.services.intake.accept("default", trace_spans(number, text=f"my key is {secret}"))
    (entry,) = collector.services.log.read(Stream.SPANS)
    assert b"my key is" in entry.record.value
    assert secret.encode() not in entry.record.value
    collector.services.projector.catch_up()
    assert secret not in json.dumps(stored(collector, number))


def assert_retryable(response, status):
    assert (response.status_code, response.headers["Retry-After"]) == (status, "1")


def test_too_many_bytes_in_flight_is_backpressure(collector):
    body = otlp_body(trace_spans(next(fresh)))
    with collector.services.intake.admission.request() as hold:
        hold(16 * MIB)
        assert_retryable(post(collector, body), 429)
    assert post(collector, body).status_code == 200
    assert "goldtrace_in_flight_bytes 0.0" in collector.http.get("/metrics").text


def test_a_full_disk_refuses_writes_and_recovers(collector, monkeypatch):
    body = otlp_body(trace_spans(next(fresh)))
    with monkeypatch.context() as patch:
        patch.setattr(disk, "SPARE_BYTES", 2**70)
        assert_retryable(post(collector, body), 503)
        assert "is full" in collector.http.get("/readyz").json()["error"]
        assert collector.http.get("/api/v1/traces").status_code == 200
    assert post(collector, body).status_code == 200


def test_a_log_that_hangs_or_breaks_never_gives_a_200_or_a_500(collector, monkeypatch):
    body, released = otlp_body(trace_spans(next(fresh))), threading.Event()
    monkeypatch.setattr(collector.services.log, "append", lambda *_: 1 / 0)
    assert_retryable(post(collector, body), 503)
    monkeypatch.setattr(http, "ANSWER_SECONDS", 0.05)
    monkeypatch.setattr(collector.services.log, "append", lambda *_: released.wait())
    try:
        assert_retryable(post(collector, body), 503)
    finally:
        released.set()


@pytest.mark.parametrize(("length", "limit"), [(MIB, 32), (90_000, 29)])
def test_a_small_request_cannot_swell_by_repeating_its_resource(collector, length, limit):
    spans = [span for _ in range(100) for span in trace_spans(next(fresh))]
    request = otlp_request(spans)
    request.resource_spans[0].resource.attributes.add(
        key="a", value={"string_value": "\n" * length}
    )
    response = post(collector, request.SerializeToString())
    assert response.status_code == 413
    assert f"{limit} MiB" in Status.FromString(response.content).message
    assert collector.services.traces.get_many("default", [spans[0].trace_id]) == {}


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        (b"resourceSpans", b"resource_spans"),
        (b"scopeSpans", b"scope_spans"),
        (b"scopeSpans", b"instrumentationLibrarySpans"),
    ],
)
def test_json_whose_spans_would_be_ignored_is_not_acknowledged(collector, right, wrong):
    response = post(collector, json_body(next(fresh), {}).replace(right, wrong), JSON)
    assert response.status_code == 400
    assert wrong.decode() in response.json()["message"]

"""Requests that are small and would be costly, that stall, or that hold odd text."""

import gzip
import json
import re
import socket
import threading
import time
from contextlib import ExitStack

import grpc
import pytest

from goldtrace_schemas.errors import TooLargeError
from goldtrace_schemas.json_size import require_few_values
from goldtrace_traces.otlp import decode_traces
from tests.support.server import Server, local, wait_until
from tests.support.spans import PROTOBUF, otlp_body, otlp_request, trace_id, trace_spans

JSON = {"Content-Type": "application/json"}
MIB = 2**20


def field(number, content):
    size, prefix = len(content), bytes([number << 3 | 2])
    while size > 127:
        size, prefix = size >> 7, prefix + bytes([size & 127 | 128])
    return prefix + bytes([size]) + content


def span_with(more):
    [span] = otlp_request(trace_spans(1)[:1]).resource_spans[0].scope_spans[0].spans
    return field(1, field(2, field(2, span.SerializeToString() + more)))


@pytest.mark.long
def test_what_would_explode_is_refused_quickly_and_in_little_memory(home):
    many = 30_000_000
    bodies = {
        "events": lambda: span_with(field(11, b"") * many),
        "fewer events": lambda: span_with(field(11, b"") * 900_000),
        "links": lambda: span_with(field(13, b"") * many),
        "attributes": lambda: span_with(field(9, b"") * many),
        "items": lambda: span_with(field(9, field(2, field(5, field(1, b"") * many)))),
        "spans": lambda: field(1, field(2, field(2, b"") * many)),
        "resources": lambda: field(1, b"") * many,
    }
    objects = b'{"rules":[' + b"{}," * 20_000_000 + b"{}]}"
    with Server(home) as server:
        for name, body in bodies.items():
            headers = PROTOBUF | {"Content-Encoding": "gzip"}
            reply = server.http.post(
                "/v1/traces", content=gzip.compress(body(), 1), headers=headers
            )
            assert reply.status_code == 413, name
        for path in ("/v1/traces", "/v1/logs", "/api/v1/runs", "/api/v1/datasets/d/import"):
            assert server.http.post(path, content=objects, headers=JSON).status_code == 413, path
        assert server.peak_memory_mb() < 1_200
        assert server.http.get("/readyz").is_success


def test_a_large_request_with_few_parts_is_taken():
    spans = trace_spans(1, text='"2:jz' * 500_000)
    assert len(decode_traces(otlp_body(spans), PROTOBUF["Content-Type"]).spans) == 3


def test_only_values_outside_strings_are_counted():
    quoted = json.dumps(['\\"{},[' * 50, "\\", 1]).encode()
    require_few_values(quoted, "It", most=3)
    with pytest.raises(TooLargeError, match="It holds over 2 JSON values"):
        require_few_values(quoted, "It", most=2)


@pytest.mark.parametrize(
    "run",
    [
        {"rules": [{}] * 100_000},
        {"evaluators": {str(number): {} for number in range(50_000)}},
        {str(number): 1 for number in range(50_000)},
        {"x" * 500_000: 1},
    ],
    ids=["items", "entries", "keys", "a long key"],
)
def test_a_malformed_body_gets_a_short_refusal(home, run):
    with local(home) as collector:
        reply = collector.http.post("/api/v1/runs", json=run)
    assert reply.status_code == 400
    assert "id: Field required" in reply.text or "unknown key" in reply.text
    assert len(reply.content) < 10_000


def test_half_a_surrogate_pair_in_a_key_closes_no_list(home):
    odd = {"a\ud83d": [{"b\udc00": 1}]}
    review = {
        "trace_ids": [trace_id(1)],
        "verdict": "corrected",
        "reviewer": "ann",
        "expected": odd,
    }
    case = {"input": odd, "metadata": odd}
    with local(home) as collector:
        collector.add(trace_spans(1))
        for path, body in (("reviews", review), ("datasets/odd/import", case)):
            collector.api.request("POST", f"/api/v1/{path}", content=json.dumps(body), headers=JSON)
        for path in ("/reviews", "/datasets/odd/cases"):
            assert '{"a\\ufffd": [{"b\\ufffd": 1}]}' in json.dumps(collector.api.get(path))


@pytest.mark.long
def test_stalled_uploads_hold_up_no_other(home):
    def stall(announced, sent):
        connection = stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
        head = f"POST /v1/traces HTTP/1.1\r\nHost: localhost\r\nContent-Length: {announced}\r\n\r\n"
        connection.sendall(head.encode() + bytes(sent))

    def export():
        return server.http.post("/v1/traces", content=otlp_body(trace_spans(1)), headers=PROTOBUF)

    def bytes_in_flight():
        metrics = server.http.get("/metrics").text
        return float(re.search(r"^goldtrace_in_flight_bytes (.+)", metrics, re.MULTILINE)[1])

    def never():
        ended.wait(60)
        yield b""

    limits = {"GOLDTRACE_MAX_REQUEST_MIB": "1", "GOLDTRACE_MAX_IN_FLIGHT_MIB": "2"}
    with Server(home, "--grpc-port", 0, env=limits) as server, ExitStack() as stack:
        for _ in range(4):
            stall(MIB, 0)
        assert export().status_code == 200
        for _ in range(2):
            stall(MIB, MIB - 1)
        # An export that came sooner could take the room, and a stalled upload would be refused.
        wait_until(lambda: bytes_in_flight() == 2 * (MIB - 1), "the room to run out")
        assert export().status_code == 429
        wait_until(lambda: export().status_code == 200, "the stalled uploads to be ended", 30)

        channel = stack.enter_context(grpc.insecure_channel(server.grpc_address))
        stack.callback((ended := threading.Event()).set)
        method = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
        stalled = [channel.stream_unary(method).future(never()) for _ in range(40)]
        time.sleep(4)
        assert channel.unary_unary(method)(otlp_body(trace_spans(2)), timeout=30) == b""
        assert any(call.done() for call in stalled)

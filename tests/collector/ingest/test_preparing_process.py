import os
import signal
from pathlib import Path

from goldtrace_collector.ingest.preparation import Export
from goldtrace_collector.log.base import Stream
from goldtrace_traces.otlp import decode_traces
from tests.support.server import Server, local, wait_until
from tests.support.spans import PROTOBUF, otlp_body, trace_id, trace_spans

LONG = "Where is my order? " * 10_000
SECRET = "sk-proj-" + "Zq8vT3mK" * 6


def export(server, *spans):
    return server.http.post("/v1/traces", content=otlp_body(spans), headers=PROTOBUF)


def test_a_large_request_is_redacted_and_loses_its_deleted_traces(home):
    with local(home) as collector:
        collector.add(trace_spans(1))
        collector.api.post("/deletions", {"trace_ids": [trace_id(1)]})
        body = otlp_body([*trace_spans(1, text="erased"), *trace_spans(2, text=LONG + SECRET)])
        intake = collector.services.intake
        intake.submit(Export("default", decode_traces, PROTOBUF["Content-Type"], body)).result()
        logged = b"".join(each.record.value for each in collector.services.log.read(Stream.SPANS))
    assert LONG.encode() in logged
    assert SECRET.encode() not in logged
    assert b"erased" not in logged


def has_ended(pid):
    try:
        return "zombie" in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return True


def test_a_killed_process_costs_one_retry_and_none_outlives_the_server(home):
    with Server(home) as server:
        assert export(server, *trace_spans(1, text=LONG)).status_code == 200
        [first] = server.children()
        os.kill(first, signal.SIGKILL)
        replies = [export(server, *trace_spans(2, text=LONG)).status_code for _ in range(2)]
        assert replies == [503, 200]
        assert server.settle()["traces"] == 2
        [second] = server.children()
    wait_until(lambda: has_ended(second), "the child to end")

import os
import signal
from pathlib import Path

import pytest

from goldtrace_collector.ingest import preparing_process
from goldtrace_collector.ingest.preparation import Export, Recipe
from goldtrace_collector.ingest.preparing_process import PreparingProcess
from goldtrace_collector.log.base import Stream
from goldtrace_schemas.errors import UnavailableError
from goldtrace_traces.otlp import decode_traces
from goldtrace_traces.redaction import RedactionRules
from tests.support.server import Server, local, wait_until
from tests.support.spans import PROTOBUF, otlp_body, trace_id, trace_spans

LONG = "Where is my order? " * 10_000
SECRET = "sk-proj-" + "Zq8vT3mK" * 6


def export(server, *spans):
    """Like an exporter it tries again, since on a busy machine a process may be slow to start."""
    body = otlp_body(spans)

    def final_status():
        status = server.http.post("/v1/traces", content=body, headers=PROTOBUF).status_code
        return status != 503 and status

    assert wait_until(final_status) == 200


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


def test_a_killed_process_is_replaced_and_none_outlives_the_server(home):
    with Server(home) as server:
        export(server, *trace_spans(1, text=LONG))
        for child in server.children():
            os.kill(child, signal.SIGKILL)
        wait_until(lambda: not server.children(), "the server to notice")
        export(server, *trace_spans(2, text=LONG))
        assert server.settle()["traces"] == 2
        replacements = server.children()
        assert replacements
    wait_until(lambda: all(map(has_ended, replacements)), "the children to end")


def large(number):
    body = otlp_body(trace_spans(number, text=LONG * 4))
    return Export("default", decode_traces, PROTOBUF["Content-Type"], body)


def test_requests_that_wait_together_each_get_their_own_answer(home):
    with local(home) as collector:
        exports = [large(number) for number in range(12)]
        exports[5] = exports[5]._replace(body=b"\xff" * 100_000)
        futures = list(map(collector.services.intake.submit, exports))
        assert "not an OTLP protobuf request" in str(futures.pop(5).exception())
        kept = [trace_id(number) for number in range(12) if number != 5]
        assert [future.result().trace_ids for future in futures] == [{each} for each in kept]
        collector.services.projector.catch_up()
        assert collector.api.get("/status")["traces"] == 11


def test_a_request_is_not_acknowledged_unless_the_log_took_it(home, monkeypatch):
    def refuse(stream, records):
        raise UnavailableError("The disk is full.")

    with local(home) as collector:
        intake = collector.services.intake
        with monkeypatch.context() as full:
            full.setattr(collector.services.log, "append", refuse)
            futures = [intake.submit(large(number)) for number in range(4)]
            assert [str(future.exception()) for future in futures] == ["The disk is full."] * 4
        assert intake.submit(large(5)).result().trace_ids == {trace_id(5)}


def test_a_process_that_ends_answers_all_that_waited_for_it():
    answered = []
    process = PreparingProcess(Recipe(RedactionRules(), b"k" * 32, 2**30, False), answered.extend)
    process._process.send_signal(signal.SIGSTOP)
    futures = [process.submit(large(number)) for number in range(8)]
    assert futures.pop().cancel()
    assert process.backlog() == 7 * len(large(0).body)
    process.close()
    assert [future for future, _ in answered] == futures
    assert isinstance(answered[-1][1], UnavailableError)
    with pytest.raises(UnavailableError, match="Send this one again"):
        process.submit(large(0))


def test_a_process_that_stops_answering_is_replaced(home, monkeypatch):
    with local(home) as collector:
        intake = collector.services.intake
        intake.submit(large(1)).result()
        [stuck] = wait_until(lambda: [each for each in intake._processes if not each.backlog()])
        stuck._process.send_signal(signal.SIGSTOP)
        unanswered = intake.submit(large(2))
        wait_until(unanswered.running)
        with monkeypatch.context() as impatient:
            impatient.setattr(preparing_process, "_STUCK_SECONDS", 0)
            following = intake.submit(large(3))
        assert "Send this one again" in str(unanswered.exception(30))
        assert following.result(30).trace_ids == {trace_id(3)}

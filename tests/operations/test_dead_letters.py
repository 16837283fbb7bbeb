import pytest

from benchmarks.otlp_load import TraceFactory
from goldtrace_collector.log.base import Record, Stream
from goldtrace_collector.log.span_events import encode_spans
from goldtrace_schemas import events
from goldtrace_traces.otlp import decode_traces
from tests.operations.deployment import as_env
from tests.operations.load import batch
from tests.support.cli import invoke, invoke_json
from tests.support.server import local


@pytest.fixture(params=["embedded", pytest.param("kafka", marks=pytest.mark.kafka)])
def letters(request, home, monkeypatch):
    """Two dead letters: junk, and a trace that a faulty reader took for damaged."""
    if request.param == "kafka":
        for name, value in as_env(request.getfixturevalue("kafka_settings")).items():
            monkeypatch.setenv(name, value)
    bodies, _ = batch(TraceFactory(0, 0), traces=1)
    spans = [
        span for body in bodies for span in decode_traces(body, "application/x-protobuf").spans
    ]

    def faulty(name, event):
        raise events.UnreadableEventError("It seems damaged.")

    with local(home) as collector, monkeypatch.context() as older:
        records = [Record(b"junk"), *encode_spans("default", spans, 1)]
        collector.services.log.append(Stream.SPANS, records)
        older.setattr("goldtrace_collector.log.span_events.decode_event", faulty)
        collector.services.projector.catch_up()
    junk, trace = sorted(invoke_json("dead-letters", "list"), key=lambda letter: letter["bytes"])
    return junk, trace


def test_a_retry_projects_what_can_now_be_read_and_keeps_the_rest(letters):
    junk, trace = letters
    assert "seems damaged" in trace["reason"]
    assert invoke_json("traces", "list") == []
    assert "2 could not be read" in invoke("doctor").stdout

    result = invoke_json("dead-letters", "retry", exit_code=1)
    assert (result["projected"], list(result["still_unreadable"])) == ([trace["id"]], [junk["id"]])
    assert [found["span_count"] for found in invoke_json("traces", "list")] == [5]
    assert junk["id"] in invoke("dead-letters", "list").stdout

    refusal = invoke("dead-letters", "discard", junk["id"], trace["id"])
    assert (refusal.exit_code, "No dead letter has the id" in refusal.stderr) == (2, True)
    assert invoke_json("dead-letters", "discard", junk["id"]) == {"discarded": [junk["id"]]}
    assert invoke_json("dead-letters", "list") == []

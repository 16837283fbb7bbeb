"""The samples are written from each tool's documented format, not downloaded from it."""

import base64
import json

import pytest

from goldtrace_schemas.errors import GoldtraceError
from tests.traces.test_trace_files import imported

TRACE, ROOT, CHILD = "00" + "a1" * 15, "0" + "b" * 15, "c" * 16
START = 1_790_000_000
CHAT = {
    "gen_ai.operation.name": "chat",
    "gen_ai.request.model": "gpt-4o-mini",
    "gen_ai.usage.input_tokens": 1000,
    "gen_ai.usage.output_tokens": 100,
}
WORKFLOW = {"openinference.span.kind": "CHAIN", "input.value": "Route?", "output.value": "North."}


def one_trace(record):
    (trace,) = imported(json.dumps(record, indent=1), "trace.json")
    return trace


def assert_is_the_route_trace(trace):
    assert (trace.trace_id, trace.input, trace.output) == (TRACE, "Route?", "North.")
    assert (trace.latency_ms, trace.started_at.timestamp()) == (2000, START)
    assert (trace.usage.input_tokens, trace.complete, trace.error) == (1000, True, None)


def otlp_span(spell, span_id, parent, attributes):
    return {
        "traceId": spell(TRACE),
        "spanId": spell(span_id),
        "parentSpanId": spell(parent),
        "name": "step",
        "kind": "SPAN_KIND_INTERNAL",
        "startTimeUnixNano": str(START * 10**9),
        "endTimeUnixNano": str((START + 2) * 10**9),
        "attributes": [
            {"key": key, "value": {"intValue" if isinstance(value, int) else "stringValue": value}}
            for key, value in attributes.items()
        ],
    }


@pytest.mark.parametrize(
    "spell",
    [str, lambda id: id.lstrip("0"), lambda id: base64.b64encode(bytes.fromhex(id)).decode()],
)
@pytest.mark.parametrize(
    "wrap",
    [
        lambda spans: {"batches": [{"scopeSpans": [{"spans": spans}]}]},
        lambda spans: {"batches": [{"instrumentationLibrarySpans": [{"spans": spans}]}]},
        lambda spans: {"trace": {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}},
        lambda spans: {"result": {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}},
    ],
)
def test_tempo(wrap, spell):
    spans = [otlp_span(spell, ROOT, "", WORKFLOW), otlp_span(spell, CHILD, ROOT, CHAT)]
    assert_is_the_route_trace(one_trace(wrap(spans)))


def jaeger(root_tags=WORKFLOW, root_id=ROOT, logs=()):
    def span(span_id, tags, parents):
        return {
            "traceID": TRACE.lstrip("0"),
            "spanID": span_id.lstrip("0"),
            "operationName": "step",
            "references": [{"refType": "CHILD_OF", "traceID": TRACE, "spanID": p} for p in parents],
            "startTime": START * 10**6,
            "duration": 2 * 10**6,
            "tags": [{"key": key, "value": value} for key, value in tags.items()],
            "logs": logs,
            "processID": "p1",
        }

    spans = [span(CHILD, CHAT, [ROOT]), span(root_id, root_tags, [])]
    return {"traceID": TRACE, "spans": spans, "processes": {"p1": {"serviceName": "shop"}}}


@pytest.mark.parametrize("record", [jaeger(), {"data": [jaeger()], "errors": None}])
def test_jaeger(record):
    trace = one_trace(record)
    assert_is_the_route_trace(trace)
    assert trace.spans[0].resource == {"service.name": "shop"}


def test_jaegers_tags_and_logs_give_the_status_and_events():
    failed = WORKFLOW | {"error": True, "otel.status_description": "No road"}
    log = {"timestamp": START * 10**6, "fields": [{"key": "event", "value": "retry"}]}
    trace = one_trace(jaeger(failed, logs=[log]))
    assert (trace.error, trace.spans[0].events[0]["name"]) == ("No road", "retry")


def test_a_jaeger_span_with_a_bad_id_stops_the_import():
    with pytest.raises(GoldtraceError, match=r"trace\.json.*hex digits"):
        one_trace(jaeger(root_id="root"))


def observation(id, type, **more):
    times = {"startTime": "2026-03-01T10:00:01Z", "endTime": "2026-03-01T10:00:02Z"}
    return {"id": id, "traceId": "order-7", "type": type, "name": id, **times, **more}


QUESTION, ANSWER = {"question": "Where is PX7?"}, {"answer": "In transit."}
STEPS = [
    observation("status", "TOOL", input='{"code":"PX7"}', output='"in transit"'),
    observation("chat", "GENERATION", model="gpt-4o-mini", usageDetails={"input": 9, "output": 2}),
]
HEAD = {"id": "order-7", "name": "parcels", "timestamp": "2026-03-01T10:00:00Z", "latency": 2.5}
SCORES = [{"id": "1", "name": "thumbs", "value": 0}, {"id": "2", "name": "stars", "value": 4}]


def twice_encoded(value):
    return json.dumps(json.dumps(value))


@pytest.mark.parametrize(
    "record",
    [
        {
            "trace": HEAD
            | {"input": twice_encoded(QUESTION), "output": twice_encoded(ANSWER)}
            | {"sessionId": "s1", "scores": SCORES},
            "observations": STEPS,
        },
        HEAD
        | {"input": QUESTION, "output": ANSWER, "session_id": "s1"}
        | {"observations": STEPS, "scores": SCORES},
    ],
)
def test_a_langfuse_trace(record):
    trace = one_trace(record)
    assert (trace.input, trace.output, trace.conversation) == (QUESTION, ANSWER, "s1")
    assert (trace.started_at.isoformat(), trace.latency_ms) == ("2026-03-01T10:00:00+00:00", 2500)
    (call,) = trace.tool_calls
    assert (call.name, call.arguments, call.result) == ("status", {"code": "PX7"}, "in transit")
    assert trace.usage.input_tokens == 9 and trace.cost_usd > 0
    assert [(each.score, each.comment) for each in trace.feedback] == [(0, "thumbs")]


@pytest.mark.parametrize(
    "wrap",
    [list, lambda steps: {"data": steps}, lambda steps: {"trace": HEAD, "observations": steps}],
)
def test_a_root_observation_stands_for_its_trace(wrap):
    root = observation("parcels", "SPAN", input=QUESTION, output=ANSWER)
    trace = one_trace(wrap([root, STEPS[0] | {"parentObservationId": "parcels"}]))
    assert (trace.input, trace.output, len(trace.spans)) == (QUESTION, ANSWER, 2)


def test_an_observation_that_cannot_be_read_is_not_dropped():
    with pytest.raises(GoldtraceError, match="an observation lacks"):
        one_trace({"trace": HEAD, "observations": [STEPS[0], {"id": "x"}]})

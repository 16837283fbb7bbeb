import json
from contextlib import suppress

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.span import Span
from goldtrace_traces.otlp import JSON, MAX_NESTING, PROTOBUF, decode_logs, decode_traces, to_json
from goldtrace_traces.reading import read_trace
from tests.traces.captures import CAPTURES

TRACE, SPAN = "ab" * 16, "cd" * 8
both_encodings = pytest.mark.parametrize("content_type", [PROTOBUF, JSON])


def fill(target, value):
    match value:
        case str():
            target.string_value = value
        case bool():
            target.bool_value = value
        case int():
            target.int_value = value
        case float():
            target.double_value = value
        case bytes():
            target.bytes_value = value
        case list():
            target.array_value.SetInParent()
            for item in value:
                fill(target.array_value.values.add(), item)
        case dict():
            target.kvlist_value.SetInParent()
            for key, item in value.items():
                fill(target.kvlist_value.values.add(key=key).value, item)


def encode(content_type, *spans):
    if content_type == JSON:
        return json.dumps(to_json.requests(list(spans))[0]).encode()
    request = ExportTraceServiceRequest()
    scope = request.resource_spans.add().scope_spans.add()
    for span in spans:
        added = scope.spans.add(
            trace_id=bytes.fromhex(span.trace_id),
            span_id=bytes.fromhex(span.span_id),
            parent_span_id=bytes.fromhex(span.parent_span_id),
            name=span.name,
            kind=1,
            start_time_unix_nano=span.start_ns,
            end_time_unix_nano=span.end_ns,
        )
        for key, value in span.attributes.items():
            fill(added.attributes.add(key=key).value, value)
    return request.SerializeToString()


def through(content_type, *spans):
    return decode_traces(encode(content_type, *spans), content_type)


def json_request(**fields):
    span = {"traceId": TRACE, "spanId": SPAN} | fields
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}).encode()


def nested(levels):
    value = "core"
    for _ in range(levels):
        value = {"in": value}
    return value


values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@both_encodings
@given(st.dictionaries(st.text(), values, max_size=4), st.text())
def test_any_attributes_arrive_as_sent(content_type, attributes, name):
    span = Span(TRACE, SPAN, name=name, attributes=attributes)
    assert orjson.dumps(through(content_type, span).spans) == orjson.dumps([span])


@settings(max_examples=200)
@given(
    st.sampled_from(["otel-openai-v2-events", "vercel-ai-7", "otel-genai-openai-error-500"]),
    st.lists(st.tuples(st.integers(0, 10**4), st.binary(min_size=1, max_size=2)), max_size=4),
)
def test_a_damaged_body_is_refused_or_gives_spans_that_can_be_stored(name, damage):
    capture = CAPTURES[name]
    for path, original in capture.requests():
        body = bytearray(original)
        for position, replacement in damage:
            start = position % len(body)
            body[start : start + len(replacement)] = replacement
        decode = decode_logs if path.endswith("logs") else decode_traces
        with suppress(GoldtraceError):
            spans = decode(bytes(body), capture.truth["content_type"]).spans
            assert all(len(span["span_id"]) == 16 for span in orjson.loads(orjson.dumps(spans)))


@given(
    st.sampled_from(["name", "kind", "status", "attributes", "events", "links", "endTimeUnixNano"]),
    values,
)
def test_a_json_field_of_any_type_costs_at_most_its_span(field, value):
    decoded = decode_traces(json_request(**{field: value}), JSON)
    assert len(orjson.loads(orjson.dumps(decoded.spans))) + decoded.rejected == 1


@both_encodings
@pytest.mark.parametrize(
    ("ids", "named"),
    [
        (("", SPAN), "trace id"),
        (("0" * 32, SPAN), "trace id"),
        ((TRACE + "ff", SPAN), "trace id"),
        ((TRACE, ""), "span id"),
        ((TRACE, "0" * 16), "span id"),
        ((TRACE, SPAN, "abcd"), "parent span id"),
    ],
)
def test_a_bad_id_is_rejected_and_its_neighbours_kept(content_type, ids, named):
    decoded = through(content_type, Span(*ids, name="bad"), Span(TRACE, SPAN, "0" * 16, "good"))
    assert [(span.name, span.parent_span_id) for span in decoded.spans] == [("good", "")]
    assert decoded.rejected == 1
    assert named in decoded.reason
    assert "'bad'" in decoded.reason


def test_json_as_exporters_spell_it():
    body = json_request(
        traceId=TRACE.upper(),
        spanId=SPAN.upper(),
        kind="SPAN_KIND_SERVER",
        status={"code": "STATUS_CODE_ERROR"},
        startTimeUnixNano=1780000000000000001,
        endTimeUnixNano="1780000000000000002",
        attributes=[
            {"key": "number", "value": {"intValue": 7}},
            {"key": "huge", "value": {"intValue": str(2**70)}},
            {"key": "bytes", "value": {"bytesValue": "aGk"}},
            {"key": "word", "value": {"doubleValue": "NaN"}},
        ],
        fromTheFuture=True,
    )
    (span,) = decode_traces(b"\xef\xbb\xbf" + body, "Application/JSON; charset=utf-8").spans
    assert (span.trace_id, span.span_id, span.kind, span.status) == (TRACE, SPAN, "server", "error")
    assert span.end_ns - span.start_ns == 1
    assert span.attributes == {"number": 7, "huge": str(2**70), "bytes": "hi", "word": "NaN"}


def test_base64_ids_are_not_mistaken_for_hex():
    assert "hex" in decode_traces(json_request(traceId="q6urq6urq6urq6urq6urqw=="), JSON).reason


@both_encodings
def test_values_that_json_lacks(content_type):
    attributes = {"nul": "a\0b", "numbers": [float("nan"), float("-inf")]}
    (span,) = through(content_type, Span(TRACE, SPAN, attributes=attributes)).spans
    assert span.attributes == {"nul": "a\0b", "numbers": ["NaN", "-Infinity"]}


def test_bytes_stay_readable_where_they_are_text():
    attributes = {"text": "Đà Nẵng".encode(), "binary": b"\xff\x00"}
    (span,) = through(PROTOBUF, Span(TRACE, SPAN, attributes=attributes)).spans
    assert span.attributes == {"text": "Đà Nẵng", "binary": "/wA="}


def test_half_a_surrogate_pair_in_json():
    (span,) = through(
        JSON, Span(TRACE, SPAN, name="\ud83d", attributes={"\udc00": "a\ud83d"})
    ).spans
    assert (span.name, span.attributes) == ("\ufffd", {"\ufffd": "a\ufffd"})


@both_encodings
def test_text_that_is_not_utf8_does_not_lose_the_batch(content_type):
    body = encode(content_type, Span(TRACE, SPAN, attributes={"cut": ["secret XX"], "n": 0}))
    (span,) = decode_traces(body.replace(b"XX", b"\xe4\xb8"), content_type).spans
    assert span.attributes == {"cut": ["secret \ufffd"], "n": 0}


@both_encodings
def test_nesting_up_to_the_limit_is_kept_and_past_it_rejected(content_type):
    at_limit = Span(TRACE, SPAN, attributes={"deep": nested(MAX_NESTING)})
    past_it = Span(TRACE, SPAN, attributes={"deep": nested(MAX_NESTING + 1)})
    decoded = through(content_type, at_limit, past_it)
    assert (decoded.spans, decoded.rejected) == ([at_limit], 1)
    assert f"{MAX_NESTING} levels" in decoded.reason


@pytest.mark.parametrize(
    ("content_type", "body"),
    [
        (JSON, b"[" * 1_000_000),
        (PROTOBUF, encode(PROTOBUF, Span(TRACE, SPAN, attributes={"deep": nested(60)}))),
    ],
    ids=["json", "protobuf"],
)
def test_a_body_too_deep_to_parse_is_refused_with_the_limit(content_type, body):
    with pytest.raises(GoldtraceError, match=f"{MAX_NESTING} levels"):
        decode_traces(body, content_type)


@both_encodings
@pytest.mark.parametrize(("start_ns", "year"), [(0, 1970), (10_413_792_000 * 10**9, 2262)])
def test_a_wrong_clock_does_not_wrap(content_type, start_ns, year):
    spans = through(content_type, Span(TRACE, SPAN, start_ns=start_ns, end_ns=start_ns + 1)).spans
    assert 0 <= spans[0].start_ns <= spans[0].end_ns < 2**63
    assert read_trace(spans).started_at.year == year


@both_encodings
def test_a_span_of_several_megabytes_is_whole(content_type):
    span = Span(TRACE, SPAN, attributes={"document": "文" * 2_000_000})
    assert through(content_type, span).spans == [span]


@pytest.mark.parametrize(
    ("body", "content_type"), [(b"", PROTOBUF), (b"", JSON), (b"{}", JSON)], ids=str
)
def test_an_empty_request_is_a_success(body, content_type):
    decoded = decode_traces(body, content_type)
    assert (decoded.spans, decoded.rejected) == ([], 0)


@pytest.mark.parametrize(
    ("body", "content_type", "status"),
    [
        (b"{}", "text/plain", 415),
        (b"{", JSON, 400),
        (b"[]", JSON, 400),
        (b'{"resourceSpans": [3]}', JSON, 400),
        (b"\x1f\x8b\x08", PROTOBUF, 400),
    ],
)
def test_what_is_not_otlp_is_refused(body, content_type, status):
    with pytest.raises(GoldtraceError) as refusal:
        decode_traces(body, content_type)
    assert refusal.value.status == status


def test_log_records_keep_their_order_and_are_recognised_when_sent_again():
    request = ExportLogsServiceRequest()
    records = request.resource_logs.add().scope_logs.add().log_records
    said = ["yes", "no", "yes", "yes", "maybe"]
    for text in said:
        record = records.add(
            trace_id=bytes.fromhex(TRACE), span_id=bytes.fromhex(SPAN), observed_time_unix_nano=5
        )
        fill(record.attributes.add(key="event.name").value, "gen_ai.user.message")
        fill(record.body, {"content": text})
    fill(records.add().body, "An ordinary log line")
    first, second = (decode_logs(request.SerializeToString(), PROTOBUF) for _ in range(2))
    assert first.rejected == 1
    call = Span(TRACE, SPAN, attributes={"gen_ai.operation.name": "chat"})
    trace = read_trace([*reversed(first.spans), call, *second.spans])
    assert [message.content for message in trace.llm_calls[0].messages] == said


@pytest.mark.parametrize("span_id", [bytes.fromhex(SPAN), b""], ids=["kept", "rejected"])
def test_a_request_of_too_many_spans_is_refused_whole(monkeypatch, span_id):
    monkeypatch.setattr("goldtrace_traces.otlp.decoded.MAX_RECORDS", 3)
    request = ExportTraceServiceRequest()
    spans = request.resource_spans.add().scope_spans.add().spans
    for _ in range(3):
        spans.add(trace_id=bytes.fromhex(TRACE), span_id=span_id)
    decoded = decode_traces(request.SerializeToString(), PROTOBUF)
    assert len(decoded.spans) + decoded.rejected == 3
    spans.add(trace_id=bytes.fromhex(TRACE), span_id=span_id)
    with pytest.raises(GoldtraceError, match="smaller batches") as refusal:
        decode_traces(request.SerializeToString(), PROTOBUF)
    assert refusal.value.status == 413

import json

import pytest
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import SpanLimits, TracerProvider

from goldtrace._shared_tracing import to_span
from goldtrace_traces.importers import otlp_lines, read_otlp_lines
from goldtrace_traces.otlp import decode_traces
from goldtrace_traces.reading import read_trace
from tests.traces.spans import chain, chat, marked, says, span, user


def reason(*spans):
    trace = read_trace(spans)
    assert trace.replayable == (trace.not_replayable_reason is None)
    return trace.not_replayable_reason


@pytest.mark.parametrize(
    ("limit", "setting"),
    [
        ({"max_span_attributes": 8}, "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT"),
        ({"max_events": 8}, "OTEL_SPAN_EVENT_COUNT_LIMIT"),
        ({"max_span_attribute_length": 30}, "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT"),
    ],
)
def test_what_the_real_tracer_drops(limit, setting):
    provider = TracerProvider(span_limits=SpanLimits(**limit), shutdown_on_exit=False)
    with provider.get_tracer("app").start_span("chat") as sent:
        for turn in range(10):
            sent.set_attribute(f"gen_ai.prompt.{turn}.content", "Hello")
            sent.add_event("gen_ai.user.message", {"content": "Hello"})
        sent.set_attributes(chat(messages=json.dumps([user("Hello " * 10)])))
    body = encode_spans([sent]).SerializeToString()
    spans = decode_traces(body, "application/x-protobuf").spans
    assert setting in reason(*spans)
    assert setting in reason(*read_otlp_lines(otlp_lines(spans)))
    assert setting in reason(to_span(sent))


def test_dropped_attributes_in_json():
    line = otlp_lines([span(1, None, chain())])
    request = json.loads(line)
    request["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["droppedAttributesCount"] = "20"
    spans = decode_traces(json.dumps(request).encode(), "application/json").spans
    assert "lost 20 of its attributes" in reason(*spans)


def test_only_a_span_that_is_read_matters():
    lost, root = {"otel.dropped_attributes_count": 3}, span(1, None, chain())
    assert reason(root, span(2, 1, lost | {"http.method": "GET"})) is None
    assert "lost 3" in reason(root, span(2, 1, lost | chat()))


@pytest.mark.parametrize(
    "part",
    [
        {"type": "uri", "modality": "image", "uri": "https://files.test/1.png"},
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}},
        {"type": "input_file", "file_id": "file-1"},
        {"type": "document", "source": {"type": "base64", "data": "AAAA"}},
        {"inlineData": {"mimeType": "audio/wav", "data": "AAAA"}},
        {"text": None, "file_data": {"mime_type": "application/pdf", "file_uri": "gs://b/1.pdf"}},
        {"image": {"format": "png", "source": {"bytes": "AAAA"}}},
    ],
)
@pytest.mark.parametrize("earlier", [[], [user("Hello"), says("Hello")]])
def test_an_input_whose_image_or_file_is_only_a_mark(part, earlier):
    call = chat(messages=[*earlier, user([{"type": "text", "text": "Total?"}, part])])
    assert "image or file" in reason(span(1, None, call))
    # The workflow's own input is whole, and the app can send the file again.
    assert reason(span(1, None, marked("workflow", "1.png", "12.50")), span(2, 1, call)) is None


def test_a_librarys_placeholder():
    media = "@@@langfuseMedia:type=image/png|id=m1|source=bytes@@@"

    def observed(kind, given, returned):
        sides = {"type": kind, "input": {"args": [given], "kwargs": {}}, "output": returned}
        return {f"langfuse.observation.{side}": value for side, value in sides.items()}

    root = span(1, None, observed("span", "Total?", media))
    assert reason(root) is None
    assert "Its input holds only" in reason(span(1, None, observed("span", media, "12.50")))
    assert "result of scan" in reason(root, span(2, 1, observed("tool", 1, media), name="scan"))
    assert "__REDACTED__" in reason(span(1, None, chain({"image": "__REDACTED__"})))

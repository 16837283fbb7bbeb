"""Spans and OTLP requests for the collector's tests."""

import json

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from goldtrace_schemas import attributes as names
from goldtrace_schemas.span import Span

PROTOBUF = {"Content-Type": "application/x-protobuf"}
NOON_NS = 1_772_366_400 * 10**9  # 2026-03-01 12:00 UTC
SECOND_NS = 10**9
_ROOT = "a" * 16


def trace_id(number):
    return f"{number:08x}" + "f" * 24


def trace_spans(
    number, *, text="hello", workflow="lead", model="gpt-4o-mini", error="", start_ns=None, **extra
):
    """A workflow that began `number` seconds after noon, its model call and its tool call."""
    start = NOON_NS + number * SECOND_NS if start_ns is None else start_ns

    def span(span_id, name, offset, attributes, **fields):
        return Span(
            trace_id(number),
            span_id,
            "" if span_id == _ROOT else _ROOT,
            name,
            start_ns=start + offset * 10**6,
            end_ns=start + (500 - offset) * 10**6,
            attributes=attributes,
            **fields,
        )

    labels = {getattr(names, name.upper()): value for name, value in extra.items()}
    root = {names.KIND: "workflow", names.INPUT: json.dumps(text), names.OUTPUT: '"done"', **labels}
    chat = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": model,
        "gen_ai.usage.input_tokens": 100,
        "gen_ai.usage.output_tokens": 20,
    }
    tool = {names.KIND: "tool", names.INPUT: '{"domain": "a.example"}', names.OUTPUT: "7"}
    return [
        span(_ROOT, workflow, 0, root, status="error" if error else "ok", status_message=error),
        span("b" * 16, "chat", 10, chat),
        span("c" * 16, "lookup", 20, tool),
    ]


def feedback(number, score):
    return Span(
        trace_id(number),
        f"{int(score * 100) + 1:016x}",
        name=names.FEEDBACK_EVENT,
        kind="log",
        start_ns=NOON_NS + 3600 * SECOND_NS,
        attributes={names.FEEDBACK_SCORE: score},
    )


def otlp_request(spans):
    request = ExportTraceServiceRequest()
    exported = request.resource_spans.add().scope_spans.add().spans
    for span in spans:
        made = exported.add(
            trace_id=bytes.fromhex(span.trace_id),
            span_id=bytes.fromhex(span.span_id),
            parent_span_id=bytes.fromhex(span.parent_span_id),
            name=span.name,
            start_time_unix_nano=span.start_ns,
            end_time_unix_nano=span.end_ns,
        )
        for key, value in span.attributes.items():
            kind = {str: "string_value", int: "int_value", float: "double_value"}[type(value)]
            made.attributes.add(key=key, value={kind: value})
    return request


def otlp_body(spans):
    return otlp_request(spans).SerializeToString()

"""Spans and log records as OTLP protobuf."""

from collections.abc import Mapping
from typing import Any

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue

from goldtrace._spans import SCOPE
from goldtrace_schemas.span import Span

_KINDS = {"internal": 1, "server": 2, "client": 3, "producer": 4, "consumer": 5}
_STATUSES = {"ok": 1, "error": 2}


def encode_spans(spans: list[Span]) -> bytes:
    """The spans of one process, which share a resource."""
    request = ExportTraceServiceRequest()
    group = request.resource_spans.add()
    _fill(group.resource.attributes, spans[0].resource)
    scopes: dict[str, Any] = {}
    for span in spans:
        if span.scope not in scopes:
            scopes[span.scope] = group.scope_spans.add(scope={"name": span.scope}).spans
        _add_span(scopes[span.scope], span)
    return request.SerializeToString()


def _add_span(target: Any, span: Span) -> None:
    encoded = target.add(
        trace_id=bytes.fromhex(span.trace_id),
        span_id=bytes.fromhex(span.span_id),
        parent_span_id=bytes.fromhex(span.parent_span_id),
        name=_utf8(span.name),
        kind=_KINDS[span.kind],
        start_time_unix_nano=span.start_ns,
        end_time_unix_nano=span.end_ns,
    )
    _fill(encoded.attributes, span.attributes)
    if span.status != "unset":
        encoded.status.code = _STATUSES[span.status]
        encoded.status.message = _utf8(span.status_message)
    for event in span.events:
        added = encoded.events.add(name=_utf8(event["name"]), time_unix_nano=event["time_ns"])
        _fill(added.attributes, event["attributes"])
    for link in span.links:
        added = encoded.links.add(
            trace_id=bytes.fromhex(link["trace_id"]), span_id=bytes.fromhex(link["span_id"])
        )
        _fill(added.attributes, link["attributes"])


def encode_logs(records: list[Span]) -> bytes:
    request = ExportLogsServiceRequest()
    scope = request.resource_logs.add().scope_logs.add(scope={"name": SCOPE})
    for record in records:
        added = scope.log_records.add(
            trace_id=bytes.fromhex(record.trace_id),
            time_unix_nano=record.start_ns,
            event_name=record.name,
        )
        # An older OpenTelemetry Collector on the way knows only the attribute.
        _fill(added.attributes, record.attributes | {"event.name": record.name})
    return request.SerializeToString()


def _fill(target: Any, attributes: Mapping[str, Any]) -> None:
    for key, value in attributes.items():
        _set(target.add(key=_utf8(key)).value, value)


def _set(target: AnyValue, value: Any) -> None:
    if isinstance(value, str):
        target.string_value = _utf8(value)  # type: ignore[assignment]
    elif isinstance(value, bool):
        target.bool_value = value
    elif isinstance(value, int) and -(2**63) <= value < 2**63:
        target.int_value = value
    elif isinstance(value, float):
        target.double_value = value
    elif isinstance(value, bytes):
        target.bytes_value = value
    elif isinstance(value, (list, tuple)):
        target.array_value.SetInParent()
        for item in value:
            _set(target.array_value.values.add(), item)
    elif isinstance(value, Mapping):
        _fill(target.kvlist_value.values, value)
    elif value is not None:
        target.string_value = str(value)


def _utf8(text: str) -> bytes:
    """Half a surrogate pair, which protobuf refuses, becomes its escape."""
    return text.encode(errors="backslashreplace")

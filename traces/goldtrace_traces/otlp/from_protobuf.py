"""OTLP's binary encoding. Every span ingested passes through here."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord, LogsData
from opentelemetry.proto.trace.v1 import trace_pb2

from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.span import Span
from goldtrace_traces.otlp.crowding import require_uncrowded
from goldtrace_traces.otlp.decoded import (
    KINDS,
    LATEST_NS,
    MAX_NESTING,
    STATUSES,
    TOO_DEEP,
    Decoded,
    UnusableError,
    bytes_as_text,
    finite,
    with_losses,
)
from goldtrace_traces.otlp.utf8_repair import with_valid_text

Request = TypeVar("Request", bound=Message)


def spans(body: bytes) -> Decoded:
    decoded = Decoded()
    request = _parse(trace_pb2.TracesData, body)
    for resource, scope in _scopes(request.resource_spans, "scope_spans"):
        scope_name = scope.scope.name
        for span in scope.spans[:]:
            try:
                decoded.add_span(_span(span, resource, scope_name, decoded))
            except UnusableError as problem:
                decoded.reject(f"Span {span.name[:80]!r}", problem)
    return decoded


def logs(body: bytes) -> Decoded:
    decoded = Decoded()
    for resource, scope in _scopes(_parse(LogsData, body).resource_logs, "scope_logs"):
        for record in scope.log_records:
            try:
                decoded.add_log(_log(record, resource, scope.scope.name))
            except UnusableError as problem:
                decoded.reject("A log record", problem)
    return decoded


def _parse(request_type: type[Request], body: bytes) -> Request:
    require_uncrowded(request_type, body)
    try:
        try:
            return request_type.FromString(body)
        except DecodeError:
            return request_type.FromString(with_valid_text(request_type, body))
    except DecodeError as error:
        raise GoldtraceError(
            "The body is not an OTLP protobuf request, or holds a value nested more than "
            f"{MAX_NESTING} levels deep. Check its Content-Type and Content-Encoding."
        ) from error


def _scopes(groups: Iterable[Any], field: str) -> Iterator[tuple[dict[str, Any], Any]]:
    for group in groups:
        try:
            resource = _attributes(group.resource.attributes)
        except UnusableError as problem:
            raise GoldtraceError(f"In the request's resource, {problem}.") from problem
        for scope in getattr(group, field):
            yield resource, scope


def _span(span: trace_pb2.Span, resource: dict[str, Any], scope: str, decoded: Decoded) -> Span:
    status, events, links = span.status, span.events, span.links
    if events or links:
        decoded.make_room_for(len(events) + len(links))
    return Span(
        span.trace_id.hex(),
        span.span_id.hex(),
        span.parent_span_id.hex(),
        span.name,
        KINDS.get(span.kind, "unspecified"),
        span.start_time_unix_nano,
        span.end_time_unix_nano,
        STATUSES.get(status.code, "unset"),
        status.message,
        with_losses(
            _attributes(span.attributes), span.dropped_attributes_count, span.dropped_events_count
        ),
        [_event(event) for event in events] if events else [],
        [_link(link) for link in links] if links else [],
        resource,
        scope,
    )


def _event(event: trace_pb2.Span.Event) -> dict[str, Any]:
    return {
        "name": event.name,
        "time_ns": min(event.time_unix_nano, LATEST_NS),
        "attributes": _attributes(event.attributes),
    }


def _link(link: trace_pb2.Span.Link) -> dict[str, Any]:
    return {
        "trace_id": link.trace_id.hex(),
        "span_id": link.span_id.hex(),
        "attributes": _attributes(link.attributes),
    }


def _log(record: LogRecord, resource: dict[str, Any], scope: str) -> Span:
    attributes = _attributes(record.attributes)
    if (body := _value(record.body, 0)) is not None:
        attributes["body"] = body
    return Span(
        trace_id=record.trace_id.hex(),
        span_id="",
        parent_span_id=record.span_id.hex(),
        name=record.event_name,
        kind="log",
        start_ns=record.time_unix_nano or record.observed_time_unix_nano,
        attributes=attributes,
        resource=resource,
        scope=scope,
    )


def _attributes(pairs: Any, depth: int = 0) -> dict[str, Any]:
    # Slicing makes the list in C, where iterating ends by raising IndexError. Most values are
    # text or counts, and asking for those outright is cheaper than asking which kind is set.
    listed: list[KeyValue] = pairs[:]
    return {
        pair.key: (value := pair.value).string_value or value.int_value or _value(value, depth)
        for pair in listed
    }


def _value(value: AnyValue, depth: int) -> Any:
    kind = value.WhichOneof("value")
    if kind == "double_value":
        return finite(value.double_value)
    if kind in ("string_value", "int_value", "bool_value"):
        return getattr(value, kind)
    if kind == "bytes_value":
        return bytes_as_text(value.bytes_value)
    if kind not in ("array_value", "kvlist_value"):
        return None
    if depth == MAX_NESTING:
        raise UnusableError(TOO_DEEP)
    if kind == "array_value":
        return [_value(item, depth + 1) for item in value.array_value.values]
    return _attributes(value.kvlist_value.values, depth + 1)

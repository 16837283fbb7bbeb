"""OTLP's JSON encoding, which differs from protobuf's own JSON in writing ids as hex."""

import base64
import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from goldtrace_schemas.characters import whole_characters
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.json_size import require_few_values
from goldtrace_schemas.span import Span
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

Json = dict[str, Any]
Name = TypeVar("Name", bound=str)

_HEX = re.compile("[0-9a-fA-F]*")
# The specification says to ignore unknown keys, but these hold spans that would then be lost.
_MISTAKEN_KEYS = {
    "resourceSpans": ("resource_spans",),
    "resourceLogs": ("resource_logs",),
    "scopeSpans": ("scope_spans", "instrumentationLibrarySpans"),
    "scopeLogs": ("scope_logs", "instrumentationLibraryLogs"),
}
_WRONG_SHAPE = (AttributeError, TypeError, ValueError, OverflowError)


def parse(body: bytes) -> Any:
    require_few_values(body, "The request")
    try:
        # Unlike orjson, the standard library accepts NaN and half a surrogate pair.
        return json.loads(body.decode("utf-8-sig", "replace") or "{}", strict=False)
    except RecursionError as error:
        raise GoldtraceError(f"In the request, {TOO_DEEP}.") from error
    except ValueError as error:
        raise GoldtraceError(f"The body is not JSON: {error}.") from error


def spans(request: Any) -> Decoded:
    decoded = Decoded()
    for span, resource, scope in _records(request, "resourceSpans", "scopeSpans", "spans"):
        try:
            decoded.make_room_for(len(span.get("events") or ()) + len(span.get("links") or ()))
            decoded.add_span(_span(span, resource, scope))
        except _WRONG_SHAPE as problem:
            name = span.get("name") if isinstance(span, dict) else None
            named = f"Span {name[:80]!r}" if isinstance(name, str) else "A span"
            decoded.reject(named, _explain(problem))
    return decoded


def logs(request: Any) -> Decoded:
    decoded = Decoded()
    for record, resource, scope in _records(request, "resourceLogs", "scopeLogs", "logRecords"):
        try:
            decoded.add_log(_log(record, resource, scope))
        except _WRONG_SHAPE as problem:
            decoded.reject("A log record", _explain(problem))
    return decoded


def _explain(problem: Exception) -> str:
    if isinstance(problem, UnusableError):
        return str(problem)
    return "one of its fields does not have the type that OTLP JSON gives it"


def _records(
    request: Any, groups: str, scopes: str, records: str
) -> Iterator[tuple[Any, Json, str]]:
    try:
        for group in _groups(request, groups):
            resource = _attributes(group.get("resource") or {})
            for scope in _groups(group, scopes):
                name = _text((scope.get("scope") or {}).get("name"))
                for record in _list(scope, records):
                    yield record, resource, name
    except _WRONG_SHAPE as problem:
        raise GoldtraceError(
            f"The body is not an OTLP request ({groups} > {scopes} > {records}): "
            f"{_explain(problem)}."
        ) from problem


def _groups(holder: Json, key: str) -> list[Any]:
    groups = _list(holder, key)
    for mistaken in () if groups else _MISTAKEN_KEYS[key]:
        if holder.get(mistaken):
            raise UnusableError(f"{mistaken} must be written {key}")
    return groups


def _span(span: Json, resource: Json, scope: str) -> Span:
    status = span.get("status") or {}
    return Span(
        trace_id=_id(span, "traceId"),
        span_id=_id(span, "spanId"),
        parent_span_id=_id(span, "parentSpanId"),
        name=_text(span.get("name")),
        kind=_enum(span.get("kind"), KINDS),
        start_ns=_time(span, "startTimeUnixNano"),
        end_ns=_time(span, "endTimeUnixNano"),
        status=_enum(status.get("code"), STATUSES),
        status_message=_text(status.get("message")),
        attributes=with_losses(
            _attributes(span),
            _count(span, "droppedAttributesCount"),
            _count(span, "droppedEventsCount"),
        ),
        events=[_event(event) for event in _list(span, "events")],
        links=[_link(link) for link in _list(span, "links")],
        resource=resource,
        scope=scope,
    )


def _count(span: Json, key: str) -> int:
    return min(max(int(span.get(key) or 0), 0), 2**32 - 1)


def _event(event: Json) -> Json:
    return {
        "name": _text(event.get("name")),
        "time_ns": _time(event, "timeUnixNano"),
        "attributes": _attributes(event),
    }


def _link(link: Json) -> Json:
    return {
        "trace_id": _id(link, "traceId"),
        "span_id": _id(link, "spanId"),
        "attributes": _attributes(link),
    }


def _log(record: Json, resource: Json, scope: str) -> Span:
    attributes = _attributes(record)
    if (body := _value(record.get("body"), 0)) is not None:
        attributes["body"] = body
    return Span(
        trace_id=_id(record, "traceId"),
        span_id="",
        parent_span_id=_id(record, "spanId"),
        name=_text(record.get("eventName")),
        kind="log",
        start_ns=_time(record, "timeUnixNano") or _time(record, "observedTimeUnixNano"),
        attributes=attributes,
        resource=resource,
        scope=scope,
    )


def _list(holder: Json, key: str) -> list[Any]:
    items = holder.get(key) or []
    if not isinstance(items, list):
        raise UnusableError(f"{key} must be an array")
    return items


def _text(value: Any) -> str:
    return "" if value is None else whole_characters(value)


def _id(holder: Json, key: str) -> str:
    value = holder.get(key) or ""
    if not isinstance(value, str) or not _HEX.fullmatch(value):
        raise UnusableError(f"its {key} must be written in hex digits")
    return value.lower()


def _time(holder: Json, key: str) -> int:
    return min(max(int(holder.get(key) or 0), 0), LATEST_NS)


def _enum(value: Any, names: Mapping[int, Name]) -> Name:
    """The specification asks for numbers, but protobuf's JSON printer writes names."""
    if isinstance(value, str):
        word = value.rpartition("_")[2].lower()
        return next((name for name in names.values() if name == word), names[0])
    return names.get(value, names[0])


def _attributes(holder: Json, key: str = "attributes", depth: int = 0) -> Json:
    return {_text(pair.get("key")): _value(pair.get("value"), depth) for pair in _list(holder, key)}


def _integer(value: Any) -> int | str:
    number = int(value)
    return number if -(2**63) <= number < 2**63 else str(number)


_SCALARS: dict[str, Callable[[Any], Any]] = {
    "stringValue": _text,
    "intValue": _integer,
    "doubleValue": lambda value: finite(float(value)),
    "boolValue": lambda value: value in (True, "true"),
    "bytesValue": lambda value: bytes_as_text(base64.urlsafe_b64decode(value + "==")),
}


def _value(value: Json | None, depth: int) -> Any:
    for kind, held in (value or {}).items():
        if held is None:
            continue
        if kind in _SCALARS:
            return _SCALARS[kind](held)
        if kind in ("arrayValue", "kvlistValue"):
            if depth == MAX_NESTING:
                raise UnusableError(TOO_DEEP)
            if kind == "kvlistValue":
                return _attributes(held, "values", depth + 1)
            return [_value(item, depth + 1) for item in _list(held, "values")]
    return None

"""Spans as OTLP JSON, which decodes to the same spans."""

from collections.abc import Callable, Iterable
from itertools import groupby
from typing import Any

from goldtrace_schemas.span import Span
from goldtrace_traces.otlp.decoded import KINDS, RECORD_ID, STATUSES

Json = dict[str, Any]

_KIND_NUMBERS = {name: number for number, name in KINDS.items()}
_STATUS_NUMBERS = {name: number for number, name in STATUSES.items()}


def requests(spans: list[Span]) -> list[Json]:
    """A traces request and a logs request, each only if it has something in it."""
    proper = (span for span in spans if span.kind != "log")
    logs = (span for span in spans if span.kind == "log")
    both = {
        "resourceSpans": _grouped(proper, "scopeSpans", "spans", _span),
        "resourceLogs": _grouped(logs, "scopeLogs", "logRecords", _log),
    }
    return [{key: groups} for key, groups in both.items() if groups]


def _grouped(
    spans: Iterable[Span], scopes: str, records: str, write: Callable[[Span], Json]
) -> list[Json]:
    return [
        {
            "resource": {"attributes": _attributes(resource)},
            scopes: [
                {"scope": {"name": scope}, records: [write(span) for span in of_scope]}
                for scope, of_scope in groupby(of_resource, lambda span: span.scope)
            ],
        }
        for resource, of_resource in groupby(spans, lambda span: span.resource)
    ]


def _span(span: Span) -> Json:
    return {
        "traceId": span.trace_id,
        "spanId": span.span_id,
        "parentSpanId": span.parent_span_id,
        "name": span.name,
        "kind": _KIND_NUMBERS[span.kind],
        "startTimeUnixNano": str(span.start_ns),
        "endTimeUnixNano": str(span.end_ns),
        "status": {"code": _STATUS_NUMBERS[span.status], "message": span.status_message},
        "attributes": _attributes(span.attributes),
        "events": [
            {
                "name": event["name"],
                "timeUnixNano": str(event["time_ns"]),
                "attributes": _attributes(event["attributes"]),
            }
            for event in span.events
        ],
        "links": [
            {
                "traceId": link["trace_id"],
                "spanId": link["span_id"],
                "attributes": _attributes(link["attributes"]),
            }
            for link in span.links
        ],
    }


def _log(record: Span) -> Json:
    attributes = record.attributes | {RECORD_ID: record.span_id}
    body = attributes.pop("body", None)
    return {
        "traceId": record.trace_id,
        "spanId": record.parent_span_id,
        "eventName": record.name,
        "timeUnixNano": str(record.end_ns),
        "body": _value(body),
        "attributes": _attributes(attributes),
    }


def _attributes(attributes: Json) -> list[Json]:
    return [{"key": key, "value": _value(value)} for key, value in attributes.items()]


def _value(value: Any) -> Json:
    match value:
        case str():
            return {"stringValue": value}
        case bool():
            return {"boolValue": value}
        case int():
            return {"intValue": str(value)}
        case float():
            return {"doubleValue": value}
        case list():
            return {"arrayValue": {"values": [_value(item) for item in value]}}
        case dict():
            return {"kvlistValue": {"values": _attributes(value)}}
    return {}

"""Spans as the log and the store keep them: flat rows, with the nested parts as JSON."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any, TypedDict

import orjson

from goldtrace_collector.log.base import Record
from goldtrace_schemas.events import UnreadableEventError, decode_event, encode_event
from goldtrace_schemas.span import Span, SpanKind, SpanStatus

# Just under a Kafka record, so that only a very large span makes an event that must be split.
_EVENT_BYTES = 800_000
_ROW_OVERHEAD_BYTES = 150
_UINT64 = 2**64
_INT64_MAX = 2**63 - 1
_HALF_SURROGATE = re.compile("[\ud800-\udfff]")


class SpanRow(TypedDict):
    project: str
    received_ns: int
    trace_id: str
    span_id: str
    parent_span_id: str
    name: str
    kind: SpanKind
    start_ns: int
    end_ns: int
    status: SpanStatus
    status_message: str
    attributes: bytes
    events: bytes
    links: bytes
    resource: bytes
    scope: str


def storable(text: str) -> str:
    """Half a surrogate pair has no UTF-8 form."""
    return text if text.isascii() else _HALF_SURROGATE.sub("\ufffd", text)


def encode_spans(project: str, spans: Sequence[Span], received_ns: int) -> list[Record]:
    try:
        return list(_records(project, spans, received_ns))
    except (orjson.JSONEncodeError, UnicodeEncodeError):
        return list(_records(project, [_repaired(span) for span in spans], received_ns))


def decode_spans(event: bytes) -> list[SpanRow]:
    fields = decode_event("spans", event)
    project, received_ns, resources = fields["project"], fields["received_ns"], fields["resources"]
    rows: list[Any] = fields["spans"]
    try:
        for row in rows:
            row["project"] = project
            row["received_ns"] = received_ns
            row["resource"] = resources[row["resource"]]
            row["start_ns"] %= _UINT64
            row["end_ns"] %= _UINT64
    except IndexError as error:
        raise UnreadableEventError("A spans event names a resource that it lacks.") from error
    return rows


def to_span(row: SpanRow) -> Span:
    return Span(
        row["trace_id"],
        row["span_id"],
        row["parent_span_id"],
        row["name"],
        row["kind"],
        row["start_ns"],
        row["end_ns"],
        row["status"],
        row["status_message"],
        orjson.loads(row["attributes"]),
        orjson.loads(row["events"]),
        orjson.loads(row["links"]),
        orjson.loads(row["resource"]),
        row["scope"],
    )


def _records(project: str, spans: Sequence[Span], received_ns: int) -> Iterator[Record]:
    rows: list[dict[str, Any]] = []
    resources: dict[bytes, int] = {}
    size = 0
    for position, span in enumerate(spans, start=1):
        row = _fields(span, resources.setdefault(orjson.dumps(span.resource), len(resources)))
        rows.append(row)
        size += len(row["attributes"]) + len(row["events"]) + _ROW_OVERHEAD_BYTES
        if size >= _EVENT_BYTES or position == len(spans):
            fields = {
                "project": project,
                "received_ns": received_ns,
                "resources": list(resources),
                "spans": rows,
            }
            yield Record(encode_event("spans", fields), weight=len(rows))
            rows, resources, size = [], {}, 0


def _fields(span: Span, resource: int) -> dict[str, Any]:
    start_ns, end_ns = span.start_ns, span.end_ns
    return {
        "trace_id": span.trace_id,
        "span_id": span.span_id,
        "parent_span_id": span.parent_span_id,
        "name": span.name,
        "kind": span.kind,
        "start_ns": start_ns if start_ns <= _INT64_MAX else start_ns - _UINT64,
        "end_ns": end_ns if end_ns <= _INT64_MAX else end_ns - _UINT64,
        "status": span.status,
        "status_message": span.status_message,
        "attributes": orjson.dumps(span.attributes),
        "events": orjson.dumps(span.events),
        "links": orjson.dumps(span.links),
        "resource": resource,
        "scope": span.scope,
    }


def _repaired(span: Span) -> Span:
    text = storable(json.dumps(asdict(span), ensure_ascii=False))
    return Span(**json.loads(text, parse_int=_storable_integer))


def _storable_integer(digits: str) -> int | str:
    number = int(digits)
    return number if -_INT64_MAX - 1 <= number < _UINT64 else digits

"""Spans as the log and the store keep them: each one's keys, and the whole of it as JSON.

The same bytes go from the receiver to the log to the table, which is most of why ingest is quick.
"""

import io
import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any, TypedDict

import fastavro
import orjson

from goldtrace_collector.log.base import Record
from goldtrace_schemas.errors import TooLargeError
from goldtrace_schemas.events import (
    UnreadableEventError,
    decode_event,
    encode_event,
    schema_versions,
)
from goldtrace_schemas.span import Span

# Under a Kafka record, so that only a very large span makes an event that must be split.
_EVENT_BYTES = 800_000
_LAST_PARTITION_NS = 2**32 * 10**9
_JSON_INTEGERS = range(-(2**63), 2**64)
_HALF_SURROGATE = re.compile("[\ud800-\udfff]")


class SpanRow(TypedDict):
    project: str
    received_ns: int
    trace_id: str
    span_id: str
    json: bytes


def storable(text: str) -> str:
    """Half a surrogate pair has no UTF-8 form."""
    return text if text.isascii() else _HALF_SURROGATE.sub("\ufffd", text)


def encode_spans(
    project: str, spans: Sequence[Span], received_ns: int, max_bytes: float = math.inf
) -> list[Record]:
    """A request names a resource once and each stored span repeats it, hence `max_bytes`."""
    records, size = [], 0
    for rows in _event_rows(spans):
        event = encode_event(
            "spans", {"project": project, "received_ns": received_ns, "spans": rows}
        )
        size += len(event)
        if size > max_bytes:
            raise TooLargeError(
                f"The spans come to over {max_bytes / 2**20:.0f} MiB once each has its own copy of "
                "the resource. Send smaller batches or fewer resource attributes, or raise "
                "GOLDTRACE_MAX_REQUEST_MIB."
            )
        records.append(Record(event, weight=len(rows)))
    return records


def decode_spans(event: bytes) -> list[SpanRow]:
    fields = decode_event("spans", event)
    rows: list[Any] = fields.pop("spans")
    # The store would refuse these, and so the whole batch, at every attempt.
    if not 0 <= fields["received_ns"] < _LAST_PARTITION_NS:
        raise UnreadableEventError("A spans event is damaged: its time of receipt is impossible.")
    for row in rows:
        row |= fields
    return rows


def names_another_project(event: bytes, project: str) -> bool:
    """Also of an event that cannot be decoded: the project comes first, after the header."""
    for version in schema_versions("spans"):
        if event.startswith(version.header):
            name = io.BytesIO()
            fastavro.schemaless_writer(name, "string", project)
            return not event.startswith(version.header + name.getvalue())
    return False


def to_span(row: SpanRow) -> Span:
    return Span(**orjson.loads(row["json"]))


def _event_rows(spans: Sequence[Span]) -> Iterator[list[dict[str, Any]]]:
    rows: list[dict[str, Any]] = []
    size = 0
    for span in spans:
        try:
            # orjson reserves several times what it writes. A copy lets it reuse that memory.
            text = bytes(memoryview(orjson.dumps(span)))
        except orjson.JSONEncodeError:
            text = _repaired_json(span)
        rows.append({"trace_id": span.trace_id, "span_id": span.span_id, "json": text})
        size += len(text)
        if size >= _EVENT_BYTES:
            yield rows
            rows, size = [], 0
    if rows:
        yield rows


def _repaired_json(span: Span) -> bytes:
    text = storable(json.dumps(asdict(span), ensure_ascii=False))
    return orjson.dumps(json.loads(text, parse_int=_storable_integer))


def _storable_integer(digits: str) -> int | str:
    number = int(digits)
    return number if number in _JSON_INTEGERS else digits

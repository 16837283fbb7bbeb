"""Spans as the log and the store keep them: each one's keys, and the whole of it as JSON.

The same bytes go from the receiver to the log to the table, which is most of why ingest is quick.
"""

import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import lru_cache
from typing import Any, TypedDict

import orjson

from goldtrace_collector.log.base import Record
from goldtrace_schemas.errors import TooLargeError
from goldtrace_schemas.events import UnreadableEventError, decode_event, schema_versions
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
    start = schema_versions("spans")[0].header + _avro_text(project) + _avro_long(received_ns)
    for count, pieces in _event_pieces(spans):
        # Avro's writer would copy every span's JSON three times. A zero ends the array.
        event = b"".join([start, _avro_long(count), *pieces, b"\0"])
        size += len(event)
        if size > max_bytes:
            raise TooLargeError(
                f"The spans come to over {max_bytes / 2**20:.0f} MiB once each has its own copy of "
                "the resource. Send smaller batches or fewer resource attributes, or raise "
                "GOLDTRACE_MAX_REQUEST_MIB."
            )
        records.append(Record(event, weight=count))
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
            return not event.startswith(version.header + _avro_text(project))
    return False


def to_span(row: SpanRow) -> Span:
    return Span(**orjson.loads(row["json"]))


def _event_pieces(spans: Sequence[Span]) -> Iterator[tuple[int, list[bytes]]]:
    """Give the number of spans in each event, and their bytes as `spans.v1.avsc` lays them out."""
    pieces: list[bytes] = []
    count = size = 0
    for span in spans:
        try:
            # orjson reserves several times what it writes. A copy lets it reuse that memory.
            text = bytes(memoryview(orjson.dumps(span)))
        except orjson.JSONEncodeError:
            text = _repaired_json(span)
        pieces += (_avro_text(span.trace_id), _avro_text(span.span_id), _avro_long(len(text)), text)
        count, size = count + 1, size + len(text)
        if size >= _EVENT_BYTES:
            yield count, pieces
            pieces, count, size = [], 0, 0
    if count:
        yield count, pieces


@lru_cache(maxsize=8192)
def varint(number: int) -> bytes:
    """Write a number that is not negative in seven bits a byte, as Avro and ClickHouse do."""
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def _avro_long(number: int) -> bytes:
    return varint(number << 1 ^ number >> 63)


def _avro_text(text: str) -> bytes:
    encoded = text.encode()
    return varint(len(encoded) << 1) + encoded


def _repaired_json(span: Span) -> bytes:
    text = storable(json.dumps(asdict(span), ensure_ascii=False))
    return orjson.dumps(json.loads(text, parse_int=_storable_integer))


def _storable_integer(digits: str) -> int | str:
    number = int(digits)
    return number if number in _JSON_INTEGERS else digits

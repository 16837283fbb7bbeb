"""What both encodings of OTLP decode to, and the rules that they share."""

import base64
import hashlib
import math
import re
from dataclasses import dataclass, field
from typing import Any

import orjson

from goldtrace_schemas.attributes import DROPPED_ATTRIBUTES, DROPPED_EVENTS
from goldtrace_schemas.errors import TooLargeError
from goldtrace_schemas.span import Span, SpanKind, SpanStatus

# Protobuf's own parser stops at 100 messages deep, and one level of an object takes three.
MAX_NESTING = 30
TOO_DEEP = f"a value is nested more than {MAX_NESTING} levels deep; send it as JSON text instead"
# A span of a few bytes takes a kilobyte once decoded, so a limit on bytes alone is not enough.
MAX_RECORDS = 200_000
# Some time in 2262. Avro and ClickHouse count nanoseconds in signed 64 bits.
LATEST_NS = 2**63 - 1

KINDS: dict[int, SpanKind] = {
    0: "unspecified",
    1: "internal",
    2: "server",
    3: "client",
    4: "producer",
    5: "consumer",
}
STATUSES: dict[int, SpanStatus] = {0: "unset", 1: "ok", 2: "error"}

RECORD_ID = "log.record.uid"

_SPAN_ID = re.compile("[0-9a-f]{16}")
_NO_TRACE = "0" * 32
_NO_SPAN = "0" * 16


class UnusableError(ValueError):
    """One span or log record cannot be kept."""


@dataclass(slots=True)
class Decoded:
    spans: list[Span] = field(default_factory=list)
    rejected: int = 0
    reason: str = ""  # why the first rejected one was
    of_no_trace: int = 0  # the rejected that are sound log records, but belong to no trace
    events_and_links: int = 0

    def make_room_for(self, events_and_links: int) -> None:
        """Call it before decoding them."""
        self.events_and_links += events_and_links
        if self.events_and_links > MAX_RECORDS:
            raise TooLargeError(
                f"The request holds over {MAX_RECORDS:,} events and links. Send smaller batches."
            )

    def reject(self, what: str, problem: object) -> None:
        self._require_room()
        self.rejected += 1
        self.reason = self.reason or f"{what} was rejected: {problem}."

    def add_span(self, span: Span) -> None:
        if len(span.trace_id) != 32 or span.trace_id == _NO_TRACE:
            raise UnusableError("its trace id must be 16 bytes (32 hex digits), not all zero")
        if len(span.span_id) != 16 or span.span_id == _NO_SPAN:
            raise UnusableError("its span id must be 8 bytes (16 hex digits), not all zero")
        self._add(span)

    def add_log(self, record: Span) -> None:
        if len(record.trace_id) != 32 or record.trace_id == _NO_TRACE:
            self.of_no_trace += not record.trace_id.strip("0")
            raise UnusableError("it names no trace, and only records of a trace are kept")
        record.name = record.name or str(record.attributes.get("event.name", ""))
        record.end_ns = record.start_ns
        # A chat's messages are one record each, and a coarse clock gives them all one time.
        if self.spans and self.spans[-1].start_ns == record.start_ns:
            last = self.spans[-1]
            if (last.trace_id, last.parent_span_id) == (record.trace_id, record.parent_span_id):
                record.end_ns = min(last.end_ns + 1, LATEST_NS)
        # An exported record keeps its id, though redaction changed the text that the id came from.
        if _SPAN_ID.fullmatch(str(record.attributes.get(RECORD_ID))):
            record.span_id = str(record.attributes.pop(RECORD_ID))
        else:
            identity = (record.parent_span_id, record.name, record.end_ns, record.attributes)
            record.span_id = hashlib.blake2b(orjson.dumps(identity), digest_size=8).hexdigest()
        self._add(record)

    def _add(self, span: Span) -> None:
        if span.parent_span_id == _NO_SPAN:
            span.parent_span_id = ""
        elif len(span.parent_span_id) not in (0, 16):
            raise UnusableError("its parent span id must be empty or 8 bytes (16 hex digits)")
        if span.start_ns > LATEST_NS or span.end_ns > LATEST_NS:
            span.start_ns, span.end_ns = min(span.start_ns, LATEST_NS), min(span.end_ns, LATEST_NS)
        self._require_room()
        self.spans.append(span)

    def _require_room(self) -> None:
        if len(self.spans) + self.rejected >= MAX_RECORDS:
            raise TooLargeError(
                f"The request holds over {MAX_RECORDS:,} spans or records. Send smaller batches."
            )


def with_losses(kept: dict[str, Any], attributes: int, events: int) -> dict[str, Any]:
    """Add the counts of what a span lost, for which `Span` has no field, to its attributes."""
    if attributes:
        kept[DROPPED_ATTRIBUTES] = attributes
    if events:
        kept[DROPPED_EVENTS] = events
    return kept


def finite(number: float) -> float | str:
    """JSON has no NaN or infinity, so they are kept as the words OTLP JSON uses for them."""
    if math.isfinite(number):
        return number
    return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"


def bytes_as_text(data: bytes) -> str:
    """Some libraries send JSON as bytes, which must stay readable to search and redaction."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return base64.b64encode(data).decode()

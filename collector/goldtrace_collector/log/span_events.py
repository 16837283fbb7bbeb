"""Spans as events of the log. An event is whole in itself: it holds the bases of its spans."""

import math
from collections.abc import Iterator, Mapping, Sequence, Set
from functools import partial
from operator import itemgetter
from typing import Any

import orjson

from goldtrace_collector.log.base import Record
from goldtrace_collector.log.span_rows import (
    SpanRow,
    StoredBase,
    is_base,
    repaired,
    span_json,
    with_bases,
)
from goldtrace_schemas.errors import TooLargeError
from goldtrace_schemas.events import (
    UnreadableEventError,
    decode_event,
    encode_event,
    schema_versions,
)
from goldtrace_schemas.span import Span
from goldtrace_traces.repeats import Base, Delta, find_repeats

# Under a Kafka record, so that only a very large span or trace makes an event that must be split.
_EVENT_BYTES = 800_000
_LAST_PARTITION_NS = 2**32 * 10**9

_Item = dict[str, Any]
_of_a_row = itemgetter("trace_id", "span_id", "json", "base_id", "repeated_weight")


def encode_spans(
    project: str,
    spans: Sequence[Span],
    received_ns: int,
    max_bytes: float = math.inf,
    repeats: Mapping[int, Delta] | None = None,
) -> list[Record]:
    """A request names a resource once and each stored span repeats it, hence `max_bytes`.

    `repeats` spares finding them again, if the spans have not changed since.
    """
    record = partial(_record, project, received_ns)
    try:
        found = find_repeats(spans) if repeats is None else repeats
        return list(map(record, _events(spans, found, max_bytes)))
    except orjson.JSONEncodeError:
        spans = list(map(_encodable, spans))
        return list(map(record, _events(spans, find_repeats(spans), max_bytes)))


def decode_spans(event: bytes) -> list[SpanRow]:
    fields = decode_event("spans", event)
    project, received_ns = fields["project"], fields["received_ns"]
    # The store would refuse these, and so the whole batch, at every attempt.
    if not 0 <= received_ns < _LAST_PARTITION_NS:
        raise UnreadableEventError("A spans event is damaged: its time of receipt is impossible.")
    rows = list(with_bases((project, received_ns, *_of_a_row(item)) for item in fields["spans"]))
    if any(map(SpanRow.lacks_base, rows)):
        raise UnreadableEventError("A spans event is damaged: a span lacks its base.")
    return rows


def without_traces(record: Record, trace_ids: Set[str]) -> list[Record]:
    """The same event less those traces, or none if nothing else is in it."""
    fields = decode_event("spans", record.value or b"")
    kept = [item for item in fields["spans"] if item["trace_id"] not in trace_ids]
    return [_record(fields["project"], fields["received_ns"], kept)] if kept else []


def names_another_project(event: bytes, project: str) -> bool:
    """Also of an event that cannot be decoded: the project comes first, after the header."""
    empty = encode_event("spans", {"project": project, "received_ns": 0, "spans": []})
    for version in schema_versions("spans"):
        if event.startswith(version.header):
            # The time and the list that end an empty event take a byte each.
            return not event.startswith(empty[len(version.header) : -2], len(version.header))
    return False


def _record(project: str, received_ns: int, items: list[_Item]) -> Record:
    event = encode_event("spans", {"project": project, "received_ns": received_ns, "spans": items})
    return Record(
        event, weight=sum(not is_base(item["span_id"], item["base_id"]) for item in items)
    )


class _Event:
    """The items of one event, among them the base of each of its spans."""

    def __init__(self) -> None:
        self.items: list[_Item] = []
        self.size = self.base_bytes = 0
        self._base_ids: dict[Base, str] = {}

    def add(self, span: Span, delta: Delta | None) -> None:
        base_id, weight = "", 0
        if delta:
            if delta.base not in self._base_ids:
                base = StoredBase.of(delta.base)
                self._base_ids[delta.base] = base.id
                self._append(span.trace_id, base.id, base.json, base.id, 0)
                self.base_bytes += len(base.json)
            base_id, weight = self._base_ids[delta.base], delta.repeated_weight()
        self._append(span.trace_id, span.span_id, span_json(span, delta), base_id, weight)

    def _append(self, trace_id: str, span_id: str, text: bytes, base_id: str, weight: int) -> None:
        ids = {"trace_id": trace_id, "span_id": span_id, "base_id": base_id}
        self.items.append({**ids, "repeated_weight": weight, "json": text})
        self.size += len(text)


def _events(
    spans: Sequence[Span], repeats: Mapping[int, Delta], max_bytes: float
) -> Iterator[list[_Item]]:
    event, room = _Event(), max_bytes
    for positions in _kept_together(spans, repeats):
        for position in positions:
            event.add(spans[position], repeats.get(position))
            if event.size > room:
                raise TooLargeError(
                    f"The spans come to over {max_bytes / 2**20:.0f} MiB once each has its own "
                    "copy of the resource. Send smaller batches or fewer resource attributes."
                )
            # To end within a trace is to write its bases again, so they must be the lesser part.
            may_end = position == positions[-1] or event.size >= 2 * event.base_bytes
            if event.size >= _EVENT_BYTES and may_end:
                yield event.items
                event, room = _Event(), room - event.size
    if event.items:
        yield event.items


def _kept_together(spans: Sequence[Span], repeats: Mapping[int, Delta]) -> list[list[int]]:
    """Group the positions of the spans, so that those of a trace with a base come together."""
    with_base = {spans[position].trace_id for position in repeats}
    groups: dict[str | int, list[int]] = {}
    for position, span in enumerate(spans):
        key = span.trace_id if span.trace_id in with_base else position
        groups.setdefault(key, []).append(position)
    return list(groups.values())


def _encodable(span: Span) -> Span:
    try:
        orjson.dumps(span)
    except orjson.JSONEncodeError:
        return repaired(span)
    return span

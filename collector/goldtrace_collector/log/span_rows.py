"""A span as the log and the store keep it: its keys, its JSON, and any base that it repeats.

The same bytes go from the receiver to the log to the table, which is most of why ingest is quick.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple

import orjson

from goldtrace_collector.log.base import RESTORE, DamagedError
from goldtrace_schemas.characters import whole_characters
from goldtrace_schemas.span import Span
from goldtrace_traces.repeats import Base, Delta

_FIELDS = list(Span.__annotations__)
_values_of = attrgetter(*_FIELDS)
_MOST_WEIGHT = 2**40
_JSON_INTEGERS = range(-(2**63), 2**64)


@dataclass
class StoredBase:
    """Attributes that several spans of one trace share. They are parsed once, on demand."""

    id: str
    json: bytes  # This is empty if the base has been lost.

    @classmethod
    def of(cls, base: Base) -> "StoredBase":
        text = orjson.dumps({"attributes": base.attributes})
        # No span's id is this long, so no span can take a base's row.
        return cls(hashlib.sha256(text).hexdigest()[:32], text)

    @cached_property
    def parsed(self) -> Base:
        return Base(orjson.loads(self.json)["attributes"])


class SpanRow(NamedTuple):
    project: str
    received_ns: int
    trace_id: str
    span_id: str
    json: bytes
    base: StoredBase | None = None
    repeated_weight: int = 0

    def lacks_base(self) -> bool:
        return self.base is not None and not self.base.json


def is_base(span_id: str, base_id: str) -> bool:
    """A base is kept beside the spans, as a row that names itself as its base."""
    return span_id == base_id


def span_json(span: Span, delta: Delta | None) -> bytes:
    """Raises `orjson.JSONEncodeError` for a span that must be `repaired` first."""
    fields = dict(zip(_FIELDS, _values_of(span), strict=True))
    if delta:
        fields.update(attributes=delta.own, base_runs=delta.runs, base_starts=delta.starts)
    # orjson reserves several times what it writes. A copy lets it reuse that memory.
    return bytes(memoryview(orjson.dumps(fields)))


def repaired(span: Span) -> Span:
    """A copy without half surrogate pairs, and with integers past 64 bits as text."""
    text = whole_characters(json.dumps(asdict(span), ensure_ascii=False))
    return Span(**json.loads(text, parse_int=_storable_integer))


def to_span(row: SpanRow) -> Span:
    if row.lacks_base():
        lost = f"a span of the trace {row.trace_id} lacks its base"
        raise DamagedError(f"The store is damaged: {lost}. {RESTORE}")
    fields = orjson.loads(row.json)
    if row.base:
        parts = fields["attributes"], fields.pop("base_runs"), fields.pop("base_starts")
        fields["attributes"] = Delta(row.base.parsed, *parts).attributes(row.repeated_weight)
    return Span(**fields)


def with_bases(stored: Iterable[Any]) -> Iterator[SpanRow]:
    """Give each span its base, which must come before it, and leave out the bases' own rows.

    Each item holds the fields of a `SpanRow`, with an id in place of the base.
    """
    bases: dict[tuple[str, str], StoredBase] = {}
    for project, received_ns, trace_id, span_id, text, base_id, weight in stored:
        if not base_id:
            yield SpanRow(project, received_ns, trace_id, span_id, text)
        elif is_base(span_id, base_id):
            bases[trace_id, base_id] = StoredBase(base_id, text)
        else:
            base = bases.get((trace_id, base_id)) or StoredBase(base_id, b"")
            # The base is read too, and the weight that an event declares could be anything.
            weight = min(max(weight, len(base.json) // 8), _MOST_WEIGHT)
            yield SpanRow(project, received_ns, trace_id, span_id, text, base, weight)


def _storable_integer(digits: str) -> int | str:
    number = int(digits)
    return number if number in _JSON_INTEGERS else digits

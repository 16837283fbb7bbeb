"""A span as the log and the store keep it: its keys, its JSON, and any base that it repeats.

The same bytes go from the receiver to the log to the table, which is most of why ingest is quick.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple

import orjson

from goldtrace_schemas.span import Span
from goldtrace_traces.repeats import Delta, restored

_FIELDS = list(Span.__annotations__)
_values_of = attrgetter(*_FIELDS)
_JSON_INTEGERS = range(-(2**63), 2**64)
_HALF_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass
class StoredBase:
    """Attributes that several spans of one trace share. They are parsed once, on demand."""

    id: str
    json: bytes

    @classmethod
    def of(cls, attributes: dict[str, str]) -> "StoredBase":
        text = orjson.dumps({"attributes": attributes})
        return cls(hashlib.sha256(text).hexdigest()[:16], text)

    @cached_property
    def attributes(self) -> dict[str, str]:
        attributes: dict[str, str] = orjson.loads(self.json)["attributes"]
        return attributes


class SpanRow(NamedTuple):
    project: str
    received_ns: int
    trace_id: str
    span_id: str
    json: bytes
    base: StoredBase | None

    @property
    def base_bytes(self) -> int:
        return len(self.base.json) if self.base else 0


class MissingBaseError(LookupError):
    pass


def storable(text: str) -> str:
    """Half a surrogate pair has no UTF-8 form."""
    return text if text.isascii() else _HALF_SURROGATE.sub("\ufffd", text)


def span_json(span: Span, delta: Delta | None) -> bytes:
    """Raises `orjson.JSONEncodeError` for a span that must be `repaired` first."""
    fields = dict(zip(_FIELDS, _values_of(span), strict=True))
    if delta:
        fields.update(attributes=delta.own, base_runs=delta.runs, base_starts=delta.starts)
    # orjson reserves several times what it writes. A copy lets it reuse that memory.
    return bytes(memoryview(orjson.dumps(fields)))


def repaired(span: Span) -> Span:
    """A copy without half surrogate pairs, and with integers past 64 bits as text."""
    text = storable(json.dumps(asdict(span), ensure_ascii=False))
    return Span(**json.loads(text, parse_int=_storable_integer))


def to_span(row: SpanRow) -> Span:
    fields = orjson.loads(row.json)
    if row.base:
        runs, starts = fields.pop("base_runs"), fields.pop("base_starts")
        fields["attributes"] = restored(row.base.attributes, fields["attributes"], runs, starts)
    return Span(**fields)


def with_bases(stored: Iterable[Any]) -> Iterator[SpanRow]:
    """Give each span its base, which must come before it, and leave out the bases' own rows.

    Each item is a project, a time of receipt, the ids of a trace, a span and a base, and JSON.
    """
    bases: dict[tuple[str, str], StoredBase] = {}
    for project, received_ns, trace_id, span_id, base_id, text in stored:
        if not base_id:
            yield SpanRow(project, received_ns, trace_id, span_id, text, None)
        elif base_id == span_id:
            bases[trace_id, base_id] = StoredBase(base_id, text)
        elif base := bases.get((trace_id, base_id)):
            yield SpanRow(project, received_ns, trace_id, span_id, text, base)
        else:
            raise MissingBaseError(f"a span of the trace {trace_id[:32]} lacks its base")


def _storable_integer(digits: str) -> int | str:
    number = int(digits)
    return number if number in _JSON_INTEGERS else digits

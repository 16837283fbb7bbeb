"""A span as it arrived, before any dialect has read it."""

from dataclasses import dataclass, field
from typing import Any, Literal

SpanStatus = Literal["unset", "ok", "error"]
SpanKind = Literal["unspecified", "internal", "server", "client", "producer", "consumer", "log"]


@dataclass(slots=True)
class Span:
    """A dataclass rather than a model, because one is made for every span ingested.

    An OTLP log record that names a trace travels as a span of kind `log`: `name` is its event
    name, `parent_span_id` the span it belongs to, `attributes["body"]` its body, and `span_id` a
    hash of the record, so that a redelivery is recognised.
    """

    trace_id: str  # 32 lower-case hex digits
    span_id: str  # 16 lower-case hex digits
    parent_span_id: str = ""
    name: str = ""
    kind: SpanKind = "internal"
    start_ns: int = 0
    end_ns: int = 0
    status: SpanStatus = "unset"
    status_message: str = ""
    attributes: dict[str, Any] = field(default_factory=dict)
    # Each is {"name", "time_ns", "attributes"}.
    events: list[dict[str, Any]] = field(default_factory=list)
    # Each is {"trace_id", "span_id", "attributes"}.
    links: list[dict[str, Any]] = field(default_factory=list)
    resource: dict[str, Any] = field(default_factory=dict)
    scope: str = ""

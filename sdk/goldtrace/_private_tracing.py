"""The default tracer, whose spans go to Goldtrace alone.

No other exporter sees them, so they are made directly in the form in which they are sent. That
costs the app far less than OpenTelemetry's span objects, and no OTEL_* variable affects it.
"""

import os
import random
import time
from collections.abc import Callable
from typing import Any

from opentelemetry import trace

from goldtrace._spans import SCOPE
from goldtrace_schemas.span import Span

_RESOURCE = {"service.name": "unknown_service", "telemetry.sdk.language": "python"}

# Not the global generator: an app that seeds it would repeat ids, and we would shift its sequence.
_random = random.Random()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_random.seed)


class PrivateTracing:
    """A `_spans.Tracer` that hands each finished span to `deliver`."""

    def __init__(self, deliver: Callable[[Span], None]) -> None:
        self._deliver = deliver

    def start(self, name: str, parent: Span | None, client: bool) -> Span:
        return Span(
            trace_id=parent.trace_id if parent else f"{_random.getrandbits(128) or 1:032x}",
            span_id=f"{_random.getrandbits(64) or 1:016x}",
            parent_span_id=parent.span_id if parent else "",
            name=name,
            kind="client" if client else "internal",
            start_ns=time.time_ns(),
            links=[] if parent else _links_to_caller(),
            resource=_RESOURCE.copy(),
            scope=SCOPE,
        )

    def trace_id(self, span: Span) -> str:
        return span.trace_id

    def attach(self, span: Span) -> None:
        return None

    def detach(self, token: None) -> None:
        return None

    def fail(self, span: Span, message: str, details: dict[str, str]) -> None:
        span.status, span.status_message = "error", message
        span.events.append({"name": "exception", "time_ns": time.time_ns(), "attributes": details})

    def end(self, span: Span, attributes: dict[str, Any], end_ns: int) -> None:
        # A task that outlives its workflow may still annotate the open span's own attributes.
        span.attributes, span.end_ns = attributes.copy(), end_ns
        self._deliver(span)


def _links_to_caller() -> list[dict[str, Any]]:
    """Link a new trace to the span that is current in the app's own tracing, if there is one."""
    caller = trace.get_current_span().get_span_context()
    if not caller.is_valid:
        return []
    ids = {"trace_id": f"{caller.trace_id:032x}", "span_id": f"{caller.span_id:016x}"}
    return [{**ids, "attributes": {}}]

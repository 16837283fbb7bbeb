"""The tracer for an app that shares its OpenTelemetry provider, and a reader of its spans."""

from collections.abc import Callable
from typing import Any, cast
from weakref import WeakValueDictionary

from opentelemetry import context, trace
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor, TracerProvider

from goldtrace import _spans
from goldtrace_schemas.attributes import DROPPED_ATTRIBUTES, DROPPED_EVENTS
from goldtrace_schemas.span import Span, SpanKind, SpanStatus


class SharedTracing(SpanProcessor):
    """A `_spans.Tracer`. The app's exporters see our spans, and we see its own in a workflow."""

    def __init__(self, deliver: Callable[[ReadableSpan], None], provider: TracerProvider) -> None:
        self._deliver = deliver
        self._wanted: WeakValueDictionary[int, trace.Span] = WeakValueDictionary()
        self._tracer = provider.get_tracer(_spans.SCOPE)
        provider.add_span_processor(self)

    def start(self, name: str, parent: trace.Span | None, client: bool) -> trace.Span:
        kind = trace.SpanKind.CLIENT if client else trace.SpanKind.INTERNAL
        latest = trace.get_current_span()
        caller = latest.get_span_context()
        if parent is None:
            links = [trace.Link(caller)] if caller.is_valid else None
            span = self._tracer.start_span(name, context.Context(), kind, links=links)
        else:
            same_trace = caller.trace_id == parent.get_span_context().trace_id
            inside = trace.set_span_in_context(latest if same_trace else parent)
            span = self._tracer.start_span(name, inside, kind)
        self._wanted[span.get_span_context().span_id] = span
        return span

    def trace_id(self, span: trace.Span) -> str:
        return f"{span.get_span_context().trace_id:032x}"

    def attach(self, span: trace.Span) -> Any:
        return context.attach(trace.set_span_in_context(span))

    def detach(self, token: Any) -> None:
        context.detach(token)

    def fail(self, span: trace.Span, message: str, details: dict[str, str]) -> None:
        span.set_status(trace.StatusCode.ERROR, message)
        span.add_event("exception", details)

    def end(self, span: trace.Span, attributes: dict[str, Any], end_ns: int) -> None:
        span.set_attributes(attributes)
        span.end(end_ns)

    def on_start(self, span: Any, parent_context: context.Context | None = None) -> None:
        # A later `init` cannot take this processor off the provider, so each keeps to its traces.
        ours = _spans.current.get()
        if ours and ours.tracing is self and ours.trace_id == self.trace_id(span):
            self._wanted[span.context.span_id] = span

    def on_end(self, span: ReadableSpan) -> None:
        if self._wanted.pop(span.context.span_id, None) is None:
            return
        try:
            self._deliver(span)
        except Exception as fault:
            _spans.warn_once("Goldtrace could not record a span: %r", fault)


def to_span(finished: ReadableSpan) -> Span:
    scope, attributes = finished.instrumentation_scope, _plain(finished.attributes)
    if finished.dropped_attributes:
        attributes[DROPPED_ATTRIBUTES] = finished.dropped_attributes
    if finished.dropped_events:
        attributes[DROPPED_EVENTS] = finished.dropped_events
    return Span(
        **_ids(finished.context),
        parent_span_id=f"{finished.parent.span_id:016x}" if finished.parent else "",
        name=finished.name,
        kind=cast(SpanKind, finished.kind.name.lower()),
        start_ns=finished.start_time or 0,
        end_ns=finished.end_time or 0,
        status=cast(SpanStatus, finished.status.status_code.name.lower()),
        status_message=finished.status.description or "",
        attributes=attributes,
        events=[
            {"name": event.name, "time_ns": event.timestamp, "attributes": _plain(event.attributes)}
            for event in finished.events
        ],
        links=[
            _ids(link.context) | {"attributes": _plain(link.attributes)} for link in finished.links
        ],
        resource=_plain(finished.resource.attributes),
        scope=scope.name if scope else "",
    )


def _ids(span: trace.SpanContext) -> dict[str, Any]:
    return {"trace_id": f"{span.trace_id:032x}", "span_id": f"{span.span_id:016x}"}


def _plain(attributes: Any) -> dict[str, Any]:
    return {
        name: list(value) if type(value) is tuple else value
        for name, value in (attributes or {}).items()
    }

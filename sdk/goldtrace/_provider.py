"""The OpenTelemetry tracer behind our spans: a private one, unless the app shares its own."""

import os
import random
from collections.abc import Callable
from typing import Any, cast
from weakref import WeakValueDictionary

from opentelemetry import context, trace
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, SpanLimits, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from goldtrace import _spans
from goldtrace_schemas.attributes import DROPPED_ATTRIBUTES, DROPPED_EVENTS
from goldtrace_schemas.span import Span, SpanKind, SpanStatus

SCOPE = "goldtrace"

_NO_PARENT = context.Context()

# Not the global generator: an app that seeds it would repeat ids, and we would shift its sequence.
_random = random.Random()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_random.seed)


class _Ids(IdGenerator):
    def generate_span_id(self) -> int:
        return _random.getrandbits(64) or 1

    def generate_trace_id(self) -> int:
        return _random.getrandbits(128) or 1


class Tracing(SpanProcessor):
    """Starts spans on a provider that no OTEL_* variable affects, and hands on finished ones."""

    def __init__(self, deliver: Callable[[ReadableSpan], None]) -> None:
        self._deliver = deliver
        # Only the tracer is kept: a live provider runs resource detectors after every fork.
        provider = self._provider()
        provider.add_span_processor(self)
        self._tracer = provider.get_tracer(SCOPE)

    def _provider(self) -> TracerProvider:
        unlimited = SpanLimits.UNSET
        provider = TracerProvider(
            sampler=ALWAYS_ON,
            resource=Resource(
                {"service.name": "unknown_service", "telemetry.sdk.language": "python"}
            ),
            shutdown_on_exit=False,
            id_generator=_Ids(),
            span_limits=SpanLimits(*[unlimited] * 8),
        )
        provider._disabled = False  # OTEL_SDK_DISABLED has no constructor argument
        return provider

    def start(self, name: str, parent: trace.Span | None, client: bool) -> trace.Span:
        kind = trace.SpanKind.CLIENT if client else trace.SpanKind.INTERNAL
        if parent is not None:
            return self._tracer.start_span(name, self._inside(parent), kind)
        caller = trace.get_current_span().get_span_context()
        links = [trace.Link(caller)] if caller.is_valid else None
        return self._tracer.start_span(name, _NO_PARENT, kind, links=links)

    def _inside(self, parent: trace.Span) -> context.Context:
        return trace.set_span_in_context(parent, _NO_PARENT)

    def attach(self, span: trace.Span) -> Any:
        return None

    def detach(self, token: Any) -> None:
        return None

    def fail(self, span: trace.Span, kind: str, message: str, stack: str) -> None:
        span.set_status(trace.StatusCode.ERROR, message)
        span.add_event(
            "exception",
            {"exception.type": kind, "exception.message": message, "exception.stacktrace": stack},
        )

    def on_end(self, span: ReadableSpan) -> None:
        try:
            self._deliver(span)
        except Exception as fault:
            _spans.warn_once("Goldtrace could not record a span: %r", fault)


class SharedTracing(Tracing):
    """The app's exporters see our spans, and we see the spans that it starts in a workflow."""

    def __init__(self, deliver: Callable[[ReadableSpan], None], provider: TracerProvider) -> None:
        self._shared = provider
        self._wanted: WeakValueDictionary[int, trace.Span] = WeakValueDictionary()
        super().__init__(deliver)

    def _provider(self) -> TracerProvider:
        return self._shared

    def _inside(self, parent: trace.Span) -> context.Context:
        latest = trace.get_current_span()
        same_trace = latest.get_span_context().trace_id == parent.get_span_context().trace_id
        return trace.set_span_in_context(latest if same_trace else parent)

    def attach(self, span: trace.Span) -> Any:
        return context.attach(trace.set_span_in_context(span))

    def detach(self, token: Any) -> None:
        context.detach(token)

    def on_start(self, span: Any, parent_context: context.Context | None = None) -> None:
        if _spans.tracing is not self:  # a later `init` cannot take a processor off the provider
            return
        ours = _spans.current.get()
        if span.instrumentation_scope.name == SCOPE or (
            ours and ours.otel.get_span_context().trace_id == span.context.trace_id
        ):
            self._wanted[span.context.span_id] = span

    def on_end(self, span: ReadableSpan) -> None:
        if self._wanted.pop(span.context.span_id, None) is not None:
            super().on_end(span)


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

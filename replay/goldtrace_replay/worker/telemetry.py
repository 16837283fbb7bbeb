"""Keep each span with its case, and keep the app's own exporters from sending any."""

from types import ModuleType
from typing import Any

from goldtrace_replay.worker import cases, imports
from goldtrace_replay.worker.sdk import to_span
from goldtrace_schemas import attributes
from goldtrace_schemas.span import Span


def keep_span(span: Span) -> None:
    if (run := cases.find()) is None:
        return
    if span.attributes.get(attributes.KIND) == "workflow":
        run.workflow = span.name  # the outermost ends last
        run.version = span.attributes.get(attributes.VERSION, run.version)
        return
    answered = attributes.ANSWERED_FROM in span.attributes
    if answered and span.attributes.get(attributes.ERROR_TYPE) == "GoldtraceError":
        run.set_failure(
            "diverged", f"`{span.name}` now returns another type. {span.status_message}"
        )
    run.spans.append(span)


def silence_exporters() -> None:
    imports.after_import("opentelemetry.sdk.trace.export", _divert_spans)
    for protocol in ("http", "grpc"):
        for signal in ("trace", "metric", "_log"):
            module = f"opentelemetry.exporter.otlp.proto.{protocol}.{signal}_exporter"
            imports.after_import(module, _disable_exporters)


def _divert_spans(module: ModuleType) -> None:
    def keep_foreign_span(_processor: Any, finished: Any) -> None:
        if run := cases.find():
            span = to_span(finished)
            run.foreign_spans[span.span_id] = span

    module.SimpleSpanProcessor.on_end = module.BatchSpanProcessor.on_end = keep_foreign_span


def _disable_exporters(module: ModuleType) -> None:
    """This covers logs and metrics, and spans behind a processor of the app's own."""
    for name, exporter in vars(module).items():
        if name.endswith("Exporter") and getattr(exporter, "__module__", "") == module.__name__:
            exporter.export = lambda *_args, **_kwargs: None

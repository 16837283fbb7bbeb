"""The JSON that Jaeger's page downloads, with OTLP's own fields taken back out of the tags."""

import re
from collections.abc import Iterator
from typing import Any

from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.span import Span
from goldtrace_traces.dialects.values import as_dict, as_list, as_name, as_number
from goldtrace_traces.importers.fields import attribute
from goldtrace_traces.otlp.decoded import KINDS, LATEST_NS, Decoded, UnusableError

Json = dict[str, Any]


def read(record: Json) -> list[Span] | None:
    traces = [as_dict(each) for each in as_list(record.get("data"))] or [record]
    if not all("traceID" in trace and "spans" in trace for trace in traces):
        return None
    decoded = Decoded()
    for trace in traces:
        for span in map(as_dict, as_list(trace["spans"])):
            try:
                decoded.add_span(_span(span, as_dict(trace.get("processes"))))
            except UnusableError as problem:
                raise GoldtraceError(f"a Jaeger span cannot be read: {problem}.") from problem
    return decoded.spans


def _span(span: Json, processes: Json) -> Span:
    tags = _tags(span.get("tags"))
    process = as_dict(span.get("process") or processes.get(as_name(span.get("processID")) or ""))
    kind = tags.pop("span.kind", "internal")
    status = str(tags.pop("otel.status_code", "")).lower()
    failed = tags.pop("error", False) in (True, "true") or status == "error"
    start_ns = _nanoseconds(span.get("startTime"))
    trace_id = _id(span.get("traceID"), 32)
    return Span(
        trace_id=trace_id,
        span_id=_id(span.get("spanID"), 16),
        parent_span_id=next(_parents(span, trace_id), ""),
        name=attribute(as_name(span.get("operationName")) or ""),
        kind=next((known for known in KINDS.values() if known == kind), "internal"),
        start_ns=start_ns,
        end_ns=min(start_ns + _nanoseconds(span.get("duration")), LATEST_NS),
        status="error" if failed else "ok" if status == "ok" else "unset",
        status_message=str(tags.pop("otel.status_description", "")),
        scope=str(tags.pop("otel.scope.name", None) or tags.pop("otel.library.name", "")),
        attributes=tags,
        events=[_event(as_dict(log)) for log in as_list(span.get("logs"))],
        resource={"service.name": attribute(as_name(process.get("serviceName")) or "")}
        | _tags(process.get("tags")),
    )


def _parents(span: Json, trace_id: str) -> Iterator[str]:
    for reference in map(as_dict, as_list(span.get("references"))):
        if reference.get("refType") == "CHILD_OF" and _id(reference.get("traceID"), 32) == trace_id:
            yield _id(reference.get("spanID"), 16)


def _event(log: Json) -> Json:
    fields = _tags(log.get("fields"))
    name = str(fields.pop("event", ""))
    return {"name": name, "time_ns": _nanoseconds(log.get("timestamp")), "attributes": fields}


def _tags(pairs: Any) -> Json:
    return {
        attribute(key): attribute(pair.get("value"))
        for pair in map(as_dict, as_list(pairs))
        if (key := as_name(pair.get("key")))
    }


def _id(given: Any, digits: int) -> str:
    """Jaeger leaves out leading zeros, and half of a trace id may be all zeros."""
    if not isinstance(given, str) or not re.fullmatch("[0-9a-fA-F]+", given):
        raise UnusableError("its ids must be written in hex digits")
    return given.lower().zfill(digits)


def _nanoseconds(microseconds: Any) -> int:
    return int(min(max(as_number(microseconds) or 0, 0), LATEST_NS // 1000 - 1)) * 1000

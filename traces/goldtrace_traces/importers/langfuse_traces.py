"""Langfuse's downloads and API replies, as the spans that its own SDK would have sent."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from goldtrace_schemas import attributes as keys
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.span import Span
from goldtrace_traces.dialects import langfuse
from goldtrace_traces.dialects.values import as_dict, as_list, as_name, as_number, first
from goldtrace_traces.importers.fields import attribute, derived_id, epoch_ns, hex_id
from goldtrace_traces.otlp.decoded import LATEST_NS

Json = dict[str, Any]

_ATTRIBUTES = {
    "langfuse.observation.level": ("level",),
    "langfuse.observation.status_message": ("statusmessage",),
    "langfuse.observation.model.name": ("model", "providedmodelname"),
    "langfuse.observation.model.parameters": ("modelparameters",),
    "langfuse.observation.usage_details": ("usagedetails", "usage"),
    "langfuse.user.id": ("userid",),
    "langfuse.session.id": ("sessionid",),
    "langfuse.version": ("version",),
    "langfuse.release": ("release",),
    "langfuse.trace.tags": ("tags",),
    "metadata": ("metadata",),
}


def read(record: Json) -> list[Span] | None:
    """Read a trace with its observations, a page of observations, or one of them."""
    top = _fields(record)
    trace = _fields(top.get("trace", record))
    has_trace = "id" in trace and "timestamp" in trace
    listed = as_list(top.get("observations") or trace.get("observations") or top.get("data"))
    observations = [_fields(each) for each in listed or [record] if _is_observation(each)]
    if not (observations or (has_trace and "trace" in top and "observations" in top)):
        return None
    if listed and len(observations) < len(listed):
        raise GoldtraceError("an observation lacks its id, traceId, type or startTime.")
    spans = [_span(each) for each in observations]
    if has_trace:
        spans = _under_root(trace, spans)
    scores = as_list(top.get("scores") or trace.get("scores"))
    return [*spans, *_feedback(scores, spans[0])]


def _fields(value: Any) -> Json:
    """The API spells keys as `traceId`, and the Python SDK as `trace_id`."""
    return {key.replace("_", "").lower(): item for key, item in as_dict(value).items()}


def _is_observation(value: Any) -> bool:
    return _fields(value).keys() >= {"id", "traceid", "type", "starttime"}


def _span(observation: Json) -> Span:
    start_ns = epoch_ns(observation["starttime"], "startTime")
    end = observation.get("endtime")
    parent = as_name(observation.get("parentobservationid"))
    attributes = {name: first(observation, *spellings) for name, spellings in _ATTRIBUTES.items()}
    attributes[langfuse.KIND] = str(observation["type"]).strip().lower()
    for side in ("input", "output"):
        attributes[f"langfuse.observation.{side}"] = _decoded(observation.get(side))
    return Span(
        trace_id=hex_id(str(observation["traceid"]), 32),
        span_id=hex_id(str(observation["id"]), 16),
        parent_span_id=hex_id(parent, 16) if parent else "",
        name=attribute(as_name(observation.get("name")) or ""),
        start_ns=start_ns,
        end_ns=epoch_ns(end, "endTime") if end else start_ns,
        attributes={key: attribute(v) for key, v in attributes.items() if v is not None},
        scope="langfuse-sdk",
    )


def _under_root(trace: Json, spans: list[Span]) -> list[Span]:
    """Make the trace itself the root span, unless one observation already stands for it."""
    own = {"id": derived_id(f"trace {trace['id']}", 16), "traceid": trace["id"], "type": "span"}
    root = _span(trace | own | {"starttime": trace["timestamp"]})
    seconds = min(max(as_number(trace.get("latency")) or 0, 0), 1e9)
    root.end_ns = min(
        max([root.start_ns + int(seconds * 1e9), *(s.end_ns for s in spans)]), LATEST_NS
    )
    ids = {span.span_id for span in spans}
    tops = [span for span in spans if span.parent_span_id not in ids]
    if len(tops) == 1 and trace.get("input") is None:
        tops[0].attributes = root.attributes | tops[0].attributes
        tops[0].parent_span_id = ""
        return spans
    for span in tops:
        span.parent_span_id = root.span_id
    return [root, *spans]


def _decoded(value: Any) -> Any:
    """A download holds a value as JSON text, and a trace's own as JSON text of that."""
    for _ in range(2):
        if isinstance(value, str) and value.startswith('"'):
            with suppress(ValueError):
                value = json.loads(value)
    return value


def _feedback(scores: list[Any], span: Span) -> Iterator[Span]:
    """Feedback runs from 0 to 1, so a score on another scale, or a category, cannot be one."""
    for score in map(_fields, scores):
        value = as_number(score.get("value"))
        if value is None or not 0 <= value <= 1 or score.get("datatype") == "CATEGORICAL":
            continue
        comment = ": ".join(filter(None, map(as_name, (score.get("name"), score.get("comment")))))
        at = score.get("timestamp")
        yield Span(
            trace_id=hex_id(str(score["traceid"]), 32) if score.get("traceid") else span.trace_id,
            span_id=derived_id(str(score.get("id") or score), 16),
            name=keys.FEEDBACK_EVENT,
            kind="log",
            start_ns=epoch_ns(at, "a score's timestamp") if at else span.end_ns,
            attributes={keys.FEEDBACK_SCORE: value, keys.FEEDBACK_COMMENT: attribute(comment)},
        )

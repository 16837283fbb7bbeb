"""Spans as the SDK writes them, for tests that need stored traces."""

import json
import time
import uuid

from goldtrace_schemas import attributes
from goldtrace_schemas.span import Span


def workflow_spans(
    given,
    output="Done",
    *,
    workflow="support",
    error=None,
    latency_ms=100,
    tags=(),
    looked_up=None,
    feedback=None,
    extra=None,
):
    trace_id, start = uuid.uuid4().hex, time.time_ns()
    times = {"start_ns": start, "end_ns": start + int(latency_ms * 1e6)}
    held = {attributes.KIND: "workflow", attributes.INPUT: json.dumps(given), **(extra or {})}
    if error is None:
        held[attributes.OUTPUT] = json.dumps(output)
    if tags:
        held[attributes.TAGS] = list(tags)
    status = {"status": "error", "status_message": error} if error else {}
    spans = [Span(trace_id, "1" * 16, name=workflow, attributes=held, **times, **status)]
    if looked_up is not None:
        held = {
            attributes.KIND: "tool",
            attributes.INPUT: "{}",
            attributes.OUTPUT: json.dumps(looked_up),
        }
        spans.append(Span(trace_id, "2" * 16, "1" * 16, "look_up", attributes=held, **times))
    if feedback is not None:
        held = {attributes.FEEDBACK_SCORE: feedback}
        name = attributes.FEEDBACK_EVENT
        spans.append(Span(trace_id, "3" * 16, "1" * 16, name, "log", attributes=held, **times))
    return spans

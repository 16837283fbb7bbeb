"""Why a trace cannot be replayed, and what to change so that the next one can."""

from typing import Any

from goldtrace_schemas.attributes import DROPPED_ATTRIBUTES, DROPPED_EVENTS
from goldtrace_traces.dialects.goldtrace import Goldtrace
from goldtrace_traces.dialects.messages import media_in
from goldtrace_traces.dialects.step import SpanReader
from goldtrace_traces.dialects.values import MISSING, as_count, as_dict, as_list, as_text
from goldtrace_traces.reading.outline import Outline
from goldtrace_traces.reading.tool_calls import ToolCalls

_LIMITS = (
    (DROPPED_ATTRIBUTES, "attributes", "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT"),
    (DROPPED_EVENTS, "events", "OTEL_SPAN_EVENT_COUNT_LIMIT"),
)
_USE_THE_SDK = "Mark the app's entry point @goldtrace.workflow, which records its input whole."


def obstacle(outline: Outline, calls: ToolCalls) -> str | None:
    tree, entry = outline.tree, outline.entry
    if entry is None or not (tree.complete or _only_lacks_callers(outline)):
        return (
            "Some of its spans have not arrived. If they never do, flush the exporter before the "
            "app exits, and send every service's spans to Goldtrace."
        )
    if problem := next(filter(None, (_dropped(step, entry) for step in tree.steps)), None):
        return problem
    if problem := entry.capture_problem():
        return f"{entry.name()} was not recorded whole: {problem}"
    if outline.input is MISSING:
        known = [request.steps[0] for request in outline.requests] or [
            step for step in tree.steps if type(step) is not SpanReader
        ]
        return f"Its input was not recorded. {(known or [entry])[0].content_setting}"
    if mark := _placeholder(entry, outline.input):
        return f"Its input holds only {mark} in place of some content. {_USE_THE_SDK}"
    if not isinstance(entry, Goldtrace) and (mark := _media(outline.input)):
        return f"Its input holds only the mark {mark} in place of an image or file. {_USE_THE_SDK}"
    return _tool_obstacle(outline, calls)


def _dropped(step: SpanReader, entry: SpanReader) -> str | None:
    """OpenTelemetry keeps 128 attributes and events of a span, which a long chat exceeds."""
    if type(step) is SpanReader and step is not entry:
        return None
    for key, what, limit in _LIMITS:
        if count := as_count(step.attributes.get(key)):
            return f"{step.name()} lost {count} of its {what} in the app. Raise {limit} there."
    return None


def _placeholder(step: SpanReader, value: Any) -> str | None:
    text = as_text(value) if step.placeholders else ""
    return next((mark for mark in step.placeholders if mark in text), None)


def _media(value: Any) -> str | None:
    """An input that was read from messages is one text, or a list of messages."""
    texts = [value, *(as_dict(message).get("content") for message in as_list(value))]
    return next(filter(None, (media_in(text) for text in texts if isinstance(text, str))), None)


def _tool_obstacle(outline: Outline, calls: ToolCalls) -> str | None:
    for call in (*calls.tools, *calls.retrievals):
        step = outline.tree.by_id.get(call.span_id or "")
        if step and step is not calls.unrecorded and (mark := _placeholder(step, call.result)):
            return (
                f"The result of {call.name} holds only {mark} in place of some content. "
                "Mark the tool @goldtrace.tool, which records it whole."
            )
    if (unrecorded_tool := calls.unrecorded) is None:
        return None
    if problem := unrecorded_tool.capture_problem():
        return f"{unrecorded_tool.name()} was not recorded whole: {problem}"
    return (
        f"The arguments and result of {unrecorded_tool.name()} were not recorded. "
        f"{unrecorded_tool.content_setting}"
    )


def _only_lacks_callers(outline: Outline) -> bool:
    """A gateway that starts traces and reports elsewhere takes nothing from the run beneath it."""
    tops = outline.tree.tops
    return len(tops) == 1 and tops[0].kind == "chain"

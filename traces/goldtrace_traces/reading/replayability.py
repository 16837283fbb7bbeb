"""Why a trace cannot be replayed, and what to change so that the next one can."""

from goldtrace_traces.dialects.step import SpanReader
from goldtrace_traces.dialects.values import MISSING
from goldtrace_traces.reading.outline import Outline


def obstacle(outline: Outline, unrecorded_tool: SpanReader | None) -> str | None:
    tree, entry = outline.tree, outline.entry
    if entry is None or not (tree.complete or _only_lacks_callers(outline)):
        return (
            "Some of its spans have not arrived. If they never do, flush the exporter before the "
            "app exits, and send every service's spans to Goldtrace."
        )
    if problem := entry.capture_problem():
        return f"{entry.name()} was not recorded whole: {problem}"
    if outline.input is MISSING:
        known = [request.steps[0] for request in outline.requests] or [
            step for step in tree.steps if type(step) is not SpanReader
        ]
        return f"Its input was not recorded. {(known or [entry])[0].content_setting}"
    if unrecorded_tool is None:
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

"""Spans to a trace: a pure function of the set of spans, whichever libraries wrote them.

`tree` orders the spans, each wrapped in its dialect's reader. `outline` works out the input, the
output and the `model_calls`, which is enough for a summary. A whole trace adds the `tool_calls`,
and `replayability` says whether anything is missing for a replay.
"""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any

from goldtrace_schemas.attributes import STREAMED
from goldtrace_schemas.span import Span
from goldtrace_schemas.streams import guess_text
from goldtrace_schemas.summary import PREVIEW_CHARS, TraceSummary
from goldtrace_schemas.trace import Trace
from goldtrace_traces import dialects
from goldtrace_traces.dialects.goldtrace import python_types
from goldtrace_traces.dialects.messages import is_message, read_messages
from goldtrace_traces.dialects.values import MISSING, as_text
from goldtrace_traces.reading.labels import read_feedback
from goldtrace_traces.reading.mcp_servers import read_servers
from goldtrace_traces.reading.model_calls import as_usage
from goldtrace_traces.reading.outline import Outline
from goldtrace_traces.reading.replayability import obstacle
from goldtrace_traces.reading.tool_calls import ToolCalls

# It must rise whenever the same spans would give another summary, so that stored ones are redone.
# A new dialect raises it by itself. For any other such change, raise the first term.
READER_VERSION = 2 + len(dialects.MODULES)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def read_trace(spans: Iterable[Span]) -> Trace:
    """`Trace.spans` holds each span once, by start time. Log records are read but not listed."""
    outline = Outline(spans)
    tree, labels = outline.tree, outline.labels
    llm_calls = [request.call() for request in outline.requests]
    calls = ToolCalls(tree, llm_calls)
    reason = obstacle(outline, calls)
    output = None if outline.output is MISSING else outline.output
    replies = [each.content for call in llm_calls for each in call.output if each.content]
    output, streamed = _unchunked(outline, output, replies)
    return Trace(
        trace_id=tree.trace_id,
        workflow=outline.workflow,
        version=labels.version,
        input=None if outline.input is MISSING else outline.input,
        output=output,
        streamed=streamed,
        error=outline.error,
        started_at=_EPOCH + timedelta(microseconds=outline.start_ns // 1000),
        types=python_types(outline.entry) if outline.entry else {},
        latency_ms=outline.latency_ms,
        usage=as_usage(outline.tokens),
        cost_usd=outline.cost_usd,
        llm_calls=llm_calls,
        tool_calls=calls.tools,
        retrievals=calls.retrievals,
        mcp_servers=read_servers(tree, calls.tools),
        complete=tree.complete,
        replayable=reason is None,
        not_replayable_reason=reason,
        user=labels.user,
        conversation=labels.conversation,
        tags=labels.tags,
        feedback=read_feedback(tree.logs),
        rollout=labels.rollout,
        spans=[step.span for step in tree.steps],
    )


def _unchunked(outline: Outline, output: Any, replies: list[str]) -> tuple[Any, bool | None]:
    """The output, and whether it was streamed. Only Goldtrace's SDK since 0.2 says so itself."""
    root = outline.tree.root
    said = root.attributes.get(STREAMED) if root else None
    if isinstance(said, bool):
        return output, said
    text = guess_text(output, replies)
    return (output, None) if text is None else (text, True)


def summarize(spans: Iterable[Span]) -> TraceSummary:
    """Reads no tool call, and no message unless the root lacks an input or output."""
    outline = Outline(spans)
    tree, labels, tokens = outline.tree, outline.labels, outline.tokens
    summary = TraceSummary(
        trace_id=tree.trace_id,
        start_ns=outline.start_ns,
        workflow=outline.workflow,
        version=labels.version,
        input_preview=preview(outline.input),
        output_preview=_start_of(_unchunked(outline, outline.output, [])[0]),
        error=outline.error,
        complete=tree.complete,
        latency_ms=outline.latency_ms,
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cached_input_tokens=tokens.cache_read,
        cost_usd=outline.cost_usd,
        models=list({model: None for request in outline.requests if (model := request.model)}),
        user=labels.user,
        conversation=labels.conversation,
        tags=labels.tags,
        span_count=len(tree.steps),
    )
    if tree.logs and (feedback := read_feedback(tree.logs)):
        summary.feedback_score = feedback[-1].score
    if rollout := labels.rollout:
        summary.rollout, summary.rollout_arm = rollout.name, rollout.arm
        summary.rollout_share, summary.rollout_canary = rollout.share, rollout.canary
        summary.rollout_unit, summary.rollout_failed = rollout.unit, rollout.failed
        summary.rollout_finished = rollout.finished
    return summary


def preview(value: Any) -> str:
    """A chat is shown by its last user message, since all of an app's chats open alike."""
    chat = value.get("messages") if isinstance(value, dict) else value
    if isinstance(chat, list):
        for item in reversed(chat):
            for message in read_messages([item], "unknown") if is_message(item) else ():
                if message.role == "user" and message.content:
                    return message.content[:PREVIEW_CHARS]
    return _start_of(value)


def _start_of(value: Any) -> str:
    return "" if value is None or value is MISSING else as_text(value)[:PREVIEW_CHARS]

"""A trace's spans as rows on one time axis."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import takewhile

from goldtrace_schemas.span import Span
from goldtrace_schemas.trace import LlmCall, Message, ToolCall, Trace
from goldtrace_traces.dialects import read_step
from goldtrace_traces.dialects.step import SpanReader
from goldtrace_traces.dialects.values import MISSING

MAX_ROWS = 1000


@dataclass(frozen=True)
class Row:
    step: SpanReader
    depth: int
    left: float  # percent of the trace's time
    width: float
    model_call: LlmCall | None
    tool_call: ToolCall | None

    def recorded(self) -> dict[str, object]:
        sides = {"Input": self.step.input(), "Output": self.step.output()}
        return {side: value for side, value in sides.items() if value is not MISSING}


def waterfall(trace: Trace, most: int | None = MAX_ROWS) -> list[Row]:
    start = min((span.start_ns for span in trace.spans), default=0)
    end = max((max(span.start_ns, span.end_ns) for span in trace.spans), default=0)
    scale = 100 / max(end - start, 1)
    model_calls = {call.span_id: call for call in trace.llm_calls}
    tool_calls = {call.span_id: call for call in [*trace.tool_calls, *trace.retrievals]}
    return [
        Row(
            step=read_step(span),
            depth=depth,
            left=round(min((span.start_ns - start) * scale, 99.5), 2),
            width=round(max((span.end_ns - span.start_ns) * scale, 0.5), 2),
            model_call=model_calls.get(span.span_id),
            tool_call=tool_calls.get(span.span_id),
        )
        for span, depth in _parents_first(trace.spans)[:most]
    ]


def repeated_messages(trace: Trace, call: LlmCall) -> int:
    """How many messages at the start of a call's prompt an earlier call of the trace showed."""
    longest = 0
    for earlier in takewhile(lambda each: each is not call, trace.llm_calls):
        pairs = zip([*earlier.messages, *earlier.output], call.messages, strict=False)
        longest = max(longest, sum(1 for _ in takewhile(lambda pair: _is_same(*pair), pairs)))
    return longest


def _is_same(one: Message, other: Message) -> bool:
    """A prompt may repeat an answer without its ids."""
    said = [(m.role, m.content or "", [call.name for call in m.tool_calls]) for m in (one, other)]
    return said[0] == said[1]


def _parents_first(spans: list[Span]) -> list[tuple[Span, int]]:
    children = defaultdict(list)
    for span in reversed(spans):
        children[span.parent_span_id].append(span)
    known = {span.span_id for span in spans}
    tops = [span for span in spans if span.parent_span_id not in known]
    placed: dict[str, tuple[Span, int]] = {}
    # Spans in a cycle of parents hang from no top, so whatever is left starts a tree too.
    waiting = [(span, 0) for span in reversed(tops + spans)]
    while waiting:
        span, depth = waiting.pop()
        if span.span_id not in placed:
            placed[span.span_id] = span, depth
            waiting += [(child, depth + 1) for child in children[span.span_id]]
    return list(placed.values())

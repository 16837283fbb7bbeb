"""A trace's spans in one order and one tree, however they arrived."""

from collections.abc import Iterable

from goldtrace_schemas.span import Span
from goldtrace_traces.dialects import read_step
from goldtrace_traces.dialects.goldtrace import Goldtrace
from goldtrace_traces.dialects.step import SpanReader

MODEL_KINDS = ("llm", "embedding")


class Tree:
    __slots__ = ("by_id", "complete", "logs", "root", "steps", "tops", "trace_id")

    def __init__(self, spans: Iterable[Span]) -> None:
        ordered = sorted(_distinct(spans), key=_position)
        self.trace_id = ordered[0].trace_id if ordered else ""
        self.logs = [span for span in ordered if span.kind == "log"]
        self.steps = [read_step(span) for span in ordered if span.kind != "log"]
        self.by_id = by_id = {step.span.span_id: step for step in self.steps}
        if self.logs:
            self._attach_logs()
        # The root, and every span whose parent has not arrived.
        self.tops = [step for step in self.steps if step.span.parent_span_id not in by_id]
        roots = [step for step in self.tops if not step.span.parent_span_id]
        self.complete = bool(roots) and len(roots) == len(self.tops)
        self.root = next(iter(roots or self.tops or self.steps), None)
        if not isinstance(self.root, Goldtrace) or self.root.kind != "chain":
            # A workflow is the unit of replay, also when it runs inside the app's own spans.
            for step in self.steps:
                if type(step) is Goldtrace and step.kind == "chain":
                    self.root = step
                    break

    def _attach_logs(self) -> None:
        self.logs.sort(key=lambda record: (record.end_ns, record.span_id))
        owned: dict[str, list[Span]] = {}
        for record in self.logs:
            owned.setdefault(record.parent_span_id, []).append(record)
        for span_id in owned.keys() & self.by_id.keys():
            self.by_id[span_id].logs = owned[span_id]

    def enclosing_calls(self) -> dict[SpanReader, SpanReader | None]:
        """For each step, the nearest model, tool or retriever call that it is inside.

        Parents come before their children. Spans in a cycle of parents are inside nothing.
        """
        children: dict[str, list[SpanReader]] = {}
        for step in self.steps:
            children.setdefault(step.span.parent_span_id, []).append(step)
        enclosing: dict[SpanReader, SpanReader | None] = dict.fromkeys(self.tops)
        waiting = list(self.tops)
        while waiting:
            step = waiting.pop()
            around = enclosing[step] if step.kind == "chain" else step
            for child in children.get(step.span.span_id, ()):
                enclosing[child] = around
                waiting.append(child)
        return enclosing


def _position(span: Span) -> tuple[int, int, bool, str]:
    return span.start_ns, -span.end_ns, bool(span.parent_span_id), span.span_id


def _distinct(spans: Iterable[Span]) -> Iterable[Span]:
    by_id: dict[str, Span] = {}
    for span in spans:
        kept = by_id.setdefault(span.span_id, span)
        if kept is not span and kept != span:
            by_id[span.span_id] = max(kept, span, key=_fullness)
    return by_id.values()


def _fullness(span: Span) -> tuple[int, int, str]:
    """Chooses between two versions of one span, whichever came first."""
    return span.end_ns, len(span.attributes), repr(span)

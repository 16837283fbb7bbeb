"""What both a summary and a whole trace say, worked out in one place."""

from collections.abc import Iterable
from typing import Any

from goldtrace_schemas.attributes import FROM_LOG
from goldtrace_schemas.span import Span
from goldtrace_traces.dialects.goldtrace import Goldtrace
from goldtrace_traces.dialects.messages import answer, question
from goldtrace_traces.dialects.values import MISSING
from goldtrace_traces.pricing import Tokens
from goldtrace_traces.reading.labels import Labels
from goldtrace_traces.reading.model_calls import ModelRequest, model_requests
from goldtrace_traces.reading.tree import Tree


class Outline:
    def __init__(self, spans: Iterable[Span]) -> None:
        self.tree = tree = Tree(spans)
        self.requests = model_requests(tree)
        self.tokens, self.cost_usd = _totals(self.requests)
        self.input: Any = MISSING
        self.output: Any = MISSING
        self.error: str | None = None
        self.workflow: str | None = None
        self.latency_ms: float | None = None
        # The step that the input was read from.
        self.entry = root = tree.root
        if root is None:
            self.labels = Labels([], tree.logs)
            self.start_ns = tree.logs[0].start_ns if tree.logs else 0
            return
        others = [step.span for step in tree.steps if step is not root]
        self.labels = Labels([root.span, *others], tree.logs)
        self.workflow = root.name()
        self.start_ns = root.span.start_ns
        self.latency_ms = root.latency_ms()
        self.error = root.error()
        marked = isinstance(root, Goldtrace)
        if not self.requests and FROM_LOG in root.attributes:
            self.cost_usd = None
        if root.span.parent_span_id and len(tree.tops) > 1 and not marked:
            # Only orphans have arrived, and none of them speaks for the others.
            end_ns = max(step.span.end_ns for step in tree.tops)
            self.latency_ms = max(end_ns - self.start_ns, 0) / 1e6
        elif root.kind != "llm":
            self.input, self.output = root.input(), root.output()
        if not marked and (self.input is MISSING or self.output is MISSING):
            self._look_inside()

    def _look_inside(self) -> None:
        """The root is silent, so the first step's input and the last one's result stand for it."""
        enclosing = self.tree.enclosing_calls()
        # A request is placed by its innermost span: an outer one may wrap several.
        requests = {request.steps[-1]: request for request in self.requests}
        steps = [
            step
            for step in self.tree.steps
            if (step.kind == "chain" or (step.kind == "llm" and step in requests))
            and ((around := enclosing.get(step)) is None or around.kind == "llm")
        ]
        for step in steps if self.input is MISSING else ():
            said = question(requests[step].messages()) if step.kind == "llm" else step.input()
            if said is not MISSING:
                self.input, self.entry = said, step
                break
        if self.output is not MISSING or self.error is not None:
            return
        for step in sorted(steps, key=lambda step: -step.span.end_ns):
            self.error = step.error()
            self.output = answer(requests[step].replies()) if step.kind == "llm" else step.output()
            if self.output is not MISSING or self.error is not None or step.kind == "llm":
                break
        if self.tree.root:
            self.output = self.tree.root.conclusion(self.output)


def _totals(requests: list[ModelRequest]) -> tuple[Tokens, float | None]:
    used = [request.tokens for request in requests if request.tokens] or [Tokens(0, 0)]
    costs = [request.cost_usd for request in requests if request.cost_usd is not None]
    tokens = used[0] if len(used) == 1 else Tokens(*map(sum, zip(*used, strict=True)))
    return tokens, sum(costs, 0.0) if len(costs) == len(requests) else None

"""One call of a decorated function: what is recorded, and whether the function runs at all."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from goldtrace import _interception, _spans
from goldtrace._interception import Answer, MarkedFunction, RunWithin
from goldtrace._parameters import Parameters
from goldtrace._spans import OpenSpan, warn_once
from goldtrace._types import marks_of
from goldtrace._values import MAX_CHARACTERS, Snapshot, json_text
from goldtrace_schemas import attributes as names
from goldtrace_schemas.streams import StreamedText


@dataclass(frozen=True, slots=True)
class Traced:
    """A decorated function. `step` is None for a workflow."""

    function: Callable[..., Any]
    name: str
    parameters: Parameters
    attributes: dict[str, Any]
    step: MarkedFunction | None


class Call:
    """A fault in tracing is swallowed. A fault in `answer` is not, so the function never runs."""

    __slots__ = (
        "_around",
        "_entered",
        "_output",
        "_problems",
        "_span",
        "_text",
        "_types",
        "_within",
        "_yielded",
        "traced",
    )

    def __init__(self, traced: Traced, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.traced = traced
        self._span: OpenSpan | None = None
        self._output = Snapshot()
        self._yielded: list[Any] | None = None
        self._text: StreamedText | None = None
        self._problems: list[str] = []
        self._types: dict[str, list[Any]] = {}
        self._within: RunWithin | None = None
        self._around: AbstractContextManager[object] | None = None
        try:
            self._start(args, kwargs)
        except Exception as fault:
            warn_once("Goldtrace could not start a span: %r", fault)

    def _start(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if (tracing := _spans.active_tracing()) is None:
            return
        traced = self.traced
        self._span = span = OpenSpan(tracing, traced.name, traced.attributes.copy())
        if traced.step:
            given = traced.parameters.by_name(args, kwargs)
        else:
            given = traced.parameters.to_input(args, kwargs)
            if notify := _spans.on_workflow.get():
                notify(span)
        snapshot = Snapshot()
        copied = snapshot.take(given)
        self._keep(names.INPUT, "input", copied, snapshot.problem)
        self._note_types("input", snapshot, given, copied)

    def answer(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Answer | None:
        """What replay gives in the function's place, or None if the function is to run."""
        step, interceptor = self.traced.step, _interception.interceptor
        if step is None or interceptor is None:
            return None
        parameters = self.traced.parameters
        parameters.signature.bind(*args, **kwargs)  # a wrong call fails as it would in production
        snapshot = Snapshot()
        arguments = snapshot.take(parameters.by_name(args, kwargs))
        if not isinstance(arguments, dict):
            arguments = {"arguments": arguments}
        answer = interceptor.answer(step, arguments)
        if answer is not None and answer.source != "live" and self._span:
            self._span.attributes[names.ANSWERED_FROM] = answer.source
        if not isinstance(answer, RunWithin):
            return answer
        self._within = answer
        self._go_within()  # this is called inside `with call`, whose exit then ends it
        return None

    def _go_within(self) -> None:
        if self._within:
            self._around = self._within.around()
            self._around.__enter__()

    def __enter__(self) -> None:
        """Make the span current while the function's own code runs. An error ends the span."""
        if self._span:
            self._entered = self._span.enter()
        self._go_within()

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if around := self._around:
            self._around = None
            around.__exit__(None, None, None)
        if self._span:
            self._span.leave(self._entered)
            if error is not None:
                self.finish(error=error)

    def begin_yielding(self) -> None:
        self._yielded = []
        # A tool's items stay apart, since replay yields them again one by one.
        self._text = StreamedText() if self._span and self.traced.step is None else None

    def yielded(self, item: Any) -> None:
        if self._text is not None:
            if self._text.size <= MAX_CHARACTERS and self._text.add(item):
                return
            self._keep_pieces()
        if self._span and self._yielded is not None and not self._output.full:
            self._yielded += self._output.take([item])[:1]
            if self.traced.step:
                place = (len(self._yielded) - 1,)
                self._note_types("output", self._output, item, self._yielded[-1], place)

    def _keep_pieces(self) -> None:
        """What has come so far is no text after all, and is recorded as a list."""
        assert self._text is not None
        pieces, self._text = self._text.pieces, None
        for piece in pieces:
            self.yielded(piece)

    def stopped_early(self) -> None:
        self._problems.append("output: the caller stopped before the last item")

    def abandon(self) -> None:
        """End a call whose items nobody will read. This does nothing if it has finished."""
        self.stopped_early()
        self.finish()

    def finish(self, result: Any = None, error: BaseException | None = None) -> None:
        if self._span is None or self._span.ended:
            return
        end_ns = time.time_ns()
        output = self._output
        if self._text is not None and (text := self._text.text()) is not None:
            self._span.attributes[names.STREAMED] = True
            self._keep(names.OUTPUT, "output", output.take(text), output.problem)
        elif self._yielded is not None:
            if self._text is not None:
                self._keep_pieces()
            kept = self._yielded[:-1] if output.full else self._yielded
            self._keep(names.OUTPUT, "output", kept, output.problem)
        elif error is None:
            copied = output.take(result)
            self._keep(names.OUTPUT, "output", copied, output.problem)
            if self.traced.step:
                self._note_types("output", output, result, copied)
        if self._types:
            self._span.attributes[names.TYPES] = json_text(self._types)
        if self._problems:
            self._span.attributes[names.CAPTURE_PROBLEM] = "; ".join(self._problems)
        self._span.end(error, end_ns)

    def _note_types(
        self, side: str, snapshot: Snapshot, value: Any, copied: Any, path: tuple[int, ...] = ()
    ) -> None:
        if not snapshot.lost_types or snapshot.full:
            return
        try:
            if marks := list(marks_of(value, copied, path)):
                self._types.setdefault(side, []).extend(marks)
        except Exception as fault:  # another thread may be changing the value
            warn_once("Goldtrace could not record a value's types: %r", fault)

    def _keep(self, attribute: str, side: str, value: Any, problem: str | None) -> None:
        assert self._span
        if side == "output" and isinstance(value, list) and self.traced.step is None:
            self._span.attributes[names.STREAMED] = False
        try:
            self._span.attributes[attribute] = json_text(value)
        except (ValueError, RecursionError) as fault:  # an integer of thousands of digits
            problem = str(fault)
        if problem:
            self._problems.append(f"{side}: {problem}")

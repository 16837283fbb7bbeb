"""Goldtrace's own SDK."""

from typing import Any

from goldtrace_schemas import attributes as keys
from goldtrace_traces.dialects.step import Kind, SpanReader
from goldtrace_traces.dialects.values import MISSING, as_count, as_dict, as_name, parsed


def python_types(step: SpanReader) -> dict[str, list[Any]]:
    if keys.TYPES not in step.attributes:
        return {}
    sides = as_dict(parsed(step.attributes[keys.TYPES]))
    return {side: marks for side, marks in sides.items() if isinstance(marks, list)}


class Goldtrace(SpanReader):
    __slots__ = ()

    marks = (keys.KIND,)
    content_setting = (
        "Pass and return data, and name any other parameter in the decorator's `ignore=`."
    )

    def read_kind(self) -> Kind:
        kind = self.attributes[keys.KIND]
        return "tool" if kind == "tool" else "retriever" if kind == "retriever" else "chain"

    def raw_input(self) -> Any:
        return parsed(self.attributes.get(keys.INPUT, MISSING))

    def output(self) -> Any:
        return parsed(self.attributes.get(keys.OUTPUT, MISSING))

    def capture_problem(self) -> str | None:
        if (as_count(self.attributes.get(keys.FORMAT)) or 1) > keys.NEWEST_FORMAT:
            return "a newer Goldtrace SDK wrote it. Upgrade Goldtrace where traces are read."
        # Replay feeds on a workflow's input and on a tool's output, and makes the others anew.
        side = "input: " if self.kind == "chain" else "output: "
        problem = as_name(self.attributes.get(keys.CAPTURE_PROBLEM))
        return f"{problem}. {self.content_setting}" if problem and side in problem else None

    def latency_ms(self) -> float | None:
        latency = super().latency_ms()
        return None if not latency and keys.FROM_LOG in self.attributes else latency

    def error(self) -> str | None:
        # Replay raises a tool's error again with this text, so an empty one stays empty.
        if self.kind != "chain" and self.span.status == "error":
            return self.span.status_message
        return super().error()

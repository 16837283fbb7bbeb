"""Goldtrace's own SDK."""

from typing import Any

from goldtrace_schemas import attributes as keys
from goldtrace_schemas.dialects.step import Kind, Step
from goldtrace_schemas.dialects.values import MISSING, as_name, parsed


class Goldtrace(Step):
    __slots__ = ()

    content_setting = "Name parameters that are not data in the decorator's `ignore=`."

    def read_kind(self) -> Kind:
        kind = self.attributes[keys.KIND]
        return "tool" if kind == "tool" else "retriever" if kind == "retriever" else "chain"

    def raw_input(self) -> Any:
        return parsed(self.attributes.get(keys.INPUT, MISSING))

    def output(self) -> Any:
        return parsed(self.attributes.get(keys.OUTPUT, MISSING))

    def capture_problem(self) -> str | None:
        return as_name(self.attributes.get(keys.CAPTURE_PROBLEM))

    def error(self) -> str | None:
        # Replay raises a tool's error again with this text, so an empty one stays empty.
        if self.kind != "chain" and self.span.status == "error":
            return self.span.status_message
        return super().error()

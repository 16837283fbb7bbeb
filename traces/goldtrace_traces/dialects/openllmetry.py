"""OpenLLMetry, from Traceloop. Its model spans, old and new, are plain GenAI ones."""

from typing import Any

from goldtrace_traces.dialects.genai import GenAi
from goldtrace_traces.dialects.step import Kind
from goldtrace_traces.dialects.values import as_name, call_arguments, parsed, structured

KIND = "traceloop.span.kind"


class OpenLlmetry(GenAi):
    __slots__ = ()

    marks = (KIND, "traceloop.workflow.name")
    json_attributes = (*GenAi.json_attributes, "traceloop.entity.input", "traceloop.entity.output")
    content_setting = "Set TRACELOOP_TRACE_CONTENT=true."

    def read_kind(self) -> Kind:
        return "tool" if self.attributes.get(KIND) == "tool" else super().read_kind()

    def name(self) -> str:
        return as_name(self.attributes.get("traceloop.entity.name")) or super().name()

    def raw_input(self) -> Any:
        if "traceloop.entity.input" not in self.attributes:
            return super().raw_input()
        value = parsed(self.attributes["traceloop.entity.input"])
        # For LangChain it records all that the callback was given.
        if isinstance(value, dict) and {"tags", "metadata", "kwargs"} <= value.keys():
            return value.get("inputs") or structured(value.get("input_str"))
        return call_arguments(value)

    def raw_output(self) -> Any:
        if "traceloop.entity.output" not in self.attributes:
            return super().raw_output()
        value = parsed(self.attributes["traceloop.entity.output"])
        if isinstance(value, dict) and value.keys() in (
            {"outputs", "kwargs"},
            {"output", "kwargs"},
        ):
            return value.get("outputs", value.get("output"))
        return value

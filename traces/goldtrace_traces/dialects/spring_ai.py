"""Spring AI, which adds its own names for tools and vector stores to the GenAI conventions."""

from typing import Any

from goldtrace_traces.dialects.genai import GenAi
from goldtrace_traces.dialects.step import Kind, SpanReader
from goldtrace_traces.dialects.values import MISSING, as_name, parsed, structured

_KIND = "spring.ai.kind"
_TOOL = "spring.ai.tool.definition.name"


class SpringAi(GenAi):
    __slots__ = ()

    marks = (_KIND, _TOOL)
    scopes = ("org.springframework",)
    json_attributes = ("spring.ai.tool.call.arguments",)
    content_setting = (
        "Set spring.ai.tools.observations.include-content=true, and add an ObservationFilter that "
        "puts each model call's texts in gen_ai.prompt and gen_ai.completion."
    )

    def read_kind(self) -> Kind:
        if _TOOL in self.attributes:
            return "tool"
        searches = self.attributes.get("db.operation.name") == "query"
        return "retriever" if searches and _KIND in self.attributes else super().read_kind()

    def name(self) -> str:
        return as_name(self.attributes.get(_TOOL)) or super().name()

    def raw_input(self) -> Any:
        if self.kind == "tool":
            return structured(self.attributes.get("spring.ai.tool.call.arguments", MISSING))
        if self.kind == "retriever":
            return self.attributes.get("db.vector.query.content", MISSING)
        return super().raw_input()

    def raw_output(self) -> Any:
        if self.kind == "tool":
            return parsed(self.attributes.get("spring.ai.tool.call.result", MISSING))
        if self.kind == "retriever":
            return structured(self._content("db.vector.query.response.documents"))
        return super().raw_output()

    def adds_to(self, before: SpanReader) -> bool:
        """In version 1 a model runs the tool loop itself, and reports the loop's running total."""
        return "tool" in str(before.attributes.get("gen_ai.response.finish_reasons")).lower()

    def call_id(self) -> str | None:
        return as_name(self.attributes.get("spring.ai.tool.call.id"))

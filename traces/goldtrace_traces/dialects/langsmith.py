"""LangSmith's OpenTelemetry export."""

from dataclasses import replace
from typing import Any

from goldtrace_schemas.span import Span
from goldtrace_schemas.trace import Message, ToolDefinition
from goldtrace_traces.dialects.genai import GenAi
from goldtrace_traces.dialects.messages import request_tools, response_messages
from goldtrace_traces.dialects.payloads import request_settings, response_summary
from goldtrace_traces.dialects.step import Kind, ModelNames
from goldtrace_traces.dialects.usage import completed, lacks_detail, usage_tokens
from goldtrace_traces.dialects.values import MISSING, Positional, as_name, first, parsed
from goldtrace_traces.pricing import Tokens

KIND = "langsmith.span.kind"
INPUTS = "gen_ai.prompt"
OUTPUTS = "gen_ai.completion"
METADATA = "langsmith.metadata."

_KINDS: dict[str, Kind] = {
    "llm": "llm",
    "embedding": "embedding",
    "tool": "tool",
    "retriever": "retriever",
}


class LangSmith(GenAi):
    __slots__ = ()

    marks = (KIND,)
    json_attributes = (INPUTS, OUTPUTS)
    content_setting = (
        "Unset LANGSMITH_HIDE_INPUTS and LANGSMITH_HIDE_OUTPUTS, and export runs with their inputs."
    )

    def __init__(self, span: Span) -> None:
        # To give a trace its first run's id, LangSmith invents a parent from the same id.
        is_first = span.parent_span_id == span.trace_id[:16] and span.scope == "langsmith"
        super().__init__(replace(span, parent_span_id="") if is_first else span)

    def read_kind(self) -> Kind:
        return _KINDS.get(str(self.attributes[KIND]).lower(), "chain")

    def raw_input(self) -> Any:
        inputs = parsed(self.attributes.get(INPUTS, MISSING))
        if not isinstance(inputs, dict):
            return inputs
        if self._metadata("ls_method") == "traceable" and inputs:
            return Positional([], inputs)
        # Hidden inputs are sent as an empty object, as are those of a tool that takes none.
        return (
            inputs
            if inputs or (self.kind == "tool" and self.raw_output() is not MISSING)
            else MISSING
        )

    def raw_output(self) -> Any:
        outputs = parsed(self.attributes.get(OUTPUTS, MISSING))
        if isinstance(outputs, dict) and outputs.keys() == {"output"}:
            return outputs["output"]
        return MISSING if outputs == {} else outputs

    def replies(self) -> list[Message]:
        return response_messages(self.raw_output()) or super().replies()

    def model(self) -> ModelNames:
        standard, response = super().model(), response_summary(self.raw_output())
        return ModelNames(
            standard.requested or as_name(self._metadata("ls_model_name")),
            standard.answered or as_name(first(response, "model_name", "model")),
            as_name(self._metadata("ls_provider")) or standard.provider,
        )

    def tokens(self) -> Tokens | None:
        counted = usage_tokens(self._metadata("usage_metadata")) or super().tokens()
        return completed(counted, self.raw_output()) if lacks_detail(counted) else counted

    def response_id(self) -> str | None:
        return super().response_id() or as_name(response_summary(self.raw_output()).get("id"))

    def settings(self) -> dict[str, Any]:
        listed = {name: self._metadata(f"ls_{name}") for name in ("temperature", "max_tokens")}
        return request_settings(listed) | super().settings()

    def tools(self) -> list[ToolDefinition]:
        return super().tools() or request_tools(self.attributes.get(INPUTS))

    def _metadata(self, key: str) -> Any:
        return self.attributes.get(METADATA + key)

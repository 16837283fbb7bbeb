"""MLflow Tracing, which writes every attribute as JSON text. Its GenAI mode is plain GenAI."""

from typing import Any

from goldtrace_schemas.trace import ToolDefinition
from goldtrace_traces.dialects.messages import tool_definitions
from goldtrace_traces.dialects.payloads import request_settings, response_summary
from goldtrace_traces.dialects.step import Kind, ModelNames, SpanReader
from goldtrace_traces.dialects.usage import response_tokens, usage_tokens
from goldtrace_traces.dialects.values import MISSING, Positional, as_dict, as_name, parsed
from goldtrace_traces.pricing import Tokens

KIND = "mlflow.spanType"

_KINDS: dict[str, Kind] = {
    "CHAT_MODEL": "llm",
    "LLM": "llm",
    "EMBEDDING": "embedding",
    "TOOL": "tool",
    "RETRIEVER": "retriever",
}


class Mlflow(SpanReader):
    __slots__ = ()

    marks = (KIND,)
    placeholders = ("mlflow-attachment://",)
    json_attributes = ("mlflow.spanInputs", "mlflow.spanOutputs")
    content_setting = "Use @mlflow.trace, or call span.set_inputs() and span.set_outputs()."

    def read_kind(self) -> Kind:
        return _KINDS.get(str(self.attributes[KIND]).strip('"'), "chain")

    def raw_input(self) -> Any:
        inputs = self._get("mlflow.spanInputs")
        decorated = self.kind != "llm" and "mlflow.spanFunctionName" in self.attributes
        return Positional([], inputs) if decorated and isinstance(inputs, dict) else inputs

    def raw_output(self) -> Any:
        return self._get("mlflow.spanOutputs")

    def model(self) -> ModelNames:
        return ModelNames(
            as_name(self._get("model")) or as_name(as_dict(self.raw_input()).get("model")),
            as_name(self._get("mlflow.llm.model")),
            as_name(self._get("mlflow.llm.provider")),
        )

    def tokens(self) -> Tokens | None:
        # MLflow's own count leaves out thinking, audio and the lifetime of a cache write.
        counted = usage_tokens(self._get("mlflow.chat.tokenUsage"))
        reported = response_tokens(self.raw_output()) if self.kind != "chain" else None
        return max(filter(None, (counted, reported)), default=None)

    def response_id(self) -> str | None:
        return as_name(response_summary(self.raw_output()).get("id"))

    def settings(self) -> dict[str, Any]:
        invocation = as_dict(self._get("invocation_params"))
        return request_settings(invocation or self.raw_input())

    def tools(self) -> list[ToolDefinition]:
        return tool_definitions(self._get("mlflow.chat.tools")) or super().tools()

    def _get(self, key: str) -> Any:
        return parsed(self.attributes.get(key, MISSING))

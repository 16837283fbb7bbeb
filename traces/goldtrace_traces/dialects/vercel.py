"""The Vercel AI SDK up to version 6. Version 7 writes plain GenAI spans."""

from typing import Any

from goldtrace_schemas.trace import Message, ToolDefinition
from goldtrace_traces.dialects.genai import GenAi
from goldtrace_traces.dialects.messages import (
    question,
    read_messages,
    request_messages,
    tool_definitions,
)
from goldtrace_traces.dialects.payloads import request_settings
from goldtrace_traces.dialects.step import Kind, ModelNames
from goldtrace_traces.dialects.usage import attribute_tokens
from goldtrace_traces.dialects.values import MISSING, as_name, first, parsed, structured, under
from goldtrace_traces.pricing import Tokens

OPERATION = "ai.operationId"

_KINDS: dict[str, Kind] = {
    "doGenerate": "llm",
    "doStream": "llm",
    "doEmbed": "embedding",
    "toolCall": "tool",
}


class Vercel(GenAi):
    __slots__ = ()

    marks = (OPERATION,)
    json_attributes = ("ai.prompt", "ai.toolCall.args", "ai.toolCall.result")
    content_setting = "In the call's telemetry options, set recordInputs and recordOutputs to true."

    def read_kind(self) -> Kind:
        return _KINDS.get(str(self.attributes[OPERATION]).rpartition(".")[2], "chain")

    def name(self) -> str:
        named = first(self.attributes, "ai.toolCall.name", "ai.telemetry.functionId")
        return as_name(named) or self.span.name

    def raw_input(self) -> Any:
        if self.kind == "tool":
            return parsed(self._get("ai.toolCall.args", "ai.toolCall.input"))
        return question(request_messages(self._get("ai.prompt")))

    def raw_output(self) -> Any:
        if self.kind == "tool":
            return parsed(self._get("ai.toolCall.result", "ai.toolCall.output"))
        return structured(self._get("ai.response.object", "ai.response.text"))

    def call_id(self) -> str | None:
        return as_name(self._get("ai.toolCall.id"))

    def model(self) -> ModelNames:
        keys = ("ai.model.id", "ai.response.model", "ai.model.provider")
        return ModelNames(*(as_name(self._get(key)) for key in keys))

    def tokens(self) -> Tokens | None:
        return attribute_tokens(self.attributes, "ai.usage.") or super().tokens()

    def messages(self) -> list[Message]:
        return read_messages(self._get("ai.prompt.messages"))

    def replies(self) -> list[Message]:
        content = first(self.attributes, "ai.response.object", "ai.response.text")
        calls = self.attributes.get("ai.response.toolCalls")
        reply = {"role": "assistant", "content": content, "tool_calls": calls}
        return read_messages([reply] if content or calls else [])

    def tools(self) -> list[ToolDefinition]:
        return tool_definitions(self._get("ai.prompt.tools"))

    def settings(self) -> dict[str, Any]:
        return super().settings() or request_settings(under(self.attributes, "ai.settings."))

    def _get(self, *keys: str) -> Any:
        return first(self.attributes, *keys, default=MISSING)

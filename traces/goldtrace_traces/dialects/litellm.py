"""LiteLLM: GenAI spans, and under each a raw span with the provider's request and response."""

from typing import Any

from goldtrace_schemas.trace import Message, ToolDefinition
from goldtrace_traces.dialects.genai import GenAi
from goldtrace_traces.dialects.messages import (
    request_messages,
    response_messages,
    tool_definitions,
)
from goldtrace_traces.dialects.payloads import request_settings
from goldtrace_traces.dialects.step import Kind, ModelNames, SpanReader
from goldtrace_traces.dialects.usage import usage_tokens
from goldtrace_traces.dialects.values import as_name, from_repr, under
from goldtrace_traces.pricing import Tokens

CALL_ID = "litellm.call_id"
USAGE = "metadata.usage_object"
RAW_SPAN = "raw_gen_ai_request"

_RAW_SETTINGS = ("temperature", "top_p", "max_tokens", "max_completion_tokens", "seed", "stop")


class LiteLlm(GenAi):
    __slots__ = ()

    marks = (CALL_ID, USAGE)
    content_setting = (
        "Leave litellm.turn_off_message_logging off, and set "
        "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY."
    )

    def tokens(self) -> Tokens | None:
        return usage_tokens(from_repr(self.attributes.get(USAGE))) or super().tokens()

    def replies(self) -> list[Message]:
        # A reply that only calls a tool is empty in `gen_ai.output.messages`.
        said = [reply for reply in super().replies() if reply.content or reply.tool_calls]
        return said or response_messages(
            [{**flat, "role": "assistant"} for flat in self._indexed_messages("gen_ai.completion.")]
            or None
        )


class LiteLlmRaw(SpanReader):
    """Its attributes are `llm.<provider>.<field>`, with objects in Python's notation."""

    __slots__ = ()

    content_setting = LiteLlm.content_setting

    def read_kind(self) -> Kind:
        return "llm" if self._provider() else "chain"

    def raw_input(self) -> Any:
        return self._fields("messages", "system", "input", "contents")

    def messages(self) -> list[Message]:
        return request_messages(self.raw_input() or None)

    def replies(self) -> list[Message]:
        response = self._fields("choices", "candidates", "output", "role", "content")
        return response_messages(response or None)

    def model(self) -> ModelNames:
        return ModelNames(None, as_name(self._field("model")), self._provider())

    def tokens(self) -> Tokens | None:
        return usage_tokens(self._field("usage") or self._field("usageMetadata"))

    def response_id(self) -> str | None:
        return as_name(self._field("id"))

    def settings(self) -> dict[str, Any]:
        return request_settings(self._fields(*_RAW_SETTINGS))

    def tools(self) -> list[ToolDefinition]:
        return tool_definitions(self._field("tools"))

    def _provider(self) -> str | None:
        return min((key.partition(".")[0] for key in under(self.attributes, "llm.")), default=None)

    def _field(self, name: str) -> Any:
        return from_repr(self.attributes.get(f"llm.{self._provider()}.{name}"))

    def _fields(self, *names: str) -> dict[str, Any]:
        return {name: value for name in names if (value := self._field(name)) is not None}

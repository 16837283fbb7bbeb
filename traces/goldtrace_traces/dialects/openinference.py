"""OpenInference, from Arize: OpenAI, Anthropic, LangChain, LlamaIndex, the Agents SDK and more."""

from typing import Any

from goldtrace_schemas.trace import Document, Message, ToolDefinition
from goldtrace_traces.dialects.messages import read_messages, tool_definitions
from goldtrace_traces.dialects.payloads import (
    documents_in,
    request_settings,
    response_summary,
    token_counts,
)
from goldtrace_traces.dialects.step import Kind, ModelNames, SpanReader
from goldtrace_traces.dialects.values import (
    MISSING,
    as_dict,
    as_name,
    first,
    indexed,
    parsed,
    structured,
    under,
)
from goldtrace_traces.pricing import Tokens

KIND = "openinference.span.kind"

_KINDS: dict[str | None, Kind] = {
    "LLM": "llm",
    "EMBEDDING": "embedding",
    "TOOL": "tool",
    "RETRIEVER": "retriever",
}
_HIDDEN = "__REDACTED__"


class OpenInference(SpanReader):
    __slots__ = ()

    content_setting = "Unset OPENINFERENCE_HIDE_INPUTS and OPENINFERENCE_HIDE_OUTPUTS."

    def read_kind(self) -> Kind:
        return _KINDS.get(str(self.attributes.get(KIND)).upper(), "chain")

    def name(self) -> str:
        return as_name(self.attributes.get("tool.name")) or self.span.name

    def raw_input(self) -> Any:
        return self._value("input.value", "input.mime_type")

    def raw_output(self) -> Any:
        return self._value("output.value", "output.mime_type")

    def _value(self, key: str, type_key: str) -> Any:
        value = self.attributes.get(key, MISSING)
        if value == _HIDDEN:
            return MISSING
        mime_type = self.attributes.get(type_key)
        if mime_type == "application/json":
            return parsed(value)
        return value if mime_type else structured(value)

    def capture_problem(self) -> str | None:
        if _HIDDEN in (self.attributes.get("input.value"), self.attributes.get("output.value")):
            return f"its content is hidden. {self.content_setting}"
        side = "input" if self.kind == "chain" else "output"
        if self.attributes.get(f"{side}.mime_type") == "application/json":
            text = self.attributes.get(f"{side}.value")
            if isinstance(text, str) and text[:1] in ("{", "[") and parsed(text) is text:
                return (
                    f"its {side} is JSON that was cut short. Raise or unset "
                    "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT."
                )
        return None

    def call_id(self) -> str | None:
        metadata = as_dict(self.attributes.get("metadata"))
        return as_name(self.attributes.get("tool.id") or metadata.get("lc_tool_call_id"))

    def documents(self) -> list[Document]:
        listed = indexed(self.attributes, "retrieval.documents.")
        return documents_in([under(item, "document.") for item in listed]) or super().documents()

    def model(self) -> ModelNames:
        attributes = self.attributes
        requested = attributes.get("llm.request.model_name")
        parameters = attributes.get("llm.invocation_parameters")
        if requested is None and "model" in str(parameters):
            requested = first(as_dict(parameters), "model", "model_name")
        return ModelNames(
            as_name(requested),
            as_name(attributes.get("llm.model_name") or attributes.get("embedding.model_name")),
            as_name(attributes.get("llm.provider") or attributes.get("llm.system")),
        )

    def tokens(self) -> Tokens | None:
        get = self.attributes.get
        return token_counts(
            get("llm.token_count.prompt"),
            get("llm.token_count.completion"),
            get("llm.token_count.prompt_details.cache_read"),
            get("llm.token_count.prompt_details.cache_write"),
        )

    def response_id(self) -> str | None:
        return as_name(response_summary(self.raw_output()).get("id"))

    def messages(self) -> list[Message]:
        return self._messages("llm.input_messages.", "user") or super().messages()

    def replies(self) -> list[Message]:
        return self._messages("llm.output_messages.", "assistant") or super().replies()

    def _messages(self, prefix: str, role: str) -> list[Message]:
        listed = indexed(self.attributes, prefix)
        return read_messages([_message(under(item, "message.")) for item in listed], role)

    def settings(self) -> dict[str, Any]:
        return request_settings(self.attributes.get("llm.invocation_parameters"))

    def tools(self) -> list[ToolDefinition]:
        listed = [item.get("tool.json_schema") for item in indexed(self.attributes, "llm.tools.")]
        return tool_definitions(listed)


def _message(flat: dict[str, Any]) -> dict[str, Any]:
    flat = {key: value for key, value in flat.items() if value != _HIDDEN}
    parts = [under(part, "message_content.") for part in indexed(flat, "contents.")]
    calls = [
        {"id": call.get("tool_call.id"), "function": under(call, "tool_call.function.")}
        for call in indexed(flat, "tool_calls.")
    ]
    return {
        "role": flat.get("role"),
        "content": flat.get("content", parts),
        "tool_calls": calls,
        "function_call": under(flat, "function_call_"),
        "tool_call_id": flat.get("tool_call_id"),
    }

"""OpenInference, from Arize: OpenAI, Anthropic, LangChain, LlamaIndex, the Agents SDK and more."""

from typing import Any

from goldtrace_schemas.trace import Document, Message, ToolDefinition
from goldtrace_traces.dialects.messages import read_messages, tool_definitions
from goldtrace_traces.dialects.payloads import (
    documents_in,
    named_model,
    request_settings,
    response_summary,
)
from goldtrace_traces.dialects.step import CUT_SHORT, Kind, ModelNames, SpanReader, is_cut_short
from goldtrace_traces.dialects.usage import attribute_tokens, completed, lacks_detail
from goldtrace_traces.dialects.values import (
    MISSING,
    as_dict,
    as_list,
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

    marks = (KIND,)
    placeholders = (_HIDDEN,)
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
        is_json = self.attributes.get(f"{side}.mime_type") == "application/json"
        if is_json and is_cut_short(self.attributes.get(f"{side}.value")):
            return f"its {side} is {CUT_SHORT}"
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
        answered = attributes.get("llm.model_name") or attributes.get("embedding.model_name")
        if requested is None and answered is None and self.kind == "llm":
            requested, answered = named_model(self.raw_input(), self.raw_output())
        provider = attributes.get("llm.provider") or attributes.get("llm.system")
        return ModelNames(as_name(requested), as_name(answered), as_name(provider))

    def tokens(self) -> Tokens | None:
        counted = attribute_tokens(self.attributes, "llm.token_count.")
        if self.kind == "llm" and lacks_detail(counted):
            return completed(counted, self.raw_output())
        return counted

    def response_id(self) -> str | None:
        return as_name(response_summary(self.raw_output()).get("id"))

    def messages(self) -> list[Message]:
        return (
            self._messages("llm.input_messages.", "user") or self._prompts() or super().messages()
        )

    def _prompts(self) -> list[Message]:
        """Read what a completion model was sent."""
        listed = [item.get("prompt.text") for item in indexed(self.attributes, "llm.prompts.")]
        prompts = listed or as_list(self.attributes.get("llm.prompts"))
        return [Message(role="user", content=text) for text in prompts if isinstance(text, str)]

    def replies(self) -> list[Message]:
        return self._messages("llm.output_messages.", "assistant") or super().replies()

    def _messages(self, prefix: str, role: str) -> list[Message]:
        listed = indexed(self.attributes, prefix)
        return read_messages([_message(under(item, "message.")) for item in listed], role)

    def settings(self) -> dict[str, Any]:
        return request_settings(self.attributes.get("llm.invocation_parameters"))

    def tools(self) -> list[ToolDefinition]:
        listed = [item.get("tool.json_schema") for item in indexed(self.attributes, "llm.tools.")]
        return tool_definitions(listed) or super().tools()


def _message(flat: dict[str, Any]) -> dict[str, Any]:
    flat = {key: value for key, value in flat.items() if value != _HIDDEN}
    parts = [under(part, "message_content.") for part in indexed(flat, "contents.")]
    if parts and "content" in flat and not any("text" in part for part in parts):
        parts.insert(0, {"text": flat.pop("content")})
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

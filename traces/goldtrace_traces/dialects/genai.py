"""OpenTelemetry's GenAI conventions, with content in attributes, span events or log records.

Several other libraries write these attributes beside their own, and extend this dialect.
"""

from collections.abc import Iterator
from typing import Any, ClassVar

from goldtrace_schemas import attributes as keys
from goldtrace_schemas.references import payloads, resolved
from goldtrace_schemas.trace import Document, Message, ToolDefinition
from goldtrace_traces.dialects.messages import (
    answer,
    instructions,
    question,
    read_messages,
    request_messages,
    response_messages,
    tool_definitions,
)
from goldtrace_traces.dialects.payloads import documents_in, request_settings
from goldtrace_traces.dialects.step import Kind, ModelNames, SpanReader
from goldtrace_traces.dialects.usage import attribute_tokens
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

OPERATION = "gen_ai.operation.name"

_KINDS: dict[str, Kind] = {
    "chat": "llm",
    "completion": "llm",
    "text_completion": "llm",
    "generate_content": "llm",
    # Semantic Kernel used these before the conventions settled.
    "chat.completions": "llm",
    "chat.streaming_completions": "llm",
    "text.completions": "llm",
    # LiteLLM names the function that was called, and its proxy calls only the async ones.
    "acompletion": "llm",
    "atext_completion": "llm",
    "agenerate_content": "llm",
    "anthropic_messages": "llm",
    "responses": "llm",
    "aresponses": "llm",
    "aembedding": "embedding",
    "embedding": "embedding",
    "embeddings": "embedding",
    "execute_tool": "tool",
    "retrieval": "retriever",
    "retriever": "retriever",
}
_MESSAGE_EVENTS = {
    f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")
}
_PART_TYPES = (
    *("text", "input_text", "output_text", "image", "image_url", "input_image", "input_audio"),
    *("file", "document", "thinking", "tool_use", "tool_result"),
)
# Bedrock names a block by its only key.
_BLOCK_KEYS = {
    *("text", "toolUse", "toolResult", "reasoningContent", "citationsContent", "guardContent"),
    *("cachePoint", "image", "document", "video", "audio"),
}


class GenAi(SpanReader):
    __slots__ = ()

    marks: ClassVar[tuple[str, ...]] = (
        *(OPERATION, "gen_ai.system", "gen_ai.provider.name", "gen_ai.request.model"),
        *("gen_ai.response.model", "gen_ai.usage.input_tokens", "gen_ai.input.messages"),
        *("gen_ai.tool.name", "llm.request.type"),
    )
    json_attributes: ClassVar[tuple[str, ...]] = (
        "gen_ai.input.messages",
        "gen_ai.tool.call.arguments",
    )
    content_setting = (
        "Set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY. If it is `true` or "
        "EVENT_ONLY, content travels in log records: export logs to Goldtrace too."
    )

    def read_kind(self) -> Kind:
        if operation := first(self.attributes, OPERATION, "llm.request.type"):
            return _KINDS.get(str(operation).lower(), "chain")
        if "gen_ai.tool.name" in self.attributes:
            return "tool"
        return "llm" if any(self.model()[:2]) or self.tokens() else "chain"

    def name(self) -> str:
        if self.kind == "tool":
            named = as_name(self.attributes.get("gen_ai.tool.name"))
            return named or self.span.name.removeprefix("execute_tool ")
        named = as_name(first(self.attributes, "gen_ai.workflow.name", "gen_ai.agent.name"))
        return named or self.span.name

    def raw_input(self) -> Any:
        if self.kind == "tool":
            return structured(self._content("gen_ai.tool.call.arguments"))
        if self.kind == "retriever":
            return self._content("gen_ai.retrieval.query.text")
        return question(self.messages())

    def raw_output(self) -> Any:
        if self.kind == "tool":
            return structured(self._content("gen_ai.tool.call.result"))
        if self.kind == "retriever":
            return structured(self._content("gen_ai.retrieval.documents"))
        return answer(self.replies())

    def call_id(self) -> str | None:
        return as_name(self.attributes.get("gen_ai.tool.call.id"))

    def documents(self) -> list[Document]:
        listed = structured(self._content("gen_ai.retrieval.documents"))
        return documents_in(listed) or super().documents()

    def model(self) -> ModelNames:
        # MLflow puts the answering model under the standard key, and the request's under `model`.
        mlflow = self.span.scope.startswith("mlflow")
        requested = parsed(self.attributes.get("model")) if mlflow else None
        return ModelNames(
            as_name(requested or self.attributes.get("gen_ai.request.model")),
            as_name(self.attributes.get("gen_ai.response.model")),
            as_name(first(self.attributes, "gen_ai.provider.name", "gen_ai.system")),
        )

    def tokens(self) -> Tokens | None:
        return attribute_tokens(self.attributes, "gen_ai.usage.", "llm.usage.", "goldtrace.usage.")

    def api(self) -> str | None:
        return as_name(first(self.attributes, keys.API, "openai.api.type")) or super().api()

    def wire(self, tools: list[ToolDefinition]) -> dict[str, Any] | None:
        if keys.REQUEST_WIRE not in self.attributes:
            return None
        asked = map(as_dict, as_list(self.attributes.get("gen_ai.system_instructions")))
        values = payloads([*asked, *self._parts("gen_ai.input.messages")])
        values += [value for tool in tools for value in (tool.description, tool.parameters)]
        try:
            wire = {"request": resolved(as_dict(self.attributes[keys.REQUEST_WIRE]), values)}
            if reply := as_list(self.attributes.get(keys.REPLY_WIRE)):
                wire["reply"] = resolved(reply, payloads(self._parts("gen_ai.output.messages")))
        except (LookupError, TypeError, RecursionError):  # Content was cut or dropped on the way.
            return None
        return wire if wire["request"] else None

    def _parts(self, key: str) -> list[dict[str, Any]]:
        messages = map(as_dict, as_list(self._content(key)))
        return [as_dict(part) for message in messages for part in as_list(message.get("parts"))]

    def response_id(self) -> str | None:
        return as_name(self.attributes.get("gen_ai.response.id"))

    def messages(self) -> list[Message]:
        messages = (
            read_messages(self._content("gen_ai.input.messages"))
            or read_messages(self._indexed_messages("gen_ai.prompt."))
            or read_messages(list(self._message_events()))
            or request_messages(self._content("gen_ai.prompt"))
        )
        if any(message.role == "system" for message in messages):
            return messages
        return instructions(self._content("gen_ai.system_instructions")) + messages

    def replies(self) -> list[Message]:
        choices = [body for name, body in self._events() if name == "gen_ai.choice"]
        return (
            read_messages(self._content("gen_ai.output.messages"), "assistant")
            or read_messages(self._indexed_messages("gen_ai.completion."), "assistant")
            or read_messages(list(map(_chosen_message, choices)), "assistant")
            or response_messages(self._content("gen_ai.completion"))
        )

    def settings(self) -> dict[str, Any]:
        if keys.REQUEST_SETTINGS in self.attributes:
            return as_dict(self.attributes[keys.REQUEST_SETTINGS])
        return request_settings(under(self.attributes, "gen_ai.request."))

    def tools(self) -> list[ToolDefinition]:
        return tool_definitions(self._content("gen_ai.tool.definitions")) or tool_definitions(
            indexed(self.attributes, "llm.request.functions.")
            or indexed(self.attributes, "gen_ai.tool.")
        )

    def _content(self, key: str) -> Any:
        """An attribute of the span, or else of an event that belongs to it."""
        if key in self.attributes:
            return self.attributes[key]
        return next((body[key] for _, body in self._events() if key in body), MISSING)

    def _events(self) -> Iterator[tuple[str, dict[str, Any]]]:
        for record in self.logs:
            yield record.name, record.attributes | as_dict(record.attributes.get("body"))
        for event in self.span.events:
            body = event["attributes"]
            yield event["name"], body | as_dict(body.get("gen_ai.event.content"))

    def _message_events(self) -> Iterator[dict[str, Any]]:
        for name, body in self._events():
            if role := _MESSAGE_EVENTS.get(name):
                content = _text_or_parts(body.get("content"))
                yield {"role": role, "tool_call_id": body.get("id"), **body, "content": content}

    def _indexed_messages(self, prefix: str) -> list[dict[str, Any]]:
        """The conventions' first form, which older OpenLLMetry and LiteLLM write."""
        return [
            {
                "role": flat.get("role"),
                "content": _text_or_parts(flat.get("content")),
                "tool_calls": indexed(flat, "tool_calls."),
                "function_call": under(flat, "function_call."),
                "tool_call_id": flat.get("tool_call_id"),
            }
            for flat in indexed(self.attributes, prefix)
        ]


def _chosen_message(choice: dict[str, Any]) -> dict[str, Any]:
    message = choice.get("message")
    return as_dict(message) or {"content": _text_or_parts(message)}


def _text_or_parts(content: Any) -> Any:
    """Content in several parts is written as JSON text, and so may a model's own answer be."""
    parts = as_list(content)
    is_parts = all(map(_is_part, map(as_dict, parts)))
    return parts if parts and is_parts else content


def _is_part(part: dict[str, Any]) -> bool:
    if len(part) == 1 and part.keys() <= _BLOCK_KEYS:
        return "text" in part or isinstance(next(iter(part.values())), dict)
    return part.get("type") in _PART_TYPES

"""Providers' and frameworks' own objects, which several libraries record whole."""

from typing import Any

from goldtrace_schemas.trace import Document
from goldtrace_traces.dialects.messages import answer, is_message, read_messages, without_envelope
from goldtrace_traces.dialects.values import (
    MISSING,
    as_dict,
    as_name,
    as_number,
    as_text,
    first,
    structured,
)

# A request's content, and its transport, which may hold a key.
_NOT_SETTINGS = frozenset(
    {
        *("model", "model_name", "messages", "input", "prompt", "contents", "system"),
        *("instructions", "tools", "functions", "id", "created_at", "metadata", "_type", "user"),
        *("system_instruction", "systemInstruction", "toolConfig", "modelId", "labels"),
        *("http_options", "httpOptions"),
        *("api_key", "headers", "extra_headers", "extra_query", "timeout", "maxRetries"),
    }
)
_DOCUMENT_TEXT_KEYS = ("content", "page_content", "pageContent", "text", "document", "body")


def request_settings(request: Any) -> dict[str, Any]:
    return {
        name: value
        for name, value in as_dict(request).items()
        if name not in _NOT_SETTINGS and value not in (None, "Infinity", [], {})
    }


def named_model(request: Any, response: Any) -> tuple[str | None, str | None]:
    """The model that a vendor's own request asks for, and the one that its response names."""
    answered = first(response_summary(response), "model", "modelVersion", "model_version")
    return as_name(first(as_dict(request), "model", "modelId")), as_name(answered)


def response_summary(response: Any) -> dict[str, Any]:
    """The part of a response that has its `id` and `model`."""
    body = as_dict(response)
    return as_dict(body.get("llm_output")) or body


def returned_value(value: Any) -> Any:
    """What a LangChain tool or graph came to, without the ids and metadata around it."""
    if not isinstance(value, dict) or ("type" not in value and "messages" not in value):
        return value
    message = without_envelope(value)
    if message.get("type") == "tool" and "tool_call_id" in message:
        return structured(message.get("content"))
    if message.get("type") == "ai" and "content" in message:
        return _answer_or(value, [message])
    history = value.get("messages")
    if isinstance(history, list) and value.keys() <= {"messages", "structured_response"}:
        last = history[-1:] if history and is_message(history[-1]) else []
        return first(value, "structured_response", default=_answer_or(value, last))
    return value


def _answer_or(otherwise: Any, messages: list[Any]) -> Any:
    said = answer(read_messages(messages))
    return otherwise if said is MISSING else said


def documents_in(result: Any) -> list[Document]:
    """A retriever may return strings, objects, pairs of one and a score, or a holder of those."""
    if isinstance(result, dict):
        result = first(result, "documents", "results", "matches", "hits", default=result)
    if result is None or result is MISSING:
        return []
    return [_document(item) for item in (result if isinstance(result, list) else [result])]


def _document(item: Any) -> Document:
    score = None
    if isinstance(item, list) and len(item) == 2 and isinstance(item[1], int | float):
        item, score = item
    if not isinstance(item, dict):
        return Document(content=as_text(item), score=as_number(score))
    fields = as_dict(first(item, "kwargs", "node", "payload")) | item
    fields = as_dict(fields.get("metadata")) | {k: v for k, v in fields.items() if v is not None}
    return Document(
        id=as_name(first(fields, "id", "id_", "doc_id")),
        content=as_text(first(fields, *_DOCUMENT_TEXT_KEYS, default=item)),
        score=as_number(first(fields, "score", "relevance_score", "similarity", default=score)),
    )

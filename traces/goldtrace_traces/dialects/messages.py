"""Chat messages and tool definitions, from the shape of any provider or framework.

A library's attribute names are its own, but what it puts in them is whatever the app passed:
OpenAI's chat or Responses shape, Anthropic's, Gemini's, Bedrock's, LangChain's, Vercel's or
OpenTelemetry's.
"""

import re
from typing import Any

from goldtrace_schemas.trace import Message, ToolDefinition, ToolRequest
from goldtrace_traces.dialects.values import (
    MISSING,
    as_dict,
    as_list,
    as_name,
    as_text,
    first,
    structured,
)

_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "function": "tool"}
_INSTRUCTING_ROLES = ("system", "developer")
_REQUEST_PARTS = {"tool_call", "tool-call", "tool_use", "function_call"}
_RESULT_PARTS = {"tool_call_response", "tool-result", "tool_result", "function_call_output"}
_TEXT_PARTS = {None, "text", "input_text", "output_text", "refusal"}
_UNSPOKEN_PARTS = {"reasoning", "thinking", "redacted_thinking", "cachePoint"}
_CALL_ID_KEYS = ("call_id", "tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "id")
_SCHEMA_KEYS = (
    *("parameters", "input_schema", "inputSchema"),
    *("parameters_json_schema", "parametersJsonSchema"),
)
# Gemini and Bedrock give a part no type, and name it by the key that holds it.
_KEYED_PARTS = {
    **dict.fromkeys(("function_call", "functionCall", "toolUse"), "tool_call"),
    **dict.fromkeys(("function_response", "functionResponse", "toolResult"), "tool_result"),
    **dict.fromkeys(("inline_data", "inlineData", "file_data", "fileData"), "file"),
    **{key: key for key in ("image", "document", "video", "audio", "cachePoint")},
    "reasoningContent": "reasoning",
}
_MEDIA_MARK = re.compile(
    r"^\[(?:input_)?(image|audio|video|file|document|media|uri|blob|binary)(?:[_-]url)?\]$",
    re.MULTILINE,
)


def read_messages(value: Any, role: str = "user") -> list[Message]:
    """`role` is that of text which does not say whose it is."""
    value = structured(value) if isinstance(value, str) else value
    if value is None or value is MISSING:
        return []
    items = value if isinstance(value, list | tuple) else [value]
    # LangChain sends a batch of one conversation.
    if items and isinstance(items[0], list) and not _is_pair(items[0]):
        items = items[0]
    return [message for item in items for message in _read_message(item, role)]


def instructions(value: Any) -> list[Message]:
    """A system prompt that travels beside the messages, as text or as parts."""
    parts = as_list(value.get("parts") if isinstance(value, dict) else value)
    if isinstance(value, str) and not any(first(as_dict(p), "text", "content") for p in parts):
        parts = [value]
    content = "\n".join(filter(None, map(_part_text, parts)))
    return [Message(role="system", content=content)] if content else []


def request_messages(request: Any) -> list[Message]:
    """The messages of a whole request to a model."""
    request = structured(request)
    if not isinstance(request, dict) or "role" in request:
        return read_messages(request)
    request = as_dict(request.get("body")) or request  # Bedrock's InvokeModel wraps the request.
    body = first(request, "messages", "input", "contents", "prompt", "prompts", default=request)
    beside = as_dict(request.get("config")) | request
    system = first(beside, "system", "instructions", "system_instruction", "systemInstruction")
    return instructions(system) + read_messages(body)


def request_tools(request: Any) -> list[ToolDefinition]:
    """The tools that a whole request offers to a model."""
    request = as_dict(request)
    holder = as_dict(first(request, "toolConfig", "config", "body"))
    return tool_definitions(request.get("tools") or holder.get("tools"))


def response_messages(response: Any) -> list[Message]:
    """The messages of a model's whole response."""
    body = structured(response)
    if isinstance(body, dict) and "role" not in body:
        choices = first(body, "choices", "generations", "candidates")
        if isinstance(choices, list):
            choices = choices[0] if choices and isinstance(choices[0], list) else choices
            body = [first(as_dict(choice), "message", "content", "text") for choice in choices]
        elif isinstance(body.get("output"), list):
            body = body["output"]
        elif is_message(reply := as_dict(body.get("output")).get("message")):
            body = [reply]
        elif not is_message(body):
            body = [as_text(response)]
    elif isinstance(body, list) and not any(map(is_message, body)):
        body = [as_text(response)]
    return read_messages(body, "assistant")


def question(messages: list[Message]) -> Any:
    """What an app was asked, judging by what it sent to a model: a text, or a conversation."""
    said = [message for message in messages if message.role not in _INSTRUCTING_ROLES] or messages
    if not any(message.content for message in said):
        return MISSING
    if len(said) == 1:
        return said[0].content
    return [message.model_dump(exclude_defaults=True) for message in said]


def answer(messages: list[Message]) -> Any:
    """A model's last word."""
    for message in reversed(messages):
        if message.role == "assistant":
            if message.content:
                return structured(message.content)
            if message.tool_calls:
                return [
                    {"name": call.name, "arguments": call.arguments} for call in message.tool_calls
                ]
    return MISSING


def media_in(text: str | None) -> str | None:
    """Name the first image or file that a message's text has only a mark for."""
    found = _MEDIA_MARK.search(text) if text and "[" in text else None
    return found[0] if found else None


def is_message(value: Any) -> bool:
    if _is_pair(value):
        return value[0] in ("system", "user", "assistant", *_ROLES)
    if not isinstance(value, dict):
        return False
    value = without_envelope(value)
    return "role" in value or (
        "type" in value and not value.keys().isdisjoint(("content", "call_id"))
    )


def without_envelope(message: dict[str, Any]) -> dict[str, Any]:
    """LangChain wraps a message in one of two ways when it writes it as JSON."""
    inner = message.get("kwargs") if "lc" in message else message.get("data")
    if not isinstance(inner, dict) or "type" not in message or "content" not in inner:
        return message
    class_name = as_text((as_list(message.get("id")) or [message["type"]])[-1])
    return {"type": class_name.partition("Message")[0].lower(), **inner}


def _is_pair(item: Any) -> bool:
    """A role and a text, as LangChain lets one write a message."""
    return isinstance(item, list) and len(item) == 2 and isinstance(item[0], str)


def _read_message(item: Any, default_role: str) -> list[Message]:
    if _is_pair(item):
        item = {"role": item[0], "content": item[1]}
    if not isinstance(item, dict):
        return [] if item is None else [Message(role=default_role, content=as_text(item))]
    item = without_envelope(item)
    kind = as_name(item.get("type"))
    if kind in _UNSPOKEN_PARTS:
        return []
    if kind in _REQUEST_PARTS or kind in _RESULT_PARTS:
        return _from_parts("assistant", [item], [], None)
    if item.keys().isdisjoint(("role", "content", "parts", "text", "tool_calls")):
        if kind is None and _part_kind(item)[0]:  # Gemini takes a part in place of a message.
            return _from_parts(default_role, [item], [], None)
        return [Message(role=default_role, content=as_text(item))]
    typed_role = kind and kind.partition("Message")[0].lower()
    role = as_name(item.get("role")) or (
        typed_role if typed_role in ("human", "ai", "system", "tool") else default_role
    )
    content = first(item, "parts", "content", "text")
    calls = as_list(item.get("tool_calls")) or [item.get("function_call")]
    return _from_parts(
        _ROLES.get(role, role),
        content if isinstance(content, list) else [content],
        [request for call in calls if (request := tool_request(call))],
        as_name(item.get("tool_call_id")),
    )


def _from_parts(
    role: str, parts: list[Any], requests: list[ToolRequest], call_id: str | None
) -> list[Message]:
    """Each tool result becomes a message of its own, whichever role carried it."""
    texts, results, inline_requests = [], [], []
    for part in parts:
        kind, body = _part_kind(part)
        if kind in _RESULT_PARTS:
            results.append(_tool_result(body))
        elif kind in _REQUEST_PARTS:
            inline_requests.append(tool_request(body))
        elif text := _part_text(part):
            texts.append(text)
    # LangChain lists a request both among the parts and beside them.
    requests = requests or [request for request in inline_requests if request]
    if results and not texts and not requests:
        return results
    content = "\n".join(texts) or None
    return [
        *results,
        Message(role=role, content=content, tool_calls=requests, tool_call_id=call_id),
    ]


def _part_kind(part: Any) -> tuple[str | None, dict[str, Any]]:
    if not isinstance(part, dict):
        return None, {}
    if kind := as_name(part.get("type")):
        return kind, part
    if part.get("thought") is True:
        return "reasoning", part
    for key, body in part.items():
        if key in _KEYED_PARTS and isinstance(body, dict):
            medium = str(first(body, "mime_type", "mimeType")).partition("/")[0]
            return (medium if medium in ("image", "audio", "video") else _KEYED_PARTS[key]), body
    return None, part


def _part_text(part: Any) -> str | None:
    if not isinstance(part, dict):
        return None if part is None else as_text(part)
    kind = _part_kind(part)[0]
    if kind in _UNSPOKEN_PARTS:
        return None
    if kind not in _TEXT_PARTS:
        return f"[{kind}]"  # An image or a file, which the span still holds.
    if cited := as_list(as_dict(part.get("citationsContent")).get("content")):
        return "".join(as_text(as_dict(block).get("text", "")) for block in cited)
    is_empty = kind or part.keys() <= {"thought_signature", "thoughtSignature"}
    return as_text(first(part, "text", "content", "refusal", default="" if is_empty else part))


def _tool_result(part: dict[str, Any]) -> Message:
    result = first(part, "response", "result", "output", "content")
    is_error = part.get("is_error") is True or part.get("status") == "error"
    if isinstance(result, dict) and result.keys() == {"type", "value"}:
        is_error = result["type"] in ("error-text", "error-json")
        result = result["value"]
    content = as_text(result_of_blocks(result))
    call_id = as_name(first(part, *_CALL_ID_KEYS))
    return Message(role="tool", content=content, tool_call_id=call_id, is_error=is_error)


def result_of_blocks(result: Any) -> Any:
    """Take a tool's result out of the blocks of text or JSON that carried it to a model."""
    if not isinstance(result, list) or not all(isinstance(block, dict) for block in result):
        return result
    if len(result) == 1 and result[0].keys() == {"json"}:
        return result[0]["json"]
    if result and all(block.get("type") == "text" or block.keys() == {"text"} for block in result):
        return "\n".join(filter(None, map(_part_text, result)))
    return result


def tool_request(call: Any) -> ToolRequest | None:
    call = as_dict(call)
    function = as_dict(call.get("function")) or call
    name = as_name(first(function, "name", "toolName"))
    if name is None:
        return None
    arguments = structured(first(function, "arguments", "args", "input"))
    return ToolRequest(id=as_name(first(call, *_CALL_ID_KEYS)), name=name, arguments=arguments)


def tool_definitions(value: Any) -> list[ToolDefinition]:
    definitions = []
    for item in map(as_dict, as_list(value)):
        declared = as_list(first(item, "function_declarations", "functionDeclarations"))
        for tool in map(as_dict, declared or [first(item, "function", "toolSpec") or item]):
            if name := as_name(first(tool, "name", "type")):
                schema = structured(first(tool, *_SCHEMA_KEYS))
                if isinstance(schema, dict) and schema.keys() == {"json"}:
                    schema = schema["json"]
                description = as_name(tool.get("description"))
                definitions.append(
                    ToolDefinition(name=name, description=description, parameters=schema)
                )
    return definitions

"""A recorded model call as a chat request again, and the new reply as the workflow's output."""

import json
import re
from contextlib import suppress
from typing import Any

from goldtrace_schemas.trace import LlmCall, Message
from goldtrace_schemas.wording import as_text

INSTRUCTION_ROLES = ("system", "developer")

_CHAT_SETTINGS = {
    *("temperature", "top_p", "seed", "stop", "frequency_penalty", "presence_penalty"),
    *("max_tokens", "max_completion_tokens", "reasoning_effort", "verbosity", "logit_bias"),
    *("response_format", "tool_choice", "parallel_tool_calls"),
}
_RENAMED_SETTINGS = {"max_output_tokens": "max_completion_tokens", "stop_sequences": "stop"}
_CODE_FENCE = re.compile(r"```(?:json)?\s(.*)```", re.DOTALL)


def chat_request(call: LlmCall, prompt: str | None, model: str) -> dict[str, Any]:
    messages = [_chat_message(message) for message in call.messages]
    if prompt is not None:
        first = next((each for each in messages if each["role"] in INSTRUCTION_ROLES), None)
        if first is None:
            messages.insert(0, first := {"role": "system"})
        first["content"] = prompt
    request = {"model": model, "messages": messages, **_chat_settings(call.settings)}
    if call.tools:
        definitions = [tool.model_dump(exclude_none=True) for tool in call.tools]
        request["tools"] = [{"type": "function", "function": each} for each in definitions]
    else:
        request.pop("tool_choice", None)
        request.pop("parallel_tool_calls", None)
    return request


def _chat_message(message: Message) -> dict[str, Any]:
    sent: dict[str, Any] = {"role": message.role, "content": message.content or ""}
    if message.tool_call_id:
        sent["tool_call_id"] = message.tool_call_id
    for call in message.tool_calls:
        function = {"name": call.name, "arguments": as_text(call.arguments or {})}
        requested = {"id": call.id, "type": "function", "function": function}
        sent.setdefault("tool_calls", []).append(requested)
    return sent


def _chat_settings(recorded: dict[str, Any]) -> dict[str, Any]:
    """Also from a call to the Responses API, which spells some of them differently."""
    settings = {_RENAMED_SETTINGS.get(name, name): value for name, value in recorded.items()}
    match settings.get("text"):
        case {"format": {"type": "json_schema", **schema}}:
            settings["response_format"] = {"type": "json_schema", "json_schema": schema}
        case {"format": other}:
            settings["response_format"] = other
    match settings.get("reasoning"):
        case {"effort": effort}:
            settings["reasoning_effort"] = effort
    match settings.get("tool_choice"):
        case {"type": "function", "name": name}:
            settings["tool_choice"] = {"type": "function", "function": {"name": name}}
    return {
        name: value
        for name, value in settings.items()
        if name in _CHAT_SETTINGS and value is not None
    }


def output_of(
    text: str | None, tool_calls: list[dict[str, Any]], recorded: LlmCall, like: Any
) -> Any:
    """`like` is the recorded output, if any, which shows the form to give."""
    if tool_calls:
        calls = [{**call, "arguments": _parsed(call["arguments"])} for call in tool_calls]
        was = [_parsed(call.arguments) for reply in recorded.output for call in reply.tool_calls]
        return calls[0]["arguments"] if was == [like] else {"tool_calls": calls}
    parsed = _parsed(text)
    if like is None:  # with nothing to go by, "42" stays text
        return parsed if isinstance(parsed, dict | list) else text
    return text if isinstance(like, str) else parsed


def _parsed(text: Any) -> Any:
    if isinstance(text, str):
        fenced = _CODE_FENCE.fullmatch(text.strip())
        with suppress(ValueError, RecursionError):
            return json.loads(fenced[1] if fenced else text)
    return text

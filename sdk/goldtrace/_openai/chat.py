"""Reads the Chat Completions API."""

from collections import defaultdict
from typing import Any

from goldtrace._openai.parts import content_parts, tool_call, tool_result


class Chat:
    name = "chat_completions"
    usage_keys = ("prompt_tokens", "completion_tokens")

    def __init__(self) -> None:
        self._reply: dict[str, Any] = {}
        self._choices: defaultdict[int, _StreamedChoice] = defaultdict(_StreamedChoice)

    @staticmethod
    def take_messages(request: dict[str, Any]) -> dict[str, Any]:
        messages = request.pop("messages", None)
        if not isinstance(messages, list):
            return {}
        return {"gen_ai.input.messages": [_message(message) for message in messages]}

    @staticmethod
    def output_messages(reply: dict[str, Any]) -> list[dict[str, Any]]:
        return [
            _message(choice.get("message") or {}) | {"finish_reason": choice.get("finish_reason")}
            for choice in reply.get("choices") or ()
        ]

    def add_event(self, event: dict[str, Any]) -> bool:
        """True if it is the stream's last."""
        for key in ("id", "model", "usage", "error"):
            if event.get(key):
                self._reply[key] = event[key]
        for choice in event.get("choices") or ():
            self._choices[choice.get("index") or 0].add(choice)
        return "error" in self._reply

    def streamed_reply(self) -> dict[str, Any]:
        choices = [self._choices[index].whole() for index in sorted(self._choices)]
        return self._reply | {"choices": choices}


class _StreamedChoice:
    def __init__(self) -> None:
        self._text: list[str] = []
        self._calls: dict[Any, dict[str, Any]] = {}
        self._finish_reason: str | None = None

    def add(self, choice: dict[str, Any]) -> None:
        self._finish_reason = choice.get("finish_reason") or self._finish_reason
        delta = choice.get("delta") or {}
        self._text.append(delta.get("content") or delta.get("refusal") or "")
        for piece in delta.get("tool_calls") or ():
            # Some compatible servers send whole calls, with no index.
            call = self._calls.setdefault(piece.get("index", piece.get("id")), {"arguments": []})
            function = piece.get("function") or {}
            call["id"] = call.get("id") or piece.get("id")
            call["name"] = call.get("name") or function.get("name")
            call["arguments"].append(function.get("arguments") or "")

    def whole(self) -> dict[str, Any]:
        calls = [
            {"id": call["id"], "function": call | {"arguments": "".join(call["arguments"])}}
            for call in self._calls.values()
        ]
        message = {"content": "".join(self._text), "tool_calls": calls}
        return {"message": message, "finish_reason": self._finish_reason}


def _message(message: dict[str, Any]) -> dict[str, Any]:
    role = message.get("role") or "assistant"
    if role == "tool":
        parts = [tool_result(message.get("tool_call_id"), message.get("content"))]
    else:
        parts = content_parts(message.get("content") or message.get("refusal"))
    for call in message.get("tool_calls") or ():
        parts.append(tool_call(call.get("id"), call.get("function") or call.get("custom") or {}))
    return {"role": role, "parts": parts}

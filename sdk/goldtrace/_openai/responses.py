"""Reads the Responses API."""

from typing import Any

from goldtrace._openai.parts import Part, content_parts, tool_call, tool_result

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_FINISH_REASONS = {"completed": "stop", "incomplete": "length", "failed": "error"}


class Responses:
    name = "responses"
    usage_keys = ("input_tokens", "output_tokens")

    def __init__(self) -> None:
        self._reply: dict[str, Any] = {}
        self._items: list[dict[str, Any]] = []
        self._text: list[str] = []

    @staticmethod
    def take_messages(request: dict[str, Any]) -> dict[str, Any]:
        given = request.pop("input", None) or []
        items = given if isinstance(given, list) else [{"role": "user", "content": given}]
        taken = {"gen_ai.input.messages": [_message(item) for item in items]}
        if instructions := request.pop("instructions", None):
            taken["gen_ai.system_instructions"] = content_parts(instructions)
        return taken

    @staticmethod
    def output_messages(reply: dict[str, Any]) -> list[dict[str, Any]]:
        parts = [part for item in reply.get("output") or () for part in _parts(item)]
        reason = _FINISH_REASONS.get(reply.get("status", ""))
        return [{"role": "assistant", "parts": parts, "finish_reason": reason}] if parts else []

    def add_event(self, event: dict[str, Any]) -> bool:
        """True if it is the stream's last."""
        kind = event.get("type")
        self._reply = event.get("response") or self._reply
        if kind == "response.output_text.delta":
            self._text.append(event["delta"])
        elif kind == "response.output_item.done":
            self._items.append(event["item"])
            self._text.clear()
        elif kind == "error":
            self._reply["error"] = event.get("error") or event
        return kind == "error" or kind in _LAST_EVENTS

    def streamed_reply(self) -> dict[str, Any]:
        """The last event holds the whole reply; a stream cut short has only its pieces."""
        pieces = [*self._items, {"content": "".join(self._text)}]
        return self._reply | {"output": self._reply.get("output") or pieces}


def _message(item: dict[str, Any]) -> dict[str, Any]:
    is_result = item.get("type", "").endswith("_output")
    role = item.get("role") or ("tool" if is_result else "assistant")
    return {"role": role, "parts": _parts(item)}


def _parts(item: dict[str, Any]) -> list[Part]:
    match item.get("type", "message"):
        case "message":
            return content_parts(item.get("content"))
        case "function_call" | "custom_tool_call":
            return [tool_call(item.get("call_id"), item)]
        case "function_call_output" | "custom_tool_call_output":
            return [tool_result(item.get("call_id"), item.get("output"))]
        case "reasoning":
            return [
                {"type": "reasoning", "content": summary.get("text")}
                for summary in item.get("summary") or ()
            ]
    return [item]

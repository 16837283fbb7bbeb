"""Chat messages as a page shows them: what was said, and each tool call with its result."""

import json
import re
from collections import defaultdict, deque
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from goldtrace_collector.web.images import Image, images_in
from goldtrace_schemas.canonical import canonical_json
from goldtrace_schemas.trace import Message, ToolCall
from goldtrace_traces.dialects.messages import is_message, read_messages

_ROLES = ("system", "developer", "user", "human", "assistant", "ai", "model", "tool", "function")
_TYPES = (*_ROLES, "constructor", "message", "function_call", "function_call_output")
_READ_KEYS = {"role", "content", "parts", "text", "name", "type", "id", "lc", "kwargs", "data"}
_READ_KEYS |= {"tool_calls", "tool_call_id", "function_call"}
# Reading a message leaves one of these in its text where an image was.
IMAGE_MARK = re.compile(r"^\[(image|image_url|input_image|blob|uri)\]$\n?", re.MULTILINE)


@dataclass(eq=False)
class Speech:
    role: str
    value: Any
    name: str | None = None
    images: list[Image] = field(default_factory=list)
    # These are the message's fields that a chat has no place for.
    extra: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def key(self) -> Hashable:
        """Is equal for a message and for its repetition in a later history."""
        value = self.value
        return self.role, value.strip() if isinstance(value, str) else canonical_json(value)


@dataclass(eq=False)
class Call:
    call: ToolCall
    is_answered: bool = True

    @cached_property
    def key(self) -> Hashable:
        return "call", self.call.name, canonical_json(self.call.arguments)


Item = Speech | Call


def is_chat(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(map(_is_spoken, value))


def _is_spoken(value: Any) -> bool:
    """A record of a person can have a `role` too, so that key alone is not enough."""
    if not isinstance(value, dict) or "role" not in value:
        return is_message(value) and (isinstance(value, list) or value["type"] in _TYPES)
    has_body = not value.keys().isdisjoint(("content", "parts", "tool_calls", "function_call"))
    return has_body and (value["role"] in _ROLES or value.keys() == {"role", "content"})


def split_chat(value: Any) -> tuple[list[Any], Any]:
    """The messages that an input or an output holds, and whatever else it holds."""
    if is_chat(value):
        return value, None
    if isinstance(value, dict):
        if is_chat([value]):
            return [value], None
        for name, held in value.items():
            if is_chat(held):
                return held, {key: rest for key, rest in value.items() if key != name} or None
    return [], value


class Transcript:
    """Reads one list of messages after another, and reads again only what has changed."""

    def __init__(self) -> None:
        self._read: list[Any] = []
        self._items: list[Item] = []
        self._waiting: dict[str | None, deque[Call]] = defaultdict(deque)

    def read(self, messages: Sequence[Any]) -> list[Item]:
        """Takes `Message`s, or messages in any provider's shape."""
        if list(messages[: len(self._read)]) != self._read:
            self._read, self._items = [], []
            self._waiting.clear()
        for given in messages[len(self._read) :]:
            for message in [given] if isinstance(given, Message) else read_messages([given]):
                self._add(message, given if isinstance(given, dict) else {})
        self._read = list(messages)
        return list(self._items)

    def _add(self, message: Message, given: dict[str, Any]) -> None:
        if message.role == "tool" and (waiting := self._waiting[message.tool_call_id]):
            asked = waiting.popleft()
            asked.is_answered = True
            if message.is_error:
                asked.call.error = message.content or ""
            else:
                asked.call.result = _parsed(message.content)
            return
        text = message.content or ""
        images = list(images_in(given)) if given and "\n[" in f"\n{text}" else []
        if text or images or not message.tool_calls:
            name = given.get("name")
            self._items.append(
                Speech(
                    role=message.role,
                    value=_parsed(text) if message.role == "tool" else _unmarked(text, images),
                    name=name if isinstance(name, str) else None,
                    images=images,
                    extra={k: v for k, v in given.items() if v and k not in _READ_KEYS},
                )
            )
        for request in message.tool_calls:
            call = Call(ToolCall(name=request.name, arguments=request.arguments), is_answered=False)
            self._items.append(call)
            self._waiting[request.id].append(call)


def _unmarked(text: str, images: list[Image]) -> str:
    return IMAGE_MARK.sub("", text, len(images)).strip() if images else text


def _parsed(text: str | None) -> Any:
    """A tool's answer travels as JSON text. A model's own words are shown as it wrote them."""
    if text and text.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(text)
    return text

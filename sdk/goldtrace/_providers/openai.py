"""OpenAI, Azure and the servers that copy their APIs: chat, Responses and embeddings."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from goldtrace._providers import parts
from goldtrace._providers.parts import Part
from goldtrace._providers.provider import EMPTY_BALANCE, Api, Json, Prompt, Provider, Request
from goldtrace._providers.transports import hook_generated_client

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_FINISH_REASONS = {"completed": "stop", "incomplete": "length", "failed": "error"}


class ChatCompletions(Api):
    name = "chat_completions"
    path = re.compile("/chat/completions$")
    content_keys = ("messages", "tools")

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._choices: defaultdict[int, _StreamedChoice] = defaultdict(_StreamedChoice)

    @classmethod
    def accepts(cls, request: Request) -> bool:
        # Azure may name the model in the path alone.
        return "model" in request.body or "messages" in request.body

    def prompt(self, content: Json) -> Prompt:
        return Prompt([], list(map(_message, content.get("messages") or ())), _tools(content))

    def add_event(self, event: Json) -> bool:
        for key in ("id", "model", "usage", "error"):
            if event.get(key):
                self.reply[key] = event[key]
        if usage := (event.get("x_groq") or {}).get("usage"):
            self.reply["usage"] = usage
        for choice in event.get("choices") or ():
            self._choices[choice.get("index") or 0].add(choice)
        return "error" in self.reply

    def streamed_reply(self) -> Json:
        return self.reply | {"choices": [self._choices[at].whole() for at in sorted(self._choices)]}

    def output(self, reply: Json) -> list[Json]:
        return [
            _message(choice.get("message") or {}) | {"finish_reason": choice.get("finish_reason")}
            for choice in reply.get("choices") or ()
        ]

    def usage(self, reply: Json, headers: Mapping[str, str]) -> Json:
        return _usage(reply, "prompt_tokens", "completion_tokens")


class _StreamedChoice:
    def __init__(self) -> None:
        self._text: list[str] = []
        self._calls: dict[Any, Json] = {}
        self._finish_reason: str | None = None

    def add(self, choice: Json) -> None:
        self._finish_reason = choice.get("finish_reason") or self._finish_reason
        delta = choice.get("delta") or {}
        said = parts.parts_of(delta.get("content") or delta.get("refusal"), _part)
        self._text += [part["content"] for part in said if part.get("type") == "text"]
        for piece in delta.get("tool_calls") or ():
            # Some compatible servers send whole calls, with no index.
            call = self._calls.setdefault(piece.get("index", piece.get("id")), {"arguments": []})
            function = piece.get("function") or {}
            call["id"] = call.get("id") or piece.get("id")
            call["name"] = call.get("name") or function.get("name")
            call["arguments"].append(function.get("arguments") or "")

    def whole(self) -> Json:
        calls = [
            {"id": call["id"], "function": call | {"arguments": "".join(call["arguments"])}}
            for call in self._calls.values()
        ]
        message = {"content": "".join(self._text), "tool_calls": calls}
        return {"message": message, "finish_reason": self._finish_reason}


class Responses(Api):
    name = "responses"
    path = re.compile("/responses$")
    content_keys = ("input", "instructions", "tools")

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._items: list[Json] = []
        self._text: list[str] = []

    @classmethod
    def accepts(cls, request: Request) -> bool:
        return bool(request.client) or "model" in request.body  # A stored prompt names its model.

    def prompt(self, content: Json) -> Prompt:
        given = content.get("input") or []
        items = given if isinstance(given, list) else [{"role": "user", "content": given}]
        messages = [{"role": _role(item), "parts": _item_parts(item)} for item in items]
        return Prompt(parts.parts_of(content.get("instructions"), _part), messages, _tools(content))

    def add_event(self, event: Json) -> bool:
        kind = event.get("type")
        self.reply = event.get("response") or self.reply
        if kind == "response.output_text.delta":
            self._text.append(event["delta"])
        elif kind == "response.output_item.done":
            self._items.append(event["item"])
            self._text.clear()
        elif kind == "error":
            self.reply["error"] = event.get("error") or event
        return kind == "error" or kind in _LAST_EVENTS

    def streamed_reply(self) -> Json:
        """The last event holds the whole reply; a stream cut short has only its pieces."""
        unfinished = [{"role": "assistant", "content": "".join(self._text)}] if self._text else []
        return self.reply | {"output": self.reply.get("output") or self._items + unfinished}

    def output(self, reply: Json) -> list[Json]:
        said = [part for item in reply.get("output") or () for part in _item_parts(item)]
        return parts.answer(said, _FINISH_REASONS.get(reply.get("status", "")))

    def stored_output(self, reply: Json) -> list[Json] | None:
        return None if self.request.body.get("store") is False else reply.get("output")

    def usage(self, reply: Json, headers: Mapping[str, str]) -> Json:
        usage = _usage(reply, "input_tokens", "output_tokens")
        searches = sum(item.get("type") == "web_search_call" for item in reply.get("output") or ())
        return usage and usage | {"web_searches": searches}

    def changes(self) -> Iterator[str]:
        body = self.request.body
        if conversation := body.get("conversation"):
            yield conversation["id"] if isinstance(conversation, dict) else conversation
        for tool in body.get("tools") or ():
            container = tool.get("container") or (tool.get("environment") or {}).get("container_id")
            if isinstance(container, str) and container != "auto":
                yield container

    def creates(self, reply: Json) -> Iterator[str | None]:
        yield reply.get("id")
        # Any container that the request named was already this replay's own.
        yield from (item.get("container_id") for item in reply.get("output") or ())

    def remote_tools(self) -> Iterator[str]:
        """A tool is harmless if it only reads, or waits for an approval that is not given."""
        body = self.request.body
        items = body["input"] if isinstance(body.get("input"), list) else []
        approves = any(item.get("approve") for item in items)
        for tool in body.get("tools") or ():
            allowed = tool.get("allowed_tools")
            reads = isinstance(allowed, dict) and allowed.get("read_only") is True
            waits = tool.get("require_approval") == "always" and not approves
            if tool.get("type") == "mcp" and not (reads or waits):
                yield tool.get("server_url") or tool.get("connector_id") or tool["server_label"]


class Embeddings(Api):
    name = operation = "embeddings"
    path = re.compile("/embeddings$")
    content_keys = ("input",)

    def usage(self, reply: Json, headers: Mapping[str, str]) -> Json:
        usage = reply.get("usage") or {}
        return {"input_tokens": usage.get("prompt_tokens", usage.get("total_tokens"))}


def _usage(reply: Json, input_key: str, output_key: str) -> Json:
    usage = reply.get("usage") or {}
    sent, received = usage.get(input_key), usage.get(output_key)
    if sent is None or received is None:
        return {}
    asked, said = (usage.get(f"{key}_details") or {} for key in (input_key, output_key))
    # Gemini's and xAI's compatible endpoints count thinking only in the total.
    unlisted = max((usage.get("total_tokens") or 0) - sent - received, 0)
    written = asked.get("cache_write_tokens") or asked.get("cache_creation_tokens")
    by_lifetime = asked.get("cache_creation_token_details") or {}
    return {
        "input_tokens": sent,
        "output_tokens": received + unlisted,
        "cached_input_tokens": asked.get("cached_tokens"),
        "cache_write_tokens": written or usage.get("cache_creation_input_tokens"),
        "cache_write_1h_tokens": by_lifetime.get("ephemeral_1h_input_tokens"),
        "reasoning_tokens": said.get("reasoning_tokens") or unlisted,
        "audio_input_tokens": asked.get("audio_tokens"),
        "audio_output_tokens": said.get("audio_tokens"),
    }


def _tools(content: Json) -> list[Part]:
    described = []
    for tool in content.get("tools") or ():
        inner = tool.get("function") or tool.get("custom") or tool
        name, description, schema = map(inner.get, ("name", "description", "parameters"))
        described.append(parts.tool(name, description, schema, tool.get("type")))
    return described


def _message(message: Json) -> Json:
    role = message.get("role") or "assistant"
    if role == "tool":
        said = [parts.tool_result(message.get("tool_call_id"), message.get("content"))]
    else:
        spoken = message["audio"].get("transcript") if message.get("audio") else None
        said = parts.parts_of(message.get("content") or message.get("refusal") or spoken, _part)
    for call in message.get("tool_calls") or ():
        said.append(_tool_call(call.get("id"), call.get("function") or call.get("custom") or {}))
    return {"role": role, "parts": said}


def _part(part: Part) -> Part:
    if part.get("type") in ("text", "input_text", "output_text", "refusal"):
        return parts.text(part.get("text") or part.get("refusal") or "")
    if image := part.get("image_url"):
        return parts.uri("image", image.get("url") if isinstance(image, dict) else image)
    return part


def _tool_call(call_id: str | None, call: Json) -> Part:
    return parts.tool_call(call_id, call.get("name"), call.get("arguments", call.get("input")))


def _role(item: Json) -> str:
    is_result = (item.get("type") or "").endswith("_output")
    return item.get("role") or ("tool" if is_result else "assistant")


def _item_parts(item: Json) -> list[Part]:
    match item.get("type", "message"):
        case "message":
            return parts.parts_of(item.get("content"), _part)
        case "function_call" | "custom_tool_call":
            return [_tool_call(item.get("call_id"), item)]
        case "function_call_output" | "custom_tool_call_output":
            return [parts.tool_result(item.get("call_id"), item.get("output"))]
        case "reasoning":
            return [parts.reasoning(summary.get("text")) for summary in item.get("summary") or ()]
    return [item]


def _hook_clients() -> None:
    hook_generated_client("openai", "openai", {"Azure": "azure.ai.openai"})
    hook_generated_client("groq", "groq", {})


PROVIDER = Provider(
    apis=(ChatCompletions, Responses, Embeddings),
    hook_client=_hook_clients,
    hosts=("api.openai.com:443",),
    url_variables=("OPENAI_BASE_URL", "AZURE_OPENAI_ENDPOINT"),
    stores=(
        *("conversations", "threads", "assistants", "files", "uploads", "vector_stores"),
        *("batches", "containers", "responses", "completions"),
    ),
    reads=("/moderations", "/responses/input_tokens", "/search"),
    account_faults={
        "insufficient_quota": EMPTY_BALANCE,
        "billing_hard_limit_reached": EMPTY_BALANCE,
        "billing_not_active": EMPTY_BALANCE,
    },
)

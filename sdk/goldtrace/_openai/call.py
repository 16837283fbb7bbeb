"""One model request as a span."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from goldtrace import _spans
from goldtrace._openai.chat import Chat
from goldtrace._openai.responses import Responses
from goldtrace._spans import OpenSpan, warn_once
from goldtrace._values import Snapshot, json_text
from goldtrace_schemas import attributes as names

_APIS: dict[str, type[Chat | Responses]] = {"/chat/completions": Chat, "/responses": Responses}
_STANDARD_SETTINGS = {
    "temperature": "temperature",
    "top_p": "top_p",
    "seed": "seed",
    "frequency_penalty": "frequency_penalty",
    "presence_penalty": "presence_penalty",
    "max_tokens": "max_tokens",
    "max_completion_tokens": "max_tokens",
    "max_output_tokens": "max_tokens",
}
# Remote tools, and proxies through `extra_body`, take credentials in the request's body.
_CREDENTIALS = {"api_key", "authorization", "authentication", "headers", "extra_headers"}
_SCHEMAS = {"function", "schema"}


def start_call(client: Any, options: Any) -> "ModelCall | None":
    try:
        tracing = _spans.active_tracing()
        api = _APIS.get(options.url)
        if tracing is None or api is None or options.method.lower() != "post":
            return None
        body = {**options.json_data, **(options.extra_json or {})}
        attributes = _request_attributes(client, api, body)
        span = OpenSpan(tracing, f"chat {body.get('model', '')}".strip(), attributes, client=True)
        return ModelCall(span, api(), streamed=body.get("stream") is True)
    except Exception as fault:
        warn_once("Goldtrace could not trace an openai request: %r", fault)
        return None


def _request_attributes(
    client: Any, api: type[Chat | Responses], body: dict[str, Any]
) -> dict[str, Any]:
    azure = any(base.__name__ == "BaseAzureClient" for base in type(client).__mro__)
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "azure.ai.openai" if azure else "openai",
        "openai.api.type": api.name,
        "server.address": client.base_url.host,
    }
    snapshot = Snapshot()
    settings = {
        key: snapshot.take(value)
        for key, value in body.items()
        if type(value).__name__ not in ("Omit", "NotGiven") and not key.startswith("stream")
    }
    if model := settings.pop("model", None):
        attributes["gen_ai.request.model"] = model
    messages = api.take_messages(settings)
    settings = _without_credentials(settings)
    if isinstance(tools := settings.pop("tools", None), list):
        definitions = [{"type": tool.get("type"), **tool.get("function", tool)} for tool in tools]
        attributes["gen_ai.tool.definitions"] = json_text(definitions)
    for key, standard in _STANDARD_SETTINGS.items():
        if settings.get(key) is not None:
            attributes[f"gen_ai.request.{standard}"] = settings[key]
    if snapshot.problem:
        attributes[names.CAPTURE_PROBLEM] = f"input: {snapshot.problem}"
    attributes[names.REQUEST_SETTINGS] = json_text(settings)
    return attributes | {name: json_text(value) for name, value in messages.items()}


def _without_credentials(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_credentials(item) for item in value]
    if not isinstance(value, dict) or value.get("type") == "function":
        return value
    return {
        key: item if key in _SCHEMAS else _without_credentials(item)
        for key, item in value.items()
        if key.lower() not in _CREDENTIALS
    }


class ModelError(Exception):
    """A failure reported in the body of a reply whose status was 200."""


class ModelCall:
    def __init__(self, span: OpenSpan, api: Chat | Responses, streamed: bool) -> None:
        self.watched = False  # the body is still to come, and the app decides when
        self._span = span
        self._api = api
        self._streamed = streamed
        self._receiving = False
        self._unread = bytearray()

    @contextmanager
    def receiving(self) -> Iterator[None]:
        self._receiving = True
        try:
            yield
        except BaseException as error:
            self.finish(None if isinstance(error, GeneratorExit) else error)
            raise
        self.finish()

    @contextmanager
    def handing_over(self, chunk: bytes) -> Iterator[None]:
        self.read(chunk)
        self._receiving = False
        yield
        self._receiving = True

    def closed(self) -> None:
        """A failed read closes the response before it raises, and `receiving` is to see why."""
        if not self._receiving:
            self.finish()

    def read(self, chunk: bytes) -> None:
        if self._span.ended:
            return
        self._unread += chunk
        if self._streamed and b"\n" in chunk:
            *lines, self._unread = self._unread.split(b"\n")
            for line in lines:
                self._read_event(line)

    def _read_event(self, line: bytearray) -> None:
        if not line.startswith(b"data:"):
            return
        try:
            data = line[5:].strip()
            if data == b"[DONE]" or self._api.add_event(json.loads(data)):
                self.finish()
        except Exception as fault:
            warn_once("Goldtrace could not read an openai stream: %r", fault)

    def finish(self, error: BaseException | None = None) -> None:
        if self._span.ended:
            return
        try:
            whole = self._unread and not self._streamed
            reply = json.loads(self._unread) if whole else self._api.streamed_reply()
            if failure := reply.get("error"):
                message = failure.get("message") if isinstance(failure, dict) else None
                error = error or ModelError(message or failure)
            self._span.attributes |= self._reply_attributes(reply)
        except Exception as fault:
            self._span.attributes[names.CAPTURE_PROBLEM] = "output: the reply could not be read"
            warn_once("Goldtrace could not read an openai reply: %r", fault)
        self._span.end(error)

    def _reply_attributes(self, reply: dict[str, Any]) -> dict[str, Any]:
        messages = self._api.output_messages(reply)
        usage = reply.get("usage") or {}
        input_key, output_key = self._api.usage_keys
        cached = (usage.get(f"{input_key}_details") or {}).get("cached_tokens")
        reasons = [message["finish_reason"] for message in messages if message["finish_reason"]]
        attributes = {
            "gen_ai.response.id": reply.get("id"),
            "gen_ai.response.model": reply.get("model"),
            "gen_ai.response.finish_reasons": reasons or None,
            "gen_ai.output.messages": json_text(messages) if messages else None,
            "gen_ai.usage.input_tokens": usage.get(input_key),
            "gen_ai.usage.output_tokens": usage.get(output_key),
            "gen_ai.usage.cache_read.input_tokens": cached,
        }
        return {name: value for name, value in attributes.items() if value is not None}

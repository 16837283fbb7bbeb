"""One model request as a span."""

import weakref
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextlib import aclosing, contextmanager
from typing import Any

from goldtrace._providers import streams
from goldtrace._providers.provider import Api, Json, Reply, parsed
from goldtrace._spans import OpenSpan, Tracer, warn_once
from goldtrace._values import MAX_CHARACTERS, json_text
from goldtrace_schemas import attributes as names
from goldtrace_schemas.references import payloads, with_references

_STANDARD_SETTINGS = {
    **{name: name for name in ("temperature", "top_p", "seed", "max_tokens")},
    **{name: name for name in ("frequency_penalty", "presence_penalty")},
    **dict.fromkeys(("max_completion_tokens", "max_output_tokens"), "max_tokens"),
    **dict.fromkeys(("maxOutputTokens", "maxTokens"), "max_tokens"),
    "topP": "top_p",
}
# Remote tools, and proxies through `extra_body`, take credentials in the request's body.
_CREDENTIALS = {
    *("api_key", "apikey", "authorization", "authorization_token", "authentication"),
    *("authconfig", "headers", "extra_headers"),
}
# The names in a schema are the user's own, and may be any of the above.
_SCHEMAS = {
    *("function", "schema", "parameters", "input_schema", "inputSchema", "functionDeclarations"),
    *("function_declarations", "responseSchema", "responseJsonSchema"),
}


class ModelError(Exception):
    """A failure that the provider reported in its reply."""


class ModelCall:
    """Reads a request when it is made, and its reply as the app does. Only `screen` raises."""

    def __init__(self, tracing: Tracer, api: Api) -> None:
        self.api = api
        self.watched = False  # The body is still to come, and the app decides when.
        # Told of the reply, and of a failure that came after its headers, as the call ends.
        self.on_end: Callable[[Json, BaseException | None], None] | None = None
        # Shown each event, or the whole reply, before the app is. It stops the app by raising
        # something that is no `Exception`.
        self.screen: Callable[[Json], None] | None = None
        attributes = _request_attributes(api)
        name = f"{api.operation} {attributes.get('gen_ai.request.model', '')}".strip()
        self._span = OpenSpan(tracing, name, attributes, client=True)
        self._streamed = api.is_streamed()
        self._headers: Mapping[str, str] = {}
        self._events = streams.server_sent_events
        self._receiving = False
        self._unread = bytearray()

    def receive(self, reply: Reply) -> None:
        """Take the headers of a successful reply, and its body if that is already here."""
        self._headers = reply.headers
        if self._streamed and "amazon.eventstream" in reply.headers.get("content-type", ""):
            self._events = streams.aws_events
        if reply.content is not None:
            self._read(reply.content)

    def watch(self, response: Any, chunks: str, close: str | None = None) -> None:
        """Follow the body through the response's methods of these names, sync or async."""
        iterate = getattr(response, chunks)

        def watched(*args: Any, **kwargs: Any) -> Any:
            pieces = iterate(*args, **kwargs)
            return self._afollow(pieces) if hasattr(pieces, "__aiter__") else self._follow(pieces)

        setattr(response, chunks, watched)
        if close:
            release = getattr(response, close)

            def closed() -> Any:
                # A failed read closes the response before it raises, and `_reading` is to see why.
                if not self._receiving:
                    self.finish()
                return release()

            setattr(response, close, closed)
        weakref.finalize(response, self.finish)
        self.watched = True

    def watch_file(self, file: Any) -> None:
        """Follow a body that the app reads as a file."""
        read = file.read

        def watched(amt: int | None = None, *args: Any, **kwargs: Any) -> Any:
            chunk = read(amt, *args, **kwargs)
            self._read(chunk)
            if amt is None or (amt and not chunk):
                self.finish()
            return chunk

        file.read = watched
        weakref.finalize(file, self.finish)
        self.watched = True

    def _follow(self, chunks: Iterable[Any]) -> Iterator[Any]:
        with self._reading():
            for chunk in chunks:
                self._read(chunk)
                self._receiving = False
                yield chunk
                self._receiving = True

    async def _afollow(self, chunks: Any) -> AsyncIterator[Any]:
        with self._reading():
            async with aclosing(chunks):
                async for chunk in chunks:
                    self._read(chunk)
                    self._receiving = False
                    yield chunk
                    self._receiving = True

    @contextmanager
    def _reading(self) -> Iterator[None]:
        self._receiving = True
        try:
            yield
        except GeneratorExit:
            self.finish()
            raise
        except BaseException as error:
            self.finish(error, broke_off=isinstance(error, Exception))
            raise
        self.finish()

    def _read(self, chunk: bytes | str | Json) -> None:
        """Take in a piece of the body, or an event that the vendor's client has already parsed."""
        if self._span.ended:
            return
        try:
            events: Iterable[Json | None] = ()
            if isinstance(chunk, dict):
                events = [chunk]
            else:
                self._unread += chunk.encode() if isinstance(chunk, str) else chunk
                if self._streamed:
                    events = self._events(self._unread)
            for event in events:
                if event and self.screen:
                    self.screen(event)
                if event is None or self.api.add_event(event):
                    self.finish()
                    break
        except Exception as fault:
            warn_once("Goldtrace could not read a model's stream: %r", fault)

    def finish(self, error: BaseException | None = None, broke_off: bool = False) -> None:
        """End the span. `broke_off` says that the error is the connection's, not the app's."""
        if self._span.ended:
            return
        reply: Json = {}
        failure = error if broke_off else None
        try:
            reply = self._whole_reply()
            if reported := reply.get("error"):
                failure = ModelError(reported if isinstance(reported, str) else json_text(reported))
            if reply or self._headers:  # A request that failed or was refused has no reply.
                self._span.attributes |= self._reply_attributes(reply)
        except Exception as fault:
            self._span.attributes[names.CAPTURE_PROBLEM] = "output: the reply could not be read"
            warn_once("Goldtrace could not read a model's reply: %r", fault)
        self._span.end(error or failure)
        if self.on_end:
            self.on_end(reply, failure)
        if self.screen and error is None and not self._streamed:
            self.screen(reply)

    def _whole_reply(self) -> Json:
        is_json = self.api.name != "other" or "json" in self._headers.get("content-type", "json")
        if self._streamed or not self._unread or not is_json:
            return self.api.streamed_reply()
        reply = parsed(self._unread)
        if isinstance(reply, dict):
            return reply
        for event in reply:  # Gemini can stream as one JSON array.
            self.api.add_event(event)
        return self.api.streamed_reply()

    def _reply_attributes(self, reply: Json) -> Json:
        api = self.api
        messages = api.output(reply)
        response_id, model = api.identify(reply)
        reasons = [message["finish_reason"] for message in messages if message["finish_reason"]]
        attributes = {
            "gen_ai.response.id": response_id,
            "gen_ai.response.model": model,
            "gen_ai.response.finish_reasons": reasons or None,
            "gen_ai.output.messages": json_text(messages) if messages else None,
        }
        if stored := api.stored_output(reply):
            attributes[names.REPLY_WIRE] = json_text(with_references(stored, _carried(messages)))
        for kind, count in api.usage(reply, self._headers).items():
            if count or kind in ("input_tokens", "output_tokens"):
                attributes[names.USAGE[kind]] = count  # type: ignore[assignment]
        return {name: value for name, value in attributes.items() if value is not None}


def _request_attributes(api: Api) -> Json:
    request = api.request
    attributes = {
        "gen_ai.operation.name": api.operation,
        "gen_ai.provider.name": request.client or api.vendor,
        "server.address": request.host,
        names.API: api.name,
    }
    if model := api.model():
        attributes["gen_ai.request.model"] = str(model)
    if len(request.content) > MAX_CHARACTERS:
        problem = f"input: it is larger than {MAX_CHARACTERS:,} characters"
        return attributes | {names.CAPTURE_PROBLEM: problem}
    try:
        return attributes | _content_attributes(api) if api.content_keys else attributes
    except Exception as fault:
        warn_once("Goldtrace could not read a model's request: %r", fault)
        return attributes | {names.CAPTURE_PROBLEM: "input: the request could not be read"}


def _content_attributes(api: Api) -> Json:
    content, settings = {}, {}
    for key, value in api.request.body.items():
        if key in api.content_keys:
            content[key] = _without_credentials(value) if key == "tools" else value
        elif key != "model" and not key.startswith("stream"):
            settings[key] = value
    settings = _without_credentials(settings)
    attributes = {
        f"gen_ai.request.{_STANDARD_SETTINGS[key]}": value
        for key, value in api.sampling(settings).items()
        if key in _STANDARD_SETTINGS and value is not None
    }
    attributes[names.REQUEST_SETTINGS] = json_text(settings)
    if api.operation == "embeddings":  # The texts are left out, as the conventions leave them.
        return attributes
    instructions, messages, tools = api.prompt(content)
    recorded = payloads(instructions) + _carried(messages)
    recorded += [value for tool in tools for value in (tool["description"], tool["parameters"])]
    documents = {
        "gen_ai.system_instructions": instructions,
        "gen_ai.input.messages": messages,
        "gen_ai.tool.definitions": tools,
        names.REQUEST_WIRE: with_references(content, recorded),
    }
    return attributes | {name: json_text(value) for name, value in documents.items() if value}


def _carried(messages: list[Json]) -> list[Any]:
    return payloads(part for message in messages for part in message["parts"])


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

"""Hooks into the HTTP libraries that model clients send through, and starts the vendors' own."""

import functools
from typing import Any

from goldtrace._providers import registry, sending
from goldtrace._providers.call import ModelCall
from goldtrace._providers.patching import argument, wrap
from goldtrace._providers.provider import Reply, Request


@functools.cache
def follow_model_clients() -> None:
    for package in ("httpx", "httpx2"):
        wrap(package, "Client.send", _send_httpx)
        wrap(package, "AsyncClient.send", _send_httpx_async)
    wrap("requests.sessions", "Session.send", _send_requests)
    for provider in registry.providers():
        provider.hook_client()


def hook_generated_client(package: str, vendor: str, variants: dict[str, str]) -> None:
    """Hook a client that Stainless generated, as it did OpenAI's, Anthropic's and Groq's.

    Every way of calling one meets in `request`. `variants` maps a word in the name of a client's
    class to the vendor that such a client talks to.
    """

    @functools.cache
    def vendor_of(kind: type) -> str:
        named = " ".join(base.__name__ for base in kind.__mro__)
        return next((other for word, other in variants.items() if word in named), vendor)

    def call_of(client: Any) -> Any:
        address = client.base_url.netloc.decode()
        return sending.client_call(vendor_of(type(client)), address)  # type: ignore[arg-type]

    def request(original: Any, client: Any, args: Any, kwargs: Any) -> Any:
        with call_of(client):
            return original(*args, **kwargs)

    async def request_async(original: Any, client: Any, args: Any, kwargs: Any) -> Any:
        with call_of(client):
            return await original(*args, **kwargs)

    wrap(f"{package}._base_client", "SyncAPIClient.request", request)
    wrap(f"{package}._base_client", "AsyncAPIClient.request", request_async)


class _Httpx:
    def __init__(self, read: str, chunks: str, close: str) -> None:
        self._read, self._chunks, self._close = read, chunks, close

    def reply(self, response: Any) -> Reply:
        return Reply(response.status_code, response.headers, _loaded_content(response))

    def load(self, response: Any) -> Any:
        return getattr(response, self._read)()

    def watch(self, call: ModelCall, response: Any) -> None:
        call.watch(response, self._chunks, self._close)


_HTTPX = _Httpx("read", "iter_bytes", "close")
_ASYNC_HTTPX = _Httpx("aread", "aiter_bytes", "aclose")


def _loaded_content(message: Any) -> Any:
    """Return the body of httpx's request or response, or None while it is only a stream."""
    try:
        return message.content
    except RuntimeError:
        return None


def _httpx_request(given: Any) -> Request:
    return Request(given.method, str(given.url), _loaded_content(given))


def _send_httpx(original: Any, _client: Any, args: Any, kwargs: Any) -> Any:
    request = sending.described(_httpx_request, argument(args, kwargs, 0, "request"))
    return sending.send(request, _HTTPX, lambda: original(*args, **kwargs))


async def _send_httpx_async(original: Any, _client: Any, args: Any, kwargs: Any) -> Any:
    request = sending.described(_httpx_request, argument(args, kwargs, 0, "request"))
    return await sending.send_async(request, _ASYNC_HTTPX, lambda: original(*args, **kwargs))


class _Requests:
    def __init__(self, streamed: bool) -> None:
        self._streamed = streamed
        self._loaded: Any = None

    def reply(self, response: Any) -> Reply:
        unread = self._streamed and response is not self._loaded
        return Reply(response.status_code, response.headers, None if unread else response.content)

    def load(self, response: Any) -> None:
        self._loaded = response  # The next `reply` reads it.

    def watch(self, call: ModelCall, response: Any) -> None:
        call.watch(response, "iter_content", "close")


def _requests_request(given: Any) -> Request:
    return Request(given.method, given.url, given.body)


def _send_requests(original: Any, session: Any, args: Any, kwargs: Any) -> Any:
    request = sending.described(_requests_request, argument(args, kwargs, 0, "request"))
    transport = _Requests(kwargs.get("stream", getattr(session, "stream", False)))
    return sending.send(request, transport, lambda: original(*args, **kwargs))

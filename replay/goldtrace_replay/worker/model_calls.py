"""Let model clients through at a shared pace, and notice when their endpoint does not answer."""

import functools
import itertools
import json
from concurrent.futures import Future
from contextlib import suppress
from types import ModuleType
from typing import Any

from goldtrace_replay.worker import cases, channel, imports, network
from goldtrace_replay.worker.hosts import endpoint_of
from goldtrace_replay.worker.http_clients import HTTPX_PACKAGES
from goldtrace_replay.worker.messages import Accepted, AskTurn, ModelReply, Turn

# All made by one generator, so they share their inner workings.
_CLIENT_PACKAGES = ("openai", "anthropic", "groq")
_MARK = "goldtrace_model_request"
_BILLED_PATHS = ("/completions", "/responses", "/messages")
# These say nothing about the workflow, and neither does any status from 500 up.
_ENDPOINT_FAULTS = (401, 402, 403, 404, 407, 408, 429)

_tickets = itertools.count()
_turns: dict[int, Future[bool]] = {}


def manage() -> None:
    for package in _CLIENT_PACKAGES:
        imports.after_import(f"{package}._base_client", _mark_requests)
    for package in HTTPX_PACKAGES:
        imports.after_import(package, _pace_requests)
        imports.after_import(package, _pace_async_requests)


def deliver(turn: Turn) -> None:
    _turns.pop(turn.ticket).set_result(turn.granted)


def read_reply(response: Any) -> ModelReply:
    """The usage of a streamed reply is unknown: the app has consumed it."""
    model = usage = None
    with suppress(ValueError, LookupError, TypeError, AttributeError, RuntimeError):
        model = str(json.loads(response.request.content)["model"])
        given = response.json()["usage"]
        if "prompt_tokens" in given:
            usage = _usage(given["prompt_tokens"], given["completion_tokens"])
        else:  # Anthropic counts cached tokens apart
            read = given.get("cache_read_input_tokens") or 0
            written = given.get("cache_creation_input_tokens") or 0
            usage = _usage(given["input_tokens"] + read + written, given["output_tokens"], read)
    return ModelReply(model, usage)


def _usage(sent: int, received: int, cached: int = 0) -> dict[str, int]:
    return {"input_tokens": sent, "output_tokens": received, "cached_input_tokens": cached}


def _mark_requests(module: ModuleType) -> None:
    build = module.BaseClient._build_request

    @functools.wraps(build)
    def build_marked(*args: Any, **kwargs: Any) -> Any:
        request = build(*args, **kwargs)
        request.extensions[_MARK] = True
        return request

    module.BaseClient._build_request = build_marked


def _is_for_model(request: Any) -> bool:
    return _MARK in request.extensions or (
        request.url.path.endswith(_BILLED_PATHS)
        and network.is_model_endpoint(*endpoint_of(str(request.url)))
    )


def _pace_requests(httpx: ModuleType) -> None:
    send = httpx.Client._send_single_request

    def send_paced(client: Any, request: Any) -> Any:
        if not _is_for_model(request):
            return send(client, request)
        with _Exchange(request, httpx) as exchange, network.sending():
            while True:
                with cases.not_counted():
                    granted = exchange.turn().result()
                if not granted:
                    return exchange.give_up()
                response = send(client, request)
                if response.status_code == 429:
                    response.read()
                if exchange.ends_with(response):
                    return response

    httpx.Client._send_single_request = send_paced


def _pace_async_requests(httpx: ModuleType) -> None:
    send_async = httpx.AsyncClient._send_single_request

    async def send_paced_async(client: Any, request: Any) -> Any:
        import asyncio

        if not _is_for_model(request):
            return await send_async(client, request)
        with _Exchange(request, httpx) as exchange, network.sending():
            while True:
                with cases.not_counted():
                    granted = await asyncio.wrap_future(exchange.turn())
                if not granted:
                    return exchange.give_up()
                response = await send_async(client, request)
                if response.status_code == 429:
                    await response.aread()
                if exchange.ends_with(response):
                    return response

    httpx.AsyncClient._send_single_request = send_paced_async


class _Exchange:
    """One request, through as many 429s as it takes."""

    def __init__(self, request: Any, httpx: ModuleType) -> None:
        self._request = request
        self._httpx = httpx
        self._endpoint: str = request.url.netloc.decode()
        self._ticket = next(_tickets)
        self._refusal: dict[str, str] | None = None
        self._run = cases.find()
        # The same for each of the client's own retries.
        self._identity = (str(request.url), hash(getattr(request, "_content", None)))

    def __enter__(self) -> "_Exchange":
        if (owner := cases.current.get()) and owner.overran:
            raise network.RefusedError("The case has timed out, so it makes no more model calls.")
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, self._httpx.TransportError):
            self._failed(f"could not be reached ({type(error).__name__}: {error})")

    def turn(self) -> Future[bool]:
        turn: Future[bool] = Future()
        turn.set_running_or_notify_cancel()
        if channel.connected():
            _turns[self._ticket] = turn
            channel.send(AskTurn(self._ticket, self._endpoint, self._refusal))
        else:
            turn.set_result(self._refusal is None)
        return turn

    def ends_with(self, response: Any) -> bool:
        status = response.status_code
        if status == 429 and b"insufficient_quota" not in response.content:
            self._refusal = dict(response.headers)
            return False
        if status in _ENDPOINT_FAULTS or status >= 500:
            self._failed(f"answered {status} {response.reason_phrase}")
            return True
        channel.send(Accepted(self._endpoint))
        if self._run:
            self._run.reached_out = True
            self._run.model_failures.pop(self._identity, None)
            if response.is_success and self._request.url.path.endswith(_BILLED_PATHS):
                self._run.model_responses.append(response)
        return True

    def give_up(self) -> Any:
        self._failed("kept answering 429 Too Many Requests; set `rate_limit` in the suite")
        return self._httpx.Response(
            429,
            headers={"x-should-retry": "false"},
            json={"error": {"message": "The endpoint kept refusing, so replay gave up."}},
            request=self._request,
        )

    def _failed(self, how: str) -> None:
        if self._run:
            reason = f"The model endpoint at {self._endpoint} {how}."
            self._run.model_failures[self._identity] = reason

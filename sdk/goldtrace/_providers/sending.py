"""The path that each request takes, whichever library sends it: trace it, and let replay decide."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Protocol

from goldtrace import _spans
from goldtrace._providers import registry
from goldtrace._providers.call import ModelCall, ModelError
from goldtrace._providers.provider import Api, Reply, Request
from goldtrace._spans import warn_once


class Transport(Protocol):
    """How to look into one library's responses."""

    def reply(self, response: Any) -> Reply:
        """Describe the response, without reading any more of it."""

    def load(self, response: Any) -> Any:
        """Read the whole body, so that `reply` has it. May return an awaitable."""

    def watch(self, call: ModelCall, response: Any) -> None:
        """Arrange for the call to see the body as the app reads it."""


class Supervision(Protocol):
    """A replay worker's hold on one request. It is entered for as long as the request is sent."""

    def __enter__(self) -> object:
        """May raise, to refuse the request."""

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any, /) -> None:
        """Sees the error, if the request could not be sent."""

    def wait(self) -> None:
        """Block until the request may be sent. Raises if it is to be given up."""

    async def wait_async(self) -> None:
        """Do as `wait` does, without blocking the event loop."""

    def needs(self, reply: Reply) -> bool:
        """Say whether a body that is still unread must be read before `settles` is asked."""

    def settles(self, reply: Reply) -> bool:
        """Return False to have the same request sent again, or True to give the app this reply."""

    def follow(self, call: ModelCall) -> None:
        """Hear of the request's span, whose stream may fail long after its headers came."""


# Set by a replay worker. It sees every request, and returns None for one that is not a provider's.
supervise: Callable[[Request, Api | None], Supervision | None] | None = None
# Each is asked about a request from no known client, and may claim it by setting its `client`.
claimants: list[Callable[[Request, Api | None], Api | None]] = []


@dataclass
class _ClientCall:
    """A call of a vendor's client. Its retries are one span, which ends as the app sees it end."""

    vendor: str
    address: str
    call: ModelCall | None = None
    refusal: ModelError | None = None  # The last one, which botocore returns and does not raise.


_client_call: ContextVar[_ClientCall | None] = ContextVar("goldtrace_client_call", default=None)
# One library may send through another, and only the outer hook is to act.
_is_sending: ContextVar[bool] = ContextVar("goldtrace_is_sending", default=False)


def described(describe: Callable[..., Request | None], *given: Any) -> Request | None:
    """Describe a library's request for `send`, unless nothing wants to hear of it."""
    if _is_sending.get() or not (supervise or _spans.active_tracing()):
        return None
    try:
        return describe(*given)
    except Exception as fault:
        warn_once("Goldtrace cannot trace this version of an HTTP or model client: %r", fault)
        return None


def in_client_call() -> bool:
    return _client_call.get() is not None


@contextmanager
def client_call(vendor: str, address: str) -> Iterator[None]:
    """Mark the requests to `address` that are made inside as one call of this vendor's client."""
    outer, own = _client_call.get(), _ClientCall(vendor, address)
    _client_call.set(own)
    try:
        yield
    except BaseException as error:
        if own.call:
            own.call.finish(error)
        raise
    finally:
        _client_call.set(outer)
    if own.call and not own.call.watched:
        own.call.finish(own.refusal)


def send(request: Request | None, transport: Transport, attempt: Callable[[], Any]) -> Any:
    """Return the response of `attempt`, which sends the request once."""
    flight = _Flight(request) if request else None
    if not (flight and (flight.call or flight.supervision)):
        return attempt()
    with flight.sending():
        while supervision := flight.supervision:
            supervision.wait()
            response = attempt()
            if (reply := transport.reply(response)).content is None and supervision.needs(reply):
                transport.load(response)
            if supervision.settles(transport.reply(response)):
                return flight.answered(transport, response)
        return flight.answered(transport, attempt())


async def send_async(
    request: Request | None, transport: Transport, attempt: Callable[[], Awaitable[Any]]
) -> Any:
    flight = _Flight(request) if request else None
    if not (flight and (flight.call or flight.supervision)):
        return await attempt()
    with flight.sending():
        while supervision := flight.supervision:
            await supervision.wait_async()
            response = await attempt()
            if (reply := transport.reply(response)).content is None and supervision.needs(reply):
                await transport.load(response)
            if supervision.settles(transport.reply(response)):
                return flight.answered(transport, response)
        return flight.answered(transport, await attempt())


class _Flight:
    """One request, from when it is sent until its headers arrive."""

    def __init__(self, request: Request) -> None:
        owner = _client_call.get()
        self._owner = owner if owner and owner.address == request.address else None
        api = None
        self.call: ModelCall | None = None
        try:
            if self._owner:
                request.client = self._owner.vendor
            api = registry.api_of(request)
            for claim in claimants if request.client is None else ():
                api = claim(request, api)
            self.call = self._start_call(api) if api else None
        except Exception as fault:
            warn_once("Goldtrace could not trace a model's request: %r", fault)
        self.supervision = supervise(request, api) if supervise else None
        if self.call and self.supervision:
            self.supervision.follow(self.call)

    def _start_call(self, api: Api) -> ModelCall | None:
        tracing = _spans.active_tracing()
        # Outside a workflow, a request that was built by hand may be anybody's.
        if tracing is None or not (api.request.client or supervise or _spans.current.get()):
            return None
        if self._owner is None:
            return ModelCall(tracing, api)
        self._owner.call = self._owner.call or ModelCall(tracing, api)
        return self._owner.call

    @contextmanager
    def sending(self) -> Iterator[None]:
        _is_sending.set(True)
        try:
            with self.supervision or nullcontext():
                yield
        except BaseException as error:
            if self.call and not self._owner:
                self.call.finish(error)
            raise
        finally:
            _is_sending.set(False)

    def answered(self, transport: Transport, response: Any) -> Any:
        if (call := self.call) is None:
            return response
        error = None
        try:
            reply = transport.reply(response)
            if reply.status >= 300:
                said = (reply.content or b"").decode(errors="replace")
                error = ModelError(f"HTTP {reply.status} {said}".strip())
            else:
                call.receive(reply)
                if reply.content is None:
                    transport.watch(call, response)
        except Exception as fault:
            warn_once("Goldtrace could not follow a model's reply: %r", fault)
        if self._owner:
            self._owner.refusal = error
        elif not call.watched:
            call.finish(error)
        return response

"""Let model clients through at a shared pace, and notice when their endpoint does not answer.

The SDK's `_providers` package catches each request, and this module supervises it.
"""

import itertools
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from http import HTTPStatus
from typing import Any

from goldtrace_replay.sandbox.hosts import endpoint_of, is_among
from goldtrace_replay.worker import cases, channel, network, provider_state, unmarked
from goldtrace_replay.worker.messages import Accepted, AskTurn, Turn
from goldtrace_replay.worker.sdk import (
    Api,
    ModelCall,
    Reply,
    Request,
    follow_model_clients,
    registry,
    sending,
)

# These say nothing about the workflow, and neither does any status from 500 up.
_ENDPOINT_FAULTS = (401, 402, 403, 404, 407, 408, 429)
# A failure inside a stream is the provider's, unless it has one of these names.
_REQUESTS_OWN_FAULTS = (
    *("invalid_request", "invalid_prompt", "context_length_exceeded", "tool_use_failed"),
    *("INVALID_ARGUMENT", "validationException"),
)

_tickets = itertools.count()
_turns: dict[int, Future[bool]] = {}
_client_addresses: set[str] = set()


def manage(allow_hosts: list[str]) -> None:
    provider_state.allowed_hosts = [
        endpoint_of(entry) for entry in allow_hosts if not entry.startswith(("/", "@"))
    ]
    sending.supervise = _supervision
    follow_model_clients()


def deliver(turn: Turn) -> None:
    _turns.pop(turn.ticket).set_result(turn.granted)


def end_open_calls(run: cases.CaseRun) -> None:
    """Count the streams that the app has neither finished nor closed. Their cost is unknown."""
    for call in list(run.model_calls):
        call.finish()


def _supervision(request: Request, api: Api | None) -> "_Exchange | None":
    if request.client:
        _client_addresses.add(request.address)
    elif not ((api or provider_state.is_at_store(request)) and _is_at_provider(request)):
        return None
    return _Exchange(request, api)


def _is_at_provider(request: Request) -> bool:
    with suppress(ValueError):
        host, port = endpoint_of(request.url)
        declared = (endpoint_of(each) for vendor in registry.providers() for each in vendor.hosts)
        known = request.address in _client_addresses or is_among(declared, [host], port)
        return known or network.is_model_endpoint(host, port)
    return False


class _Exchange:
    """One request, through as many 429s as it takes. It is a `sending.Supervision`."""

    def __init__(self, request: Request, api: Api | None) -> None:
        self._request = request
        self._api = api
        self._ticket = next(_tickets)
        self._refusal: dict[str, str] | None = None
        self._run = cases.find()
        self._scope = ExitStack()
        # This is the same for each of the client's own retries.
        self._identity = (request.url, hash(request.content))

    def __enter__(self) -> None:
        if (owner := cases.current.get()) and owner.overran:
            raise network.RefusedError("The case has timed out, so it makes no more model calls.")
        if reason := provider_state.objection(self._request, self._api):
            network.refuse(reason)
        self._scope.enter_context(network.sending_to_model(self._request.url))

    def __exit__(self, _kind: Any, error: BaseException | None, _traceback: Any) -> None:
        self._scope.close()
        if isinstance(error, Exception) and not isinstance(error, network.RefusedError):
            self._failed(f"could not be reached ({type(error).__name__}: {error})")

    def wait(self) -> None:
        with cases.not_counted():
            self._proceed_if(self._turn().result())

    async def wait_async(self) -> None:
        import asyncio

        with cases.not_counted():
            self._proceed_if(await asyncio.wrap_future(self._turn()))

    def _turn(self) -> Future[bool]:
        turn: Future[bool] = Future()
        turn.set_running_or_notify_cancel()
        if channel.connected():
            _turns[self._ticket] = turn
            channel.send(AskTurn(self._ticket, self._request.address, self._refusal))
        else:
            turn.set_result(self._refusal is None)
        return turn

    def _proceed_if(self, granted: bool) -> None:
        if not granted:
            self._failed("kept answering 429 Too Many Requests; set `rate_limit` in the suite")
            raise network.RefusedError("The model endpoint kept refusing, so replay gave up.")

    def needs(self, reply: Reply) -> bool:
        return reply.status >= 400

    def settles(self, reply: Reply) -> bool:
        account_fault = _account_fault(reply) if reply.status >= 400 else None
        if reply.status == 429 and not account_fault:
            self._refusal = dict(reply.headers) | _retry_hint(reply)
            return False
        if account_fault:
            self._failed(f"answered {reply.status}: {account_fault}")
        elif reply.status in _ENDPOINT_FAULTS or reply.status >= 500:
            self._failed(f"answered {reply.status} {_phrase(reply.status)}")
        else:
            channel.send(Accepted(self._request.address))
            provider_state.note_reply(self._request, reply)
            if self._run:
                self._run.reached_out = True
                self._run.model_failures.pop(self._identity, None)
        return True

    def follow(self, call: ModelCall) -> None:
        def ended(reply: dict[str, Any], failure: BaseException | None) -> None:
            provider_state.note_generated(call.api, reply)
            if failure and not any(name in str(failure) for name in _REQUESTS_OWN_FAULTS):
                self._failed(f"broke off its reply ({str(failure)[:300] or repr(failure)})")

        call.on_end = ended
        unmarked.watch(call)
        if self._run:
            self._run.model_calls.append(call)

    def _failed(self, how: str) -> None:
        if self._run:
            reason = f"The model endpoint at {self._request.address} {how}."
            self._run.model_failures[self._identity] = reason


def _phrase(status: int) -> str:
    return {known.value: known.phrase for known in HTTPStatus}.get(status, "Overloaded")


def _account_fault(reply: Reply) -> str | None:
    """Look for every vendor's words, since a gateway passes on another vendor's refusal."""
    said = f"{dict(reply.headers)} {reply.content!r}"
    for provider in registry.providers():
        for words, meaning in provider.account_faults.items():
            if words in said:
                return f'{meaning} ("{words}")'
    return None


def _retry_hint(reply: Reply) -> dict[str, str]:
    said = (reply.content or b"").decode(errors="replace")
    for provider in registry.providers():
        if provider.retry_delay and (found := provider.retry_delay.search(said)):
            return {"retry-after": found[1]}
    return {}

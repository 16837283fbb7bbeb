"""Ask the sandbox's broker before Python code connects, and vouch for the requests that we read.

The kernel would refuse a connection without this hook. The hook knows which case asked and by what
name, and it is all that there is under `sandbox: off`.
"""

import os
import socket
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from ipaddress import ip_address
from typing import Any, NoReturn
from urllib.parse import urlsplit

from goldtrace_replay.sandbox import client
from goldtrace_replay.sandbox.hosts import Endpoint, address_of, endpoint_of, is_among, plain_host
from goldtrace_replay.sandbox.policy import connection_refusal
from goldtrace_replay.worker import audit, cases, trial
from goldtrace_replay.worker.sdk import registry

# A request to one of these changes nothing at the provider, so even urllib may send it unread.
_STATELESS_PATHS = ("/completions", "/embeddings", "/v1/messages")
_PROXY_VARIABLES = ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "https_proxy", "http_proxy")

# This is set while a request that was allowed by its URL is sent, which may take a proxy.
cleared: ContextVar[bool] = ContextVar("goldtrace_cleared", default=False)

# Where the model request that is being sent may connect to. A client's own hooks run meanwhile.
_model_route: ContextVar[Sequence[Endpoint]] = ContextVar("goldtrace_model_route", default=())

# Once code has a connection that we do not read, any later case may use it again, unseen.
opened_own_socket = False

_model_endpoints: set[Endpoint] = set()
_resolved: dict[str, set[str]] = {}  # address: the names that led to it


class RefusedError(PermissionError):
    """An OSError, so that libraries clean up as after any failed connection."""


def guard() -> None:
    resolve = socket.getaddrinfo

    def resolve_and_remember(host: Any, *args: Any, **kwargs: Any) -> Any:
        found = resolve(host, *args, **kwargs)
        for *_, address in found:
            _resolved.setdefault(plain_host(address[0]), set()).add(plain_host(host))
        return found

    socket.getaddrinfo = resolve_and_remember
    audit.listen(
        dict.fromkeys(["socket.connect", "socket.sendto", "socket.sendmsg"], _check_address)
        | dict.fromkeys(["socket.getaddrinfo", "socket.gethostbyname"], _check_lookup)
    )


def is_model_endpoint(host: Any, port: int | None) -> bool:
    """Say whether the user has named this address in one of the providers' variables."""
    # The variables are read each time, since the app may load a .env file.
    configured = []
    for provider in registry.providers():
        for variable in provider.url_variables:
            with suppress(KeyError, ValueError):
                configured.append(endpoint_of(os.environ[variable]))
    return is_among(configured, _names_of(host), port)


def allow_model_endpoint(url: str) -> None:
    """Prepare for a request to `url` that has been read and allowed."""
    # The sockets of uvloop are made in C, where no hook can vouch for them one by one.
    if "uvloop" in sys.modules and (endpoint := endpoint_of(url)) not in _model_endpoints:
        _model_endpoints.add(endpoint)
        client.open_to_c_code(*endpoint)


@contextmanager
def sending() -> Iterator[None]:
    """Let the block connect anywhere, because the caller has read the request and allows it."""
    token = cleared.set(True)
    try:
        yield
    finally:
        cleared.reset(token)


@contextmanager
def sending_to_model(url: str) -> Iterator[None]:
    """Let the block connect to this model's endpoint, directly or through the usual proxy."""
    allow_model_endpoint(url)
    route = [endpoint_of(url)]
    for variable in _PROXY_VARIABLES:
        with suppress(KeyError, ValueError):
            route.append(endpoint_of(os.environ[variable]))
    token = _model_route.set(route)
    try:
        yield
    finally:
        _model_route.reset(token)


def _is_vouched_for(host: str, port: int | None) -> bool:
    return cleared.get() or is_among(list(_model_route.get()), _names_of(host), port)


def check_url(url: str) -> None:
    try:
        endpoint = endpoint_of(url)
    except ValueError:
        refuse("Replay refused a request to a URL whose host or port it cannot read.")
    if cleared.get() and not trial.current.get():
        allow_model_endpoint(url)
    elif is_model_endpoint(*endpoint) and urlsplit(url).path.endswith(_STATELESS_PATHS):
        with sending():
            _check(*endpoint)
        if not _model_route.get() and (run := cases.find()):
            run.reached_out = True
    else:
        _check(*endpoint)


def refuse(reason: str) -> NoReturn:
    """Make the case a fault, whatever the app does with the exception."""
    if effects := trial.current.get():
        effects.connected = effects.connected or "a service"
    else:
        cases.refuse(reason)
    raise RefusedError(reason)


def _names_of(host: Any) -> list[str]:
    return [plain_host(host), *_resolved.get(plain_host(host), ())]


def _check(host: str, port: int | None, inode: int | None = None) -> None:
    is_path = host.startswith(("/", "@"))
    names = [host] if is_path else _names_of(host)
    address = address_of(host, port)
    if effects := trial.current.get():
        effects.connected = effects.connected or address
        raise RefusedError(f"This call is being tried offline, so it cannot reach {address}.")
    is_vouched_for = _is_vouched_for(host, port)
    if not client.check(names, port, is_vouched_for, inode):
        refuse(connection_refusal(address))
    if not is_vouched_for and (run := cases.find()):
        run.reached_out = True


def _check_address(sender: socket.socket, address: Any) -> None:
    global opened_own_socket
    if isinstance(address, str | bytes):
        host, port = os.fsdecode(address).replace("\0", "@"), None
        if host == client.address:
            return
        host = host if host.startswith("@") else os.path.abspath(host)  # noqa: PTH100
    elif isinstance(address, tuple) and isinstance(address[0], str | bytes):
        host, port = os.fsdecode(address[0]) or "localhost", address[1]
    else:
        return
    _check(host, port, os.fstat(sender.fileno()).st_ino)
    opened_own_socket = opened_own_socket or not _is_vouched_for(host, port)


def _check_lookup(host: Any, port: Any = None, *_: object) -> None:
    """Refuse a name before any resolver hears of it. An address is refused on connecting."""
    if plain_host(host) in ("localhost", socket.gethostname().lower()):
        return
    try:
        ip_address(plain_host(host))
    except ValueError:
        _check(os.fsdecode(host), int(port) if str(port).isdigit() else None)

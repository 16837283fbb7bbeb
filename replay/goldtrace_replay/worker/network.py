"""Refuse connections that the suite has not allowed. A seat belt: C code goes around it."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from fnmatch import fnmatchcase
from ipaddress import ip_address
from typing import Any, NoReturn

from goldtrace_replay.worker import audit, cases, trial
from goldtrace_replay.worker.hosts import Endpoint, endpoint_of, plain_host

_MODEL_URL_VARIABLES = ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "AZURE_OPENAI_ENDPOINT")

# Set while a request that was allowed by its URL is sent, which may take a proxy.
cleared: ContextVar[bool] = ContextVar("goldtrace_cleared", default=False)

# Any later case may use it again, unseen.
opened_own_socket = False

_allowed: list[Endpoint] = []
_allowed_paths: list[str] = []
_resolved: dict[str, set[str]] = {}  # address: the names that led to it


class RefusedError(PermissionError):
    """An OSError, so that libraries clean up as after any failed connection."""


def guard(allow_hosts: list[str]) -> None:
    for entry in allow_hosts:
        if entry.startswith(("/", "@")):
            _allowed_paths.append(entry)
        else:
            _allowed.append(endpoint_of(entry))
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
    # Read each time, since the app may load a .env file.
    configured = []
    for variable in _MODEL_URL_VARIABLES:
        with suppress(KeyError, ValueError):
            configured.append(endpoint_of(os.environ[variable]))
    return _is_among(configured, host, port)


def names_allowed_host(word: str) -> bool:
    try:
        return _is_among(_allowed, *endpoint_of(word))
    except ValueError:
        return False


def _is_among(endpoints: list[Endpoint], host: Any, port: int | None) -> bool:
    names = {plain_host(host), *_resolved.get(plain_host(host), ())}
    return any(
        fnmatchcase(name, pattern) and (not port or allowed_port in (None, port))
        for pattern, allowed_port in endpoints
        for name in names
    )


@contextmanager
def sending() -> Iterator[None]:
    token = cleared.set(True)
    try:
        yield
    finally:
        cleared.reset(token)


def check_url(url: str) -> None:
    try:
        endpoint = endpoint_of(url)
    except ValueError:
        refuse("Replay refused a request to a URL whose host or port it cannot read.")
    check(*endpoint)


def allow_model_endpoint(url: str) -> None:
    """Call this before a model client sends to `url`, so that its host and port can be reached."""
    if (endpoint := endpoint_of(url)) not in _allowed:
        _allowed.append(endpoint)


def _refuse_in_trial(address: str) -> None:
    if effects := trial.current.get():
        effects.connected = effects.connected or address
        raise RefusedError(f"This call is being tried offline, so it cannot reach {address}.")


def check(host: Any, port: int | None) -> None:
    _refuse_in_trial(_with_port(plain_host(host), port))
    if cleared.get():
        return
    if not (_is_among(_allowed, host, port) or is_model_endpoint(host, port)):
        name = os.fsdecode(host or "localhost")
        refuse_connection(f"[{name}]:{port}" if ":" in name and port else _with_port(name, port))
    if run := cases.find():
        run.reached_out = True


def _with_port(name: str, port: int | None) -> str:
    return f"{name}:{port}" if port else name


def refuse_connection(address: str) -> NoReturn:
    refuse(
        f"Replay refused a connection to {address}. If the workflow may reach it, add "
        f'`allow_hosts: ["{address}"]` to the suite; else mark the code with @goldtrace.tool.'
    )


def refuse(reason: str) -> NoReturn:
    _refuse_in_trial("a program that opens connections")
    cases.refuse(reason)
    raise RefusedError(reason)


def _check_address(_socket: object, address: Any) -> None:
    global opened_own_socket
    if address is not None:
        _refuse_in_trial(str(address))
    if address is None or cleared.get():
        return
    if not isinstance(address, tuple):
        path = os.fsdecode(address).replace("\0", "@")
        within_app = "/pymp-" in path  # multiprocessing, talking to the app's own children
        if not within_app and not any(fnmatchcase(path, each) for each in _allowed_paths):
            refuse_connection(path)
    elif isinstance(address[0], str | bytes):
        check(*address[:2])
    opened_own_socket = True


def _check_lookup(host: Any, port: Any = None, *_: object) -> None:
    """A name is refused before any resolver hears of it. An address is, on connecting."""
    if plain_host(host) in ("localhost", socket.gethostname().lower()):
        return
    try:
        ip_address(plain_host(host))
    except ValueError:
        check(host, int(port) if str(port).isdigit() else None)

"""Patches the `mcp` client's transports and its session, without being the one to import them."""

import functools
import inspect
import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from contextvars import ContextVar
from typing import Any

import wrapt  # type: ignore[import-untyped]

from goldtrace import _spans
from goldtrace._mcp import requests, servers
from goldtrace._mcp.addresses import Address, address_of
from goldtrace._mcp.servers import Connection, Json
from goldtrace._providers.patching import argument

_TRANSPORTS = {
    "mcp.client.stdio": ["stdio_client"],
    "mcp.client.sse": ["sse_client"],
    "mcp.client.websocket": ["websocket_client"],
    "mcp.client.streamable_http": ["streamable_http_client", "streamablehttp_client"],
}
_CONNECTION = "_goldtrace_connection"

# The open transports that no session has taken yet, by the id of their write stream.
_waiting: dict[int, Connection] = {}
# This finds the transport when another library has wrapped its streams.
_opened_last: ContextVar[int] = ContextVar("goldtrace_mcp_transport", default=0)


@functools.cache
def follow_mcp_clients() -> None:
    _spans.before_root_ends = servers.describe_on
    wrapt.register_post_import_hook(_guarded(_patch_session), "mcp.client.session")
    for module in _TRANSPORTS:
        wrapt.register_post_import_hook(_guarded(_patch_transports), module)


def _guarded(patch: Callable[[Any], None]) -> Callable[[Any], None]:
    def attempt(module: Any) -> None:
        try:
            patch(module)
        except Exception as fault:
            if servers.stand_in:  # Replay must not go on with tools that would run for real.
                raise
            _spans.warn_once("Goldtrace cannot trace this version of mcp: %r", fault)

    return attempt


def _patch_transports(module: Any) -> None:
    """Change each in place, since `from mcp import stdio_client` usually comes before `init`.

    A transport is made by `asynccontextmanager`, which keeps the generator function in a cell.
    """
    for name in _TRANSPORTS[module.__name__]:
        if transport := getattr(module, name, None):
            made: Any = inspect.unwrap(transport, stop=lambda each: bool(_cells_of(each)))
            for cell in _cells_of(made):
                # Version 1 also gives a function that tells the id of an HTTP session.
                gives_id = name.startswith("streamable") and hasattr(module, "GetSessionIdCallback")
                cell.cell_contents = _followed(cell.cell_contents, gives_id)


def _cells_of(function: Any) -> list[Any]:
    if not function.__code__.co_filename.endswith("contextlib.py"):
        return []
    return [cell for cell in function.__closure__ if cell.cell_contents is function.__wrapped__]


def _followed(generator: Any, gives_id: bool) -> Any:
    real = asynccontextmanager(generator)

    async def transport(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        connection = Connection(_address(args, kwargs))
        connection.is_real = servers.stand_in is None or servers.stand_in.opens(connection)
        opening = real(*args, **kwargs) if connection.is_real else _unconnected(gives_id)
        async with opening as streams:
            _waiting[id(streams[1])] = connection
            _opened_last.set(id(streams[1]))
            try:
                yield streams
            finally:
                _waiting.pop(id(streams[1]), None)

    return transport


def _address(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Address:
    try:
        return address_of(argument(args, kwargs, 0, "url" if "url" in kwargs else "server"))
    except Exception:  # The transport itself will say what is wrong with it.
        return Address()


@asynccontextmanager
async def _unconnected(gives_id: bool) -> AsyncIterator[tuple[Any, ...]]:
    """Give streams that lead nowhere. Replay answers each request before it would be written."""
    import anyio

    to_client, read = anyio.create_memory_object_stream[Any](0)
    write, to_server = anyio.create_memory_object_stream[Any](math.inf)
    with to_client, read, write, to_server:
        yield (read, write, lambda: None) if gives_id else (read, write)


def _connection_of(sender: Any) -> Connection:
    if _CONNECTION not in vars(sender):
        stream = getattr(sender, "_write_stream", None)
        found = _waiting.pop(id(stream), None) or _waiting.pop(_opened_last.get(), None)
        vars(sender)[_CONNECTION] = found or Connection(Address())
    connection: Connection = vars(sender)[_CONNECTION]
    return connection


def _sender_of(session: Any) -> Any:
    """Version 1 sends its own requests, and version 2 leaves that to a dispatcher."""
    return getattr(session, "_dispatcher", session)


def _patch_session(module: Any) -> None:
    session = module.ClientSession
    wrapt.wrap_function_wrapper(session, "__aenter__", _enter)
    if hasattr(session, "_receive_loop"):
        wrapt.wrap_function_wrapper(session, "send_request", _send_typed)
    for name in ("_validate_tool_result", "validate_tool_result"):
        if hasattr(session, name):
            wrapt.wrap_function_wrapper(session, name, _validate)


def _enter(original: Any, session: Any, args: Any, kwargs: Any) -> Any:
    sender = _sender_of(session)
    if hasattr(sender, "__dict__") and _CONNECTION not in vars(sender):
        connection = _connection_of(sender)
        if sender is not session:
            sender.send_raw_request = functools.partial(
                _send_raw, connection, sender.send_raw_request
            )
    return original(*args, **kwargs)


async def _send_raw(
    connection: Connection, original: Any, method: str, params: Any, *args: Any, **kwargs: Any
) -> Json:
    send = functools.partial(original, method, params, *args, **kwargs)
    return await requests.request(connection, method, dict(params or {}), send)


async def _send_typed(original: Any, session: Any, args: Any, kwargs: Any) -> Any:
    asked = _as_json(argument(args, kwargs, 0, "request"))
    received = []

    async def send() -> Json:
        received.append(await original(*args, **kwargs))
        return _as_json(received[0])

    method, params = asked["method"], asked.get("params") or {}
    reply = await requests.request(_connection_of(session), method, params, send)
    if received:
        return received[0]
    return argument(args, kwargs, 1, "result_type").model_validate(reply)


def _as_json(message: Any) -> Json:
    fields: Json = message.model_dump(by_alias=True, mode="json", exclude_none=True)
    return fields


async def _validate(original: Any, session: Any, args: Any, kwargs: Any) -> None:
    """A stub cannot be expected to fit the tool's output schema."""
    connection = getattr(_sender_of(session), _CONNECTION, None)
    if not (connection and argument(args, kwargs, 0, "name") in connection.made_up):
        await original(*args, **kwargs)

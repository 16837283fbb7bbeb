"""One request of an MCP session: a span, a part of the server's description, or neither."""

import sys
from collections.abc import Callable
from typing import Any, cast

from goldtrace import _interception, _spans
from goldtrace._calls import Call, Traced
from goldtrace._interception import Answer, MarkedFunction
from goldtrace._mcp import servers
from goldtrace._mcp.servers import Connection, Json, Send
from goldtrace._parameters import Parameters
from goldtrace._values import json_text, to_json_value
from goldtrace_schemas import attributes as names
from goldtrace_schemas import mcp


def _any_arguments(**arguments: Any) -> None:
    """Stands for a server's tool, whose code is not in this process."""


_PARAMETERS = Parameters(_any_arguments)


async def request(connection: Connection, method: str, params: Json, send: Send) -> Json:
    if servers.stand_in:
        return await servers.stand_in.request(connection, method, params, send)
    if _spans.active_tracing() is None or method in mcp.HOUSEKEEPING:
        return await send()
    connection.note_use()
    span = _spans.current.get()
    # Replay has no case while the app starts, so what it reads then belongs to the description.
    at_start_up = method in mcp.READS and _spans.workflows_started == 0
    if method in mcp.DESCRIBING or at_start_up:
        return await described(connection, method, params, send)
    # A marked tool is answered as a whole, so replay never sees the requests that it makes.
    if span is None or span.attributes.get(names.KIND) in ("tool", "retriever"):
        return await send()
    name, arguments = as_call(method, params)
    step = step_of(name, connection.key, connection.replies, connection.address.source_hash)
    return await traced(step, arguments, send)


async def described(connection: Connection, method: str, params: Json, send: Send) -> Json:
    reply = await send()
    try:
        connection.keep(mcp.request_key(method, params), to_json_value(reply))
    except Exception as fault:
        _spans.warn_once("Goldtrace could not record an MCP server's reply: %r", fault)
    return reply


def as_call(method: str, params: Json) -> tuple[str, Json]:
    """Give a request's name and arguments as a trace has them."""
    if method == mcp.CALL:
        return str(params.get("name")), dict(params.get("arguments") or {})
    return method, mcp.without_metadata(params)


def step_of(name: str, key: str, replies: dict[str, Json], source: str | None) -> MarkedFunction:
    path = mcp.tool_path(key, mcp.server_name(replies), name)
    return MarkedFunction(name, "tool", mcp.writes(replies, name), _any_arguments, source, path)


def register(step: MarkedFunction) -> None:
    _interception.steps[step.name] = step
    _interception.namesakes.setdefault(step.name, {})[step.path] = step


async def traced(
    step: MarkedFunction,
    arguments: Json,
    send: Send,
    as_reply: Callable[[Answer], Json] | None = None,
) -> Json:
    """Record a call. In replay, `as_reply` turns its answer into what the server would send."""
    marks = {names.WRITES: step.writes, names.SOURCE_HASH: step.source_hash}
    attributes = {names.KIND: "tool", names.FUNCTION: step.path}
    attributes |= {name: value for name, value in marks.items() if value}  # type: ignore[misc]
    call = Call(Traced(step.function, step.name, _PARAMETERS, attributes, step), (), arguments)
    outer = _spans.current.get()
    with call:
        answer = call.answer((), arguments)
        try:
            reply = as_reply(answer) if answer and as_reply else await send()
        except Exception as error:
            # The app may act on an error's code, which its message does not give.
            span = _spans.current.get()
            if span and span is not outer and isinstance(error, _error_class()):
                said = error.error.model_dump(mode="json", exclude_none=True)
                span.attributes[names.OUTPUT] = json_text(said)
            raise
    call.finish(reply)
    return reply


def _error_class() -> Any:
    exceptions = sys.modules["mcp.shared.exceptions"]
    return getattr(exceptions, "MCPError", None) or exceptions.McpError


def protocol_error(code: int, message: str, data: Any = None) -> Exception:
    """Build what the installed client raises for a server's JSON-RPC error."""
    kind = _error_class()
    if kind.__name__ == "MCPError":
        return cast(Exception, kind(code, message, data))
    said = sys.modules["mcp.types"].ErrorData(code=code, message=message, data=data)
    return cast(Exception, kind(said))

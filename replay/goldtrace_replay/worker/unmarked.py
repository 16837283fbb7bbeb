"""Stop an attempt when the model asks for a tool that nothing intercepts, before the app sees it.

Only the tools that a request offers are suspected, since a name that the model makes up runs
nothing. Some tools only carry a structured answer, or hand over to another agent, and those pass.
"""

import base64
import json
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Protocol

from goldtrace_replay.worker import cases, imports
from goldtrace_replay.worker.sdk import Api, Json, ModelCall
from goldtrace_schemas.requested import acts_on_nothing

_CHOICE_KEYS = ("tool_choice", "function_call", "toolChoice", "toolConfig", "functionCallingConfig")
# A name under one of these keys, or in a block of one of these types, asks nothing of the app.
_NO_REQUEST = {"tools", "tool_choice", "input", "args", "arguments"}
_RUN_BY_PROVIDER = ("server_tool_use", "mcp_tool_use", "mcp_call")


class Coverage(Protocol):
    """What this module asks of `coverage.ToolCoverage`, which explains both methods."""

    def may_be_requested(self, name: str, is_forced: bool = False) -> bool: ...

    def how_to_intercept(self, loose: list[str], source: str) -> str: ...


coverage: Coverage | None = None  # It is set once the workflow has loaded.


class UnmarkedToolError(BaseException):
    """This is no `Exception`, so that neither a client's retries nor the app carries on."""


def is_schema(name: str) -> bool:
    """Say whether the app has a class of this name that holds fields, and has nothing to run."""
    for module in list(imports.project_files.values()):
        kind = getattr(sys.modules.get(module), "__dict__", {}).get(name)
        if isinstance(kind, type):
            return not any(name in dir(kind) for name in ("run", "_run", "execute", "__call__"))
    return False


def watch(call: ModelCall) -> None:
    if coverage is None or not (loose := _loose_tools(call.api, coverage)):
        return
    checked = coverage

    def screen(event: Json) -> None:
        for name in _requested(event):
            if name in loose:
                reason = checked.how_to_intercept([name], "The model called")
                cases.refuse(reason)
                raise UnmarkedToolError(reason)

    call.screen = screen


def _loose_tools(api: Api, coverage: Coverage) -> set[str]:
    try:
        body = api.request.body
        tools = api.prompt({key: body[key] for key in api.content_keys if key in body}).tools
    except Exception:  # The provider will not understand this request either.
        return set()
    if not tools:
        return set()
    chosen = set(_choices(body))
    must_call = len(tools) == 1 and not chosen.isdisjoint(["required", "any", "ANY"])
    with cases.not_counted():
        return {
            name
            for tool in tools
            for name in [tool["name"]]
            if not acts_on_nothing(name, tool["description"], tool["parameters"])
            and not coverage.may_be_requested(name, is_forced=must_call or name in chosen)
        }


def _choices(value: Any, inside: bool = False) -> Iterator[str]:
    """Yield the words with which a request tells the model which tool to call."""
    if isinstance(value, dict):
        for key, item in value.items():
            if key in _CHOICE_KEYS or (inside and key != "tools"):
                yield key
                yield from _choices(item, True)
    elif isinstance(value, list) and len(value) == 1:
        yield from _choices(value[0], inside)
    elif isinstance(value, str):
        yield value


def _requested(value: Any) -> Iterator[str]:
    """Yield the names in a reply, or in an event of one. Every vendor calls the key `name`."""
    if isinstance(value, list):
        for item in value:
            yield from _requested(item)
    elif isinstance(value, dict) and value.get("type") not in _RUN_BY_PROVIDER:
        for key, item in value.items():
            if key == "name" and isinstance(item, str):
                yield item
            elif key == "bytes":  # Bedrock wraps the events of InvokeModel.
                with suppress(ValueError, TypeError):
                    yield from _requested(json.loads(base64.b64decode(item)))
            elif key not in _NO_REQUEST:
                yield from _requested(item)

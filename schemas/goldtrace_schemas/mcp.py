"""How MCP requests are recorded: what the SDK, the trace reader and replay must agree on."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

CALL = "tools/call"
# The replies to these describe a server. They are kept once for a trace, and make no span.
HANDSHAKES = ("initialize", "server/discover")
LISTINGS = {
    "tools/list": "tools",
    "prompts/list": "prompts",
    "resources/templates/list": "resourceTemplates",
}
DESCRIBING = (*HANDSHAKES, *LISTINGS)
# These are recorded as tools that read, under the method's name. Any other method writes.
READS = ("resources/list", "resources/read", "prompts/get", "completion/complete")
# These have empty replies, and are not recorded.
HOUSEKEEPING = (
    *("ping", "logging/setLevel"),
    *("resources/subscribe", "resources/unsubscribe", "subscriptions/listen"),
)

_PATH_PREFIX = "mcp/"
_SERVER_INFO = "io.modelcontextprotocol/serverInfo"

# A server's replies, by `request_key`.
Replies = Mapping[str, Mapping[str, Any]]


def without_metadata(params: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in params.items() if name != "_meta"}


def request_key(method: str, params: Mapping[str, Any]) -> str:
    asked = {} if method in HANDSHAKES else without_metadata(params)
    return f"{method} {json.dumps(asked, sort_keys=True)}" if asked else method


def server_name(replies: Replies) -> str:
    for reply in replies.values():
        info = reply.get("serverInfo") or _object(reply.get("_meta")).get(_SERVER_INFO)
        if name := _object(info).get("name"):
            return str(name)
    return "server"


def listed_tools(replies: Replies) -> Iterator[dict[str, Any]]:
    for request, reply in replies.items():
        if request.startswith("tools/list") and isinstance(tools := reply.get("tools"), list):
            yield from (tool for tool in tools if isinstance(_object(tool).get("name"), str))


def writes(replies: Replies, name: str) -> bool:
    """A tool writes unless its server has said that it only reads."""
    return name not in READS and not any(
        tool["name"] == name and _object(tool.get("annotations")).get("readOnlyHint") is True
        for tool in listed_tools(replies)
    )


def tool_path(key: str, server: str, tool: str) -> str:
    """Give a call's `function`, which tells tools of one name apart."""
    return f"{_PATH_PREFIX}{key.replace(':', ' ')}:{server}.{tool}"


def is_path(path: str | None) -> bool:
    return path is not None and path.startswith(_PATH_PREFIX)


def is_on(path: str | None, key: str) -> bool:
    """Say whether a call with this `function` went to the server with this key."""
    return path is not None and path.startswith(tool_path(key, "", "")[:-1])


def _object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}

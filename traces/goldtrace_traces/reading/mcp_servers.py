"""The MCP servers that a trace describes."""

from contextlib import suppress

from pydantic import TypeAdapter, ValidationError

from goldtrace_schemas import mcp
from goldtrace_schemas.attributes import MCP_SERVERS
from goldtrace_schemas.trace import McpServer, ToolCall
from goldtrace_traces.reading.tree import Tree

_SERVERS = TypeAdapter(list[McpServer])


def read_servers(tree: Tree, calls: list[ToolCall]) -> list[McpServer]:
    """Also corrects `writes` in `calls`: a client may list the tools only after it calls one."""
    servers: list[McpServer] = []
    for step in tree.steps:
        if isinstance(text := step.attributes.get(MCP_SERVERS), str):
            with suppress(ValidationError):
                servers += _SERVERS.validate_json(text)
    for server in servers:
        for call in calls:
            if call.writes and mcp.is_on(call.function, server.key):
                call.writes = mcp.writes(server.replies, call.name)
    return servers

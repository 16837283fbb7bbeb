"""What a dataset's recordings say about MCP servers, and about the tools that models asked for."""

from collections.abc import Iterable, Iterator

from goldtrace_replay.worker.messages import RecordedServer
from goldtrace_schemas.requested import acts_on_nothing, runners, values_in
from goldtrace_schemas.trace import Recording, ToolRequest


def servers_of(recordings: Iterable[Recording]) -> list[RecordedServer]:
    """List each MCP server once, as it last described itself, the latest first."""
    found: dict[str, RecordedServer] = {}
    for recording in sorted(
        (each for each in recordings if each.mcp_servers),
        key=lambda each: -each.started_at.timestamp() if each.started_at else 0,
    ):
        keys = {server.key for server in recording.mcp_servers}
        for server in recording.mcp_servers:
            new = RecordedServer(
                server.key, server.name, server.transport, server.address, {}, set()
            )
            known = found.setdefault(server.key, new)
            known.replies.update(server.replies | known.replies)
            known.beside.update(keys - {server.key})
    return list(found.values())


def harmless_requests(recordings: Iterable[Recording]) -> set[str]:
    """Name the tools that need no mark of their own: they run nothing, or a marked function."""
    return {name for each in recordings for name in _harmless_in(each)}


def _harmless_in(recording: Recording) -> Iterator[str]:
    calls = recording.llm_calls
    requests = [each for call in calls for reply in call.output for each in reply.tool_calls]
    if not requests:
        return
    offered = {tool.name: tool for call in calls for tool in call.tools}
    recorded = [*recording.tool_calls, *recording.retrievals]
    marked = [call for call in recorded if call.source_hash or call.function]
    answered = {call.name for call in recorded}
    for request, runner in zip(requests, runners(requests, marked), strict=True):
        name, tool = request.name, offered.get(request.name)
        if runner is not None:
            if runner.name != name:
                # A function that is told which tool to run stands for all of them.
                yield from offered if name in values_in(runner.arguments) else [name]
        elif tool is None:
            if offered or acts_on_nothing(name):  # The model made it up.
                yield name
        elif acts_on_nothing(name, tool.description, tool.parameters) or (
            name not in answered and _is_the_answer(request, recording)
        ):
            yield name


def _is_the_answer(request: ToolRequest, recording: Recording) -> bool:
    asked, output = values_in(request.arguments), values_in(recording.output)
    return bool(asked and output) and (asked <= output or output <= asked)

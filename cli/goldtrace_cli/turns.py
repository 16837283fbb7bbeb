"""Finds the traces of a conversation, for the commands that take one as a whole."""

from goldtrace.client import connect
from goldtrace_schemas.errors import NotFoundError


def conversation_turns(conversation: str) -> list[str]:
    """The ids of its traces, oldest first."""
    with connect() as client:
        trace_ids = [trace.trace_id for trace in client.traces.list(conversation=conversation)]
    if not trace_ids:
        raise NotFoundError(f"No stored trace has the conversation {conversation}.")
    return trace_ids[::-1]

"""Find the traces before one in its conversation, through the API."""

from goldtrace.client import Client
from goldtrace_curation.turns import MAX_EARLIER_TURNS, FindEarlier
from goldtrace_schemas.trace import Trace


def earlier_traces(client: Client) -> FindEarlier:
    """The function keeps each trace that it has fetched, so use it for one batch of traces."""
    fetched: dict[str, Trace] = {}

    def find(trace: Trace) -> list[Trace]:
        newest_first = client.traces.list(
            MAX_EARLIER_TURNS + 1,
            conversation=trace.conversation,
            workflow=trace.workflow,
            until=trace.started_at,
        )
        ids = [each.trace_id for each in newest_first if each.trace_id != trace.trace_id][::-1]
        unread = [each for each in ids if each not in fetched]
        for trace_id, found in client.traces.get_many(unread).items():
            fetched[trace_id] = found.model_copy(update={"llm_calls": []})
        return [fetched[each] for each in ids if each in fetched]

    return find

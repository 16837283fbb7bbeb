"""Find the traces that came before one in its conversation."""

from goldtrace_collector.services import Services
from goldtrace_collector.store.trace_filter import TraceFilter
from goldtrace_curation.turns import MAX_EARLIER_TURNS
from goldtrace_schemas.trace import Trace

_MOST_TRACES_KEPT = 2000


class EarlierTraces:
    """A `FindEarlier` that reads a trace once, though every later turn asks for it."""

    def __init__(self, services: Services, project: str) -> None:
        self._traces = services.traces
        self._project = project
        self._read: dict[str, Trace] = {}

    def __call__(self, trace: Trace) -> list[Trace]:
        wanted = TraceFilter(
            conversation=trace.conversation,
            workflow=trace.workflow,
            until=trace.started_at,
            limit=MAX_EARLIER_TURNS + 1,
        )
        newest_first = self._traces.list(self._project, wanted)
        ids = [each.trace_id for each in reversed(newest_first) if each.trace_id != trace.trace_id]
        if len(self._read) > _MOST_TRACES_KEPT:
            self._read.clear()
        unread = [each for each in ids if each not in self._read]
        for trace_id, found in self._traces.each(self._project, unread):
            if found:
                self._read[trace_id] = found.model_copy(update={"spans": [], "llm_calls": []})
        return [self._read[each] for each in ids if each in self._read]

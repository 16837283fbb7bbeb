"""Find the traces that came before one in its conversation."""

import math
from datetime import datetime
from functools import lru_cache

from goldtrace_collector.services import Services
from goldtrace_collector.store.trace_filter import TraceFilter, epoch_ns
from goldtrace_curation.turns import MAX_EARLIER_TURNS
from goldtrace_schemas.trace import Trace

_MOST_TRACES_KEPT = 2000


class EarlierTraces:
    """A `FindEarlier` that lists a conversation and reads a trace once, for all later turns."""

    def __init__(self, services: Services, project: str) -> None:
        self._traces = services.traces
        self._project = project
        self._read: dict[str, Trace] = {}
        self._listed = lru_cache(_MOST_TRACES_KEPT)(self._list)

    def __call__(self, trace: Trace) -> list[Trace]:
        ids = [each for each in self._ids_before(trace) if each != trace.trace_id]
        if len(self._read) > _MOST_TRACES_KEPT:
            self._read.clear()
        unread = [each for each in ids if each not in self._read]
        for trace_id, found in self._traces.each(self._project, unread):
            if found:
                self._read[trace_id] = found.model_copy(update={"spans": [], "llm_calls": []})
        return [self._read[each] for each in ids if each in self._read]

    def _ids_before(self, trace: Trace) -> list[str]:
        turns = self._listed(trace.conversation, trace.workflow, None)
        if len(turns) > MAX_EARLIER_TURNS:  # Only the newest turns of this conversation are listed.
            turns = self._listed(trace.conversation, trace.workflow, trace.started_at)
        until = epoch_ns(trace.started_at) if trace.started_at else math.inf
        return [trace_id for trace_id, start_ns in turns if start_ns < until]

    def _list(
        self, conversation: str | None, workflow: str | None, until: datetime | None
    ) -> list[tuple[str, int]]:
        """Give each turn's id and start, oldest first."""
        wanted = TraceFilter(
            conversation=conversation, workflow=workflow, until=until, limit=MAX_EARLIER_TURNS + 1
        )
        newest_first = self._traces.list(self._project, wanted)
        return [(each.trace_id, each.start_ns) for each in reversed(newest_first)]

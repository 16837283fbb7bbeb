"""The traces that a projector stored lately, so that a further span needs no reading back.

Only speed depends on this. The projector uses a trace from here only after the store has confirmed
that it holds exactly those spans.
"""

import threading
import time
from collections import OrderedDict

from goldtrace_collector.store.summaries import HeldTrace

_MOST_BYTES = 64 * 2**20
_LONGEST_SECONDS = 900


class RecentTraces:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: OrderedDict[tuple[str, str], tuple[HeldTrace, float]] = OrderedDict()
        self._bytes = 0

    def take(self, project: str, trace_id: str) -> HeldTrace:
        """Hand over the trace, or an empty one. It is the caller's until `keep` gets it back."""
        with self._lock:
            return self._remove((project, trace_id)) or HeldTrace(trace_id)

    def keep(self, project: str, trace: HeldTrace) -> None:
        if trace.size > _MOST_BYTES:
            return
        key, now = (project, trace.trace_id), time.monotonic()
        with self._lock:
            self._remove(key)
            self._kept[key] = trace, now
            self._bytes += trace.size
            while True:
                oldest, (_, kept_at) = next(iter(self._kept.items()))
                if self._bytes <= _MOST_BYTES and now - kept_at < _LONGEST_SECONDS:
                    return
                self._remove(oldest)

    def _remove(self, key: tuple[str, str]) -> HeldTrace | None:
        if key not in self._kept:
            return None
        trace, _ = self._kept.pop(key)
        self._bytes -= trace.size
        return trace

"""Summaries that the receiver makes for the projector of its own process.

The receiver has the spans in hand, where the projector would have to parse them again. Only speed
depends on this: the projector derives whatever it does not find here.
"""

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Sequence
from contextlib import suppress

from goldtrace_schemas.span import Span
from goldtrace_schemas.summary import TraceSummary
from goldtrace_traces.reading import summarize

# About 70 MB. Some are never taken, as when their spans go to another process's projector.
_MOST_KEPT = 50_000

# The keys are the project, the trace's id, and the sum of its spans' times of receipt.
Summaries = dict[tuple[str, str, int], TraceSummary]


def summaries_of(project: str, spans: Sequence[Span], received_ns: int) -> Summaries:
    traces = defaultdict(list)
    for span in spans:
        traces[span.trace_id].append(span)
    made = {}
    # The projector will meet the same failure, and deal with it.
    with suppress(Exception):
        for trace_id, its_spans in traces.items():
            # The root ends last. Without it, more spans are sure to follow.
            if all(span.parent_span_id for span in its_spans):
                continue
            made[project, trace_id, received_ns * len(its_spans)] = summarize(its_spans)
    return made


class EarlySummaries:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: OrderedDict[tuple[str, str, int], TraceSummary] = OrderedDict()

    def offer(self, made: Summaries) -> None:
        with self._lock:
            self._kept.update(made)
            while len(self._kept) > _MOST_KEPT:
                self._kept.popitem(last=False)

    def take(self, project: str, trace_id: str, receipt_sum: int) -> TraceSummary | None:
        """The summary of exactly the spans whose times of receipt add up to this."""
        with self._lock:
            return self._kept.pop((project, trace_id, receipt_sum), None)

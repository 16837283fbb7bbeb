"""The traces table: one summary a trace, derived from its spans."""

import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple, Self

from goldtrace_collector.log.span_rows import SpanRow, to_span
from goldtrace_collector.store.batching import key_batches
from goldtrace_collector.store.connection import Store
from goldtrace_collector.store.spans import Extent, extents, span_pages, whole_traces
from goldtrace_schemas.characters import whole_characters
from goldtrace_schemas.span import Span
from goldtrace_schemas.summary import TraceSummary
from goldtrace_traces.reading import READER_VERSION, summarize

logger = logging.getLogger(__name__)

_TEXT, _MAYBE_TEXT, _TEXTS = "String", "Nullable(String)", "Array(String)"
_COUNT, _MAYBE_NUMBER = "UInt64", "Nullable(Float64)"
SUMMARY_COLUMNS = {
    "trace_id": _TEXT,
    "start_ns": _COUNT,
    "workflow": _MAYBE_TEXT,
    "version": _MAYBE_TEXT,
    "input_preview": _TEXT,
    "output_preview": _TEXT,
    "error": _MAYBE_TEXT,
    "complete": "Bool",
    "latency_ms": _MAYBE_NUMBER,
    "input_tokens": _COUNT,
    "output_tokens": _COUNT,
    "cached_input_tokens": _COUNT,
    "cost_usd": _MAYBE_NUMBER,
    "models": _TEXTS,
    "user": _MAYBE_TEXT,
    "conversation": _MAYBE_TEXT,
    "tags": _TEXTS,
    "feedback_score": _MAYBE_NUMBER,
    "rollout": _MAYBE_TEXT,
    "rollout_arm": _MAYBE_TEXT,
    "rollout_share": _MAYBE_NUMBER,
    "rollout_canary": _MAYBE_TEXT,
    "rollout_unit": _MAYBE_TEXT,
    "rollout_failed": "Bool",
    "rollout_finished": "Bool",
    "span_count": _COUNT,
}
_BOOKKEEPING_COLUMNS = {
    "project": _TEXT,
    "revision": "UInt128",
    "reader_version": "UInt16",
    "received_ns": _COUNT,
    "projected_ns": _COUNT,
}
_REFRESHED_AT_ONCE = 1000
# A trace must fit in memory to be read, and one under a root that never ends has no bound.
MAX_SUMMARISED_SPANS = 50_000
MAX_SUMMARISED_WEIGHT = 400 * 2**20
_SAMPLED_SPANS = 500


class Derived(NamedTuple):
    summary: TraceSummary
    revision: int
    received_ns: int


class HeldTrace:
    """A trace's spans in memory, with the last received copy of each. They are parsed on demand."""

    __slots__ = ("_parsed", "_received", "_unparsed", "receipt_sum", "size", "trace_id")

    def __init__(self, trace_id: str) -> None:
        self.trace_id = trace_id
        self.receipt_sum = 0  # grows whenever the trace gains a span, or a later copy of one
        self.size = 0  # of the JSON, with an allowance for each span's objects
        self._received: dict[str, int] = {}
        self._unparsed: dict[str, SpanRow] = {}
        self._parsed: dict[str, Span] = {}

    def __len__(self) -> int:
        return len(self._received)

    def add(self, rows: Iterable[SpanRow]) -> Self:
        received = self._received
        for row in rows:
            span_id, received_ns = row.span_id, row.received_ns
            if (gain := received_ns - received.get(span_id, 0)) >= 0:
                received[span_id], self._unparsed[span_id] = received_ns, row
                self.receipt_sum += gain
                self.size += len(row.json) + row.repeated_weight + 1000
        return self

    def derive(self, ready_made: TraceSummary | None = None) -> Derived:
        first_ns = min(self._received.values())
        try:
            for span_id in [] if ready_made else list(self._unparsed):
                self._parsed[span_id] = to_span(self._unparsed[span_id])
                del self._unparsed[span_id]
            summary = ready_made or summarize(list(self._parsed.values()))
        except Exception as error:
            # One odd trace must not hold up the rest. Its spans are kept for a later reader.
            logger.exception("Trace %s could not be read", self.trace_id)
            problem = f"Goldtrace could not read this trace ({type(error).__name__})."
            summary = TraceSummary(self.trace_id, first_ns, error=problem, span_count=len(self))
        return Derived(summary, _revision(self.receipt_sum), first_ns)


def is_too_long(spans: int, weight: int) -> bool:
    return spans > MAX_SUMMARISED_SPANS or weight > MAX_SUMMARISED_WEIGHT


def derive_stored(
    store: Store,
    project: str,
    trace_ids: Iterable[str],
    keep: Callable[[HeldTrace], None] = lambda trace: None,
) -> dict[str, Derived]:
    """Read the traces back in bounded memory. `keep` is offered each that was read whole."""
    derived, measured = {}, extents(store, project, sorted(trace_ids))
    for trace_id, extent in list(measured.items()):
        if is_too_long(extent.spans, extent.weight):
            derived[trace_id] = _from_sample(store, project, trace_id, measured.pop(trace_id))
    for trace_id, rows in whole_traces(store, project, measured):
        if held := HeldTrace(trace_id).add(rows):
            derived[trace_id] = held.derive()
            keep(held)
    return derived


def sample_of(store: Store, project: str, trace_id: str) -> list[SpanRow]:
    """Read some spans of a trace that is too long to read whole."""
    return next(span_pages(store, project, [trace_id], _SAMPLED_SPANS), {}).get(trace_id, [])


def too_long_error() -> str:
    return (
        f"This trace has over {MAX_SUMMARISED_SPANS:,} spans, or would take over "
        f"{MAX_SUMMARISED_WEIGHT // 2**20} MiB to read, which is too much to add up. "
        "Start a trace for each run, rather than keeping one span open."
    )


def _from_sample(store: Store, project: str, trace_id: str, extent: Extent) -> Derived:
    """Keep the labels by which a trace is found and deleted, and claim no totals."""
    sample = HeldTrace(trace_id).add(sample_of(store, project, trace_id))
    seen = sample.derive().summary if sample else TraceSummary(trace_id)
    summary = TraceSummary(
        trace_id,
        start_ns=seen.start_ns,
        user=seen.user,
        conversation=seen.conversation,
        error=too_long_error(),
        complete=False,
        span_count=extent.spans,
    )
    return Derived(summary, _revision(extent.receipt_sum), extent.first_received_ns)


def _revision(receipts: int) -> int:
    return receipts << 16 | READER_VERSION


def write_summaries(
    store: Store,
    project: str,
    derived: Mapping[str, Derived],
    projected_ns: Mapping[str, int] | None = None,
) -> None:
    if not derived:
        return
    summaries, revisions, received_ns = map(list, zip(*derived.values(), strict=True))
    now, earlier = time.time_ns(), projected_ns or {}
    columns: list[list[Any]] = [
        [project] * len(derived),
        revisions,
        [READER_VERSION] * len(derived),
        received_ns,
        [earlier.get(trace_id, now) for trace_id in derived],
    ]
    for name, kind in SUMMARY_COLUMNS.items():
        columns.append(_fitted(kind, list(map(attrgetter(name), summaries))))
    store.insert("traces", _BOOKKEEPING_COLUMNS | SUMMARY_COLUMNS, columns)


def derive_again(store: Store, project: str, trace_ids: Sequence[str]) -> None:
    """Summarises stored traces anew, without making them look newly ingested."""
    for batch in key_batches(trace_ids):
        projected = store.query(
            "SELECT trace_id, max(projected_ns) FROM traces "
            "WHERE project = %(project)s AND trace_id IN %(trace_ids)s GROUP BY trace_id",
            {"project": project, "trace_ids": batch},
        )
        projected_ns = {row[0]: row[1] for row in projected}
        write_summaries(store, project, derive_stored(store, project, batch), projected_ns)


def refresh_outdated(store: Store) -> bool:
    """Derives again some summaries that an older reader made. True if there may be more."""
    outdated = f"reader_version < {READER_VERSION}"
    if not store.query(f"SELECT 1 FROM traces WHERE {outdated} LIMIT 1"):
        return False
    found = store.query(
        "SELECT project, groupArray(trace_id) FROM (SELECT project, trace_id FROM traces FINAL "
        f"WHERE {outdated} LIMIT {_REFRESHED_AT_ONCE}) GROUP BY project"
    )
    for project, trace_ids in found:
        derive_again(store, project, trace_ids)
    return sum(len(trace_ids) for _, trace_ids in found) == _REFRESHED_AT_ONCE


def _fitted(kind: str, values: list[Any]) -> list[Any]:
    """Values come from apps, and one that its column refuses would stop the whole batch."""
    if kind in (_TEXT, _MAYBE_TEXT):
        return [value and whole_characters(value) for value in values]
    if kind == _TEXTS:
        return [[whole_characters(text) for text in texts] for texts in values]
    if kind == _COUNT and not 0 <= min(values) <= max(values) < 2**64:
        return [min(max(value, 0), 2**64 - 1) for value in values]
    return values

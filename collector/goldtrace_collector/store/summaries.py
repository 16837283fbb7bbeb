"""The traces table: one summary a trace, derived from its spans."""

import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

from goldtrace_collector.log.span_events import SpanRow, storable, to_span
from goldtrace_collector.store.batching import key_batches
from goldtrace_collector.store.connection import Store
from goldtrace_collector.store.spans import Extent, longer_than, read_spans, receipt_sum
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
# How many traces are read back from the store, and so held in memory, at a time.
_READ_BACK_TRACES = 1000
# A trace is read again whenever it gains a span, and one under a root that never ends has no bound.
MAX_SUMMARISED_SPANS = 50_000
_SAMPLED_SPANS = 500


class Derived(NamedTuple):
    summary: TraceSummary
    revision: int
    received_ns: int


def derive(
    traces: Mapping[str, list[SpanRow]],
    ready_made: Callable[[str, int], TraceSummary | None] = lambda trace_id, receipts: None,
) -> dict[str, Derived]:
    derived = {}
    for trace_id, rows in traces.items():
        receipts = receipt_sum(rows)
        derived[trace_id] = Derived(
            ready_made(trace_id, receipts) or _summary(trace_id, rows),
            revision=_revision(receipts),
            received_ns=min(map(itemgetter("received_ns"), rows)),
        )
    return derived


def derive_stored(store: Store, project: str, trace_ids: Iterable[str]) -> dict[str, Derived]:
    derived: dict[str, Derived] = {}
    for batch in key_batches(trace_ids, _READ_BACK_TRACES):
        too_long = longer_than(store, project, batch, MAX_SUMMARISED_SPANS)
        derived |= derive(read_spans(store, project, (t for t in batch if t not in too_long)))
        for trace_id, extent in too_long.items():
            derived[trace_id] = _from_sample(store, project, trace_id, extent)
    return derived


def sample_if_too_long(
    store: Store, project: str, trace_id: str, spans: int
) -> list[SpanRow] | None:
    if spans <= MAX_SUMMARISED_SPANS:
        return None
    return read_spans(store, project, [trace_id], _SAMPLED_SPANS).get(trace_id)


def too_long_error() -> str:
    return (
        f"This trace has over {MAX_SUMMARISED_SPANS:,} spans, too many to add up. "
        "Start a trace for each run, rather than keeping one span open."
    )


def _from_sample(store: Store, project: str, trace_id: str, extent: Extent) -> Derived:
    """Keeps the labels by which a trace is found and deleted, and claims no totals."""
    sample = sample_if_too_long(store, project, trace_id, extent.spans)
    seen = _summary(trace_id, sample) if sample else TraceSummary(trace_id, start_ns=0)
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
        f"WHERE {outdated} LIMIT {_READ_BACK_TRACES}) GROUP BY project"
    )
    for project, trace_ids in found:
        derive_again(store, project, trace_ids)
    return sum(len(trace_ids) for _, trace_ids in found) == _READ_BACK_TRACES


def _summary(trace_id: str, rows: list[SpanRow]) -> TraceSummary:
    try:
        return summarize([to_span(row) for row in rows])
    except Exception as error:
        # One odd trace must not hold up the rest. Its spans are kept for a later reader.
        logger.exception("Trace %s could not be read", trace_id)
        return TraceSummary(
            trace_id,
            start_ns=rows[0]["received_ns"],
            error=f"Goldtrace could not read this trace ({type(error).__name__}).",
            span_count=len(rows),
        )


def _fitted(kind: str, values: list[Any]) -> list[Any]:
    """Values come from apps, and one that its column refuses would stop the whole batch."""
    if kind in (_TEXT, _MAYBE_TEXT):
        return [value and storable(value) for value in values]
    if kind == _TEXTS:
        return [[storable(text) for text in texts] for texts in values]
    if kind == _COUNT and not 0 <= min(values) <= max(values) < 2**64:
        return [min(max(value, 0), 2**64 - 1) for value in values]
    return values

"""The spans table: every span whole, and each counted once however often it was stored."""

from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from typing import Any, NamedTuple, cast

from goldtrace_collector.log.span_events import SpanRow
from goldtrace_collector.store.batching import key_batches
from goldtrace_collector.store.connection import Store

_COLUMNS = {
    name: "UInt64" if kind is int else "String" for name, kind in SpanRow.__annotations__.items()
}
_OF_TRACES = "FROM spans WHERE project = %(project)s AND trace_id IN %(trace_ids)s"
# Past a few ids the bloom filter rules nothing out, and testing it costs more than reading.
_BLOOM_FILTER_IDS = 50
PAGE_SPANS = 10_000


class Extent(NamedTuple):
    """Of one trace's distinct spans."""

    spans: int
    receipt_sum: int
    first_received_ns: int


def insert_spans(store: Store, rows: Sequence[SpanRow]) -> None:
    store.insert("spans", _COLUMNS, [list(map(itemgetter(name), rows)) for name in _COLUMNS])


def read_spans(
    store: Store, project: str, trace_ids: Iterable[str], sample: int | None = None
) -> dict[str, list[SpanRow]]:
    limit = "" if sample is None else f"ORDER BY project, trace_id, span_id LIMIT {sample:d}"
    rows = [
        _row(values)
        for batch in key_batches(trace_ids)
        for values in store.query(
            f"SELECT {', '.join(_COLUMNS)} {_OF_TRACES} {limit} {_settings(batch)}",
            {"project": project, "trace_ids": batch},
            binary=["json"],
        )
    ]
    return by_trace(rows)


def span_pages(
    store: Store, project: str, trace_ids: list[str]
) -> Iterator[dict[str, list[SpanRow]]]:
    """Like `read_spans`, in bounded memory: a long trace goes on in the next page."""
    after = ("", "")
    while trace_ids:
        found = store.query(
            f"SELECT {', '.join(_COLUMNS)} {_OF_TRACES} "
            "AND (trace_id > %(trace)s OR (trace_id = %(trace)s AND span_id > %(span)s)) "
            "ORDER BY project, trace_id, span_id, received_ns DESC LIMIT 1 BY trace_id, span_id "
            f"LIMIT {PAGE_SPANS} {_settings(trace_ids)}",
            {"project": project, "trace_ids": trace_ids, "trace": after[0], "span": after[1]},
            binary=["json"],
        )
        rows = list(map(_row, found))
        yield by_trace(rows)
        if len(rows) < PAGE_SPANS:
            return
        after = rows[-1]["trace_id"], rows[-1]["span_id"]


def _row(values: Sequence[Any]) -> SpanRow:
    return cast(SpanRow, dict(zip(_COLUMNS, values, strict=True)))


def longer_than(store: Store, project: str, trace_ids: list[str], spans: int) -> dict[str, Extent]:
    """Reads keys only."""
    found = store.query(
        "SELECT trace_id, count(), sum(toUInt128(received)), min(received) FROM "
        f"(SELECT trace_id, max(received_ns) AS received {_OF_TRACES} GROUP BY trace_id, span_id) "
        f"GROUP BY trace_id HAVING count() > {spans:d} {_settings(trace_ids)}",
        {"project": project, "trace_ids": trace_ids},
    )
    return {trace_id: Extent(*extent) for trace_id, *extent in found}


def by_trace(rows: Iterable[SpanRow]) -> dict[str, list[SpanRow]]:
    """One project's rows by trace id, with the last received copy of each span."""
    traces: dict[str, dict[str, SpanRow]] = {}
    for row in rows:
        spans = traces.setdefault(row["trace_id"], {})
        other = spans.get(row["span_id"])
        if other is None or other["received_ns"] <= row["received_ns"]:
            spans[row["span_id"]] = row
    return {trace_id: list(spans.values()) for trace_id, spans in traces.items()}


def receipt_sum(rows: Iterable[SpanRow]) -> int:
    """Grows whenever a trace gains a span or a later copy of one."""
    return sum(map(itemgetter("received_ns"), rows))


def differing_from_store(store: Store, project: str, traces: dict[str, list[SpanRow]]) -> list[str]:
    """Those of the traces for which the store holds other rows than the given ones."""
    return [
        trace_id
        for batch in key_batches(traces)
        for trace_id, stored_sum in store.query(
            f"SELECT trace_id, sum(received_ns) {_OF_TRACES} GROUP BY trace_id {_settings(batch)}",
            {"project": project, "trace_ids": batch},
        )
        if stored_sum != receipt_sum(traces[trace_id]) % 2**64
    ]


def _settings(trace_ids: list[str]) -> str:
    return f"SETTINGS use_skip_indexes = {int(len(trace_ids) <= _BLOOM_FILTER_IDS)}"

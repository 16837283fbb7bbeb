"""The spans table: each span with its base, and counted once however often it was stored."""

import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

from goldtrace_collector.log.span_rows import SpanRow, with_bases
from goldtrace_collector.store.batching import batches_by_size, key_batches
from goldtrace_collector.store.connection import Parameters, Store

_INSERTED = ["project", "trace_id", "span_id", "base_id", "received_ns", "repeated_weight", "json"]
_NUMBERS = struct.Struct("<QQ")
_ROWS = "FROM spans WHERE project = %(project)s AND trace_id IN %(trace_ids)s"
_OF_TRACES = f"{_ROWS} AND base_id != span_id"
_OF_BASES = f"{_ROWS} AND base_id = span_id AND span_id IN %(base_ids)s"
_WEIGHT = "max(weight + repeated_weight)"
_AFTER = "(trace_id, span_id) > %(after)s"
_IN_PAGE = f"AND {_AFTER} AND (trace_id, span_id) <= %(last)s"
# Past a few ids the bloom filter rules nothing out, and testing it costs more than reading.
_BLOOM_FILTER_IDS = 50
# A page of spans holds at most this many, and at most this weight unless it is one span.
PAGE_SPANS = 10_000
PAGE_WEIGHT = 32 * 2**20


class Extent(NamedTuple):
    """Of one trace's distinct spans. Weight is about the bytes that they take once parsed."""

    spans: int
    weight: int
    receipt_sum: int
    first_received_ns: int


def insert_spans(store: Store, rows: Sequence[SpanRow]) -> None:
    """No two rows may be of one span. Their bases go in the same insert."""
    stored = {}
    for project, received_ns, trace_id, span_id, text, base, repeated_weight in rows:
        base_id = base.id if base else ""
        stored[project, trace_id, span_id] = received_ns, base_id, repeated_weight, text
        if base:
            stored[project, trace_id, base_id] = received_ns, base_id, 0, base.json
    # Writing ClickHouse's RowBinary by hand copies each span's JSON once, and not thrice. Rows
    # that come in the table's order spare ClickHouse another copy.
    pieces: list[bytes] = []
    for key in sorted(stored):
        received_ns, base_id, repeated_weight, text = stored[key]
        pieces += map(_with_length, (*key, base_id))
        pieces += (_NUMBERS.pack(received_ns, repeated_weight), _varint(len(text)), text)
    store.insert_encoded("spans", _INSERTED, b"".join(pieces))


def _with_length(text: str) -> bytes:
    encoded = text.encode()
    return _varint(len(encoded)) + encoded


@lru_cache(maxsize=8192)
def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def extents(store: Store, project: str, trace_ids: Iterable[str]) -> dict[str, Extent]:
    """Measure the traces without reading their text. Unknown ids are left out."""
    wanted = list(trace_ids)
    found = {
        trace_id: Extent(*extent)
        for batch in key_batches(wanted)
        for trace_id, *extent in store.query(
            "SELECT trace_id, count(), sum(heaviest), sum(toUInt128(received)), min(received) FROM "
            f"(SELECT trace_id, max(received_ns) AS received, {_WEIGHT} AS heaviest "
            f"{_OF_TRACES} GROUP BY trace_id, span_id) GROUP BY trace_id {_settings(batch)}",
            {"project": project, "trace_ids": batch},
        )
    }
    return {trace_id: found[trace_id] for trace_id in wanted if trace_id in found}


def whole_traces(
    store: Store, project: str, measured: Mapping[str, Extent]
) -> Iterator[tuple[str, Iterable[SpanRow]]]:
    """Read the traces in the given order, a page at a time. Use each before taking the next."""
    for group in batches_by_size(measured, lambda each: measured[each].weight, PAGE_WEIGHT):
        if measured[group[0]].weight > PAGE_WEIGHT:
            pages = span_pages(store, project, group)
            yield group[0], (row for page in pages for rows in page.values() for row in rows)
            continue
        found = _read(store, project, group)
        yield from ((each, found.pop(each, [])) for each in group)


def span_pages(
    store: Store, project: str, trace_ids: list[str], page_spans: int | None = None
) -> Iterator[dict[str, list[SpanRow]]]:
    """Read spans in the order of their ids. A long trace goes on in the next page."""
    after, limit = ("", ""), page_spans or PAGE_SPANS
    while trace_ids:
        keys = store.query(
            f"SELECT trace_id, span_id, {_WEIGHT} {_OF_TRACES} AND {_AFTER} "
            f"GROUP BY trace_id, span_id ORDER BY trace_id, span_id LIMIT {limit:d} "
            f"{_settings(trace_ids)}",
            {"project": project, "trace_ids": trace_ids, "after": after},
        )
        for page in batches_by_size(keys, itemgetter(2), PAGE_WEIGHT):
            last = page[-1][0], page[-1][1]
            of_page = list({trace_id for trace_id, *_ in page})
            yield _read(store, project, of_page, _IN_PAGE, {"after": after, "last": last})
            after = last
        if len(keys) < limit:
            return


def _read(
    store: Store,
    project: str,
    trace_ids: list[str],
    where: str = "",
    bound: Parameters | None = None,
) -> dict[str, list[SpanRow]]:
    """Read the spans, and then only the bases that they name, since replaced ones stay behind."""
    parameters = {"project": project, "trace_ids": trace_ids, **(bound or {})}

    def latest(rows: str, **more: Any) -> Sequence[Sequence[Any]]:
        return store.query(
            f"SELECT project, received_ns, trace_id, span_id, json, base_id, repeated_weight "
            f"{rows} ORDER BY received_ns DESC LIMIT 1 BY trace_id, span_id "
            f"{_settings(trace_ids)}",
            parameters | more,
            binary=["json"],
        )

    def read() -> list[SpanRow]:
        spans = latest(f"{_OF_TRACES} {where}")
        named = key_batches(base_id for *_, base_id, _ in spans if base_id)
        bases = [row for batch in named for row in latest(_OF_BASES, base_ids=batch)]
        return list(with_bases([*bases, *spans]))

    # A purge between the two queries takes a base away, and a second try finds no spans either.
    rows = read()
    return by_trace(read() if any(map(SpanRow.lacks_base, rows)) else rows)


def by_trace(rows: Iterable[SpanRow]) -> dict[str, list[SpanRow]]:
    """One project's rows by trace id, with the last received copy of each span."""
    traces: dict[str, dict[str, SpanRow]] = {}
    for row in rows:
        spans = traces.setdefault(row.trace_id, {})
        other = spans.get(row.span_id)
        if other is None or other.received_ns <= row.received_ns:
            spans[row.span_id] = row
    return {trace_id: list(spans.values()) for trace_id, spans in traces.items()}


def stored_receipts(store: Store, project: str, trace_ids: Iterable[str]) -> dict[str, int]:
    """Add up the times of receipt of each trace's rows, modulo 2**64. Quicker than `extents`."""
    return {
        row[0]: row[1]
        for batch in key_batches(trace_ids)
        for row in store.query(
            f"SELECT trace_id, sum(received_ns) {_OF_TRACES} GROUP BY trace_id "
            f"{_settings(batch)}, max_threads = 1",
            {"project": project, "trace_ids": batch},
        )
    }


def _settings(trace_ids: list[str]) -> str:
    return f"SETTINGS use_skip_indexes = {int(len(trace_ids) <= _BLOOM_FILTER_IDS)}"

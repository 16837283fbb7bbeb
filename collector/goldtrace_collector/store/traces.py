"""Reading traces. Every read passes through `TraceStore.visible`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from goldtrace_collector.log.span_rows import SpanRow, to_span
from goldtrace_collector.store.batching import key_batches
from goldtrace_collector.store.connection import Parameters, Store
from goldtrace_collector.store.spans import extents, whole_traces
from goldtrace_collector.store.summaries import (
    SUMMARY_COLUMNS,
    is_too_long,
    sample_of,
    too_long_error,
)
from goldtrace_collector.store.tombstones import OF_HIDDEN_TRACE
from goldtrace_collector.store.trace_filter import TraceFilter, search_condition
from goldtrace_schemas.errors import GoldtraceError, NotFoundError
from goldtrace_schemas.summary import TraceSummary
from goldtrace_schemas.trace import Trace
from goldtrace_traces.reading import read_trace

Summaries = list[TraceSummary]
_Position = tuple[int, str]

_TRACE_ID_DIGITS = 32
_SUMMARY = ", ".join(SUMMARY_COLUMNS)
_CURSOR = re.compile(r"([0-9]{1,20})-([0-9a-f]{32})")
_MOST_CANDIDATES = 3000
_SEARCHED_FIRST = 250
_CURRENT_ROWS = (
    "SELECT * FROM traces PREWHERE project = %(project)s AND trace_id IN %(ids)s "
    "ORDER BY revision DESC, written_at DESC LIMIT 1 BY trace_id"
)


class TraceStore:
    def __init__(self, store: Store) -> None:
        self._store = store

    def visible(self, project: str) -> tuple[str, dict[str, Any]]:
        """The condition for the rows of `traces` that a project may see, and its parameters."""
        # Feedback can arrive before the spans that it is about.
        return "project = %(project)s AND span_count > 0", {"project": project}

    def select(
        self,
        project: str,
        columns: str,
        where: str = "true",
        parameters: Parameters | None = None,
        then: str = "",
    ) -> Sequence[Sequence[Any]]:
        """Any query over the current summaries. `then` holds GROUP BY, ORDER BY or LIMIT."""
        visible, bound = self.visible(project)
        return self._store.query(
            f"SELECT {columns} FROM traces FINAL WHERE ({visible}) AND ({where}) {then}",
            {**(parameters or {}), **bound},
        )

    def input_previews(self, project: str, trace_ids: Iterable[str]) -> dict[str, str]:
        """By whole id. Unknown ids are left out."""
        rows = self._among(project, trace_ids, "trace_id, input_preview")
        return {row[0]: row[1] for row in rows}

    def count(self, project: str) -> tuple[int, int]:
        """Distinct traces, and their distinct spans."""
        ((traces, spans),) = self.select(project, "count(), sum(span_count)")
        return traces, spans

    def resolve(self, project: str, trace_id: str) -> str:
        """The whole id of the one trace whose id starts like this."""
        found = self.select(
            project,
            "trace_id",
            "startsWith(trace_id, %(prefix)s)",
            {"prefix": trace_id.strip().lower() or "none"},
            "LIMIT 2",
        )
        if not found:
            raise _unknown(trace_id)
        if len(found) > 1:
            raise GoldtraceError(f"Several trace ids start with {trace_id}. Give more digits.")
        return str(found[0][0])

    def get(self, project: str, trace_id: str) -> Trace:
        """Takes a whole id or a unique prefix."""
        is_whole = len(trace_id) == _TRACE_ID_DIGITS
        whole_id = trace_id.lower() if is_whole else self.resolve(project, trace_id)
        if trace := self.get_many(project, [whole_id]).get(whole_id):
            return trace
        raise _unknown(trace_id)

    def get_many(self, project: str, trace_ids: Iterable[str]) -> dict[str, Trace]:
        """By whole id, in the order asked for. Unknown ids are left out. For many, use `each`."""
        return {trace_id: trace for trace_id, trace in self.each(project, trace_ids) if trace}

    def each(self, project: str, trace_ids: Iterable[str]) -> Iterator[tuple[str, Trace | None]]:
        """Read traces in the order asked for and in bounded memory. An unknown id gives None."""
        for batch in key_batches(trace_ids):
            visible = {trace_id for (trace_id,) in self._among(project, batch, "trace_id")}
            measured = extents(self._store, project, (each for each in batch if each in visible))
            fitting = {k: v for k, v in measured.items() if not is_too_long(v.spans, v.weight)}
            read = whole_traces(self._store, project, fitting)
            for trace_id in batch:
                if trace_id in fitting:
                    spans = [to_span(row) for row in next(read)[1]]
                    yield trace_id, read_trace(spans) if spans else None
                else:
                    sample = trace_id in measured and sample_of(self._store, project, trace_id)
                    yield trace_id, _from_sample(sample) if sample else None

    def list(self, project: str, wanted: TraceFilter | None = None) -> Summaries:
        """One page, newest first. `page_cursor` of its last trace asks for the next."""
        wanted = wanted or TraceFilter()
        where, parameters = wanted.conditions()
        before = _position(wanted.cursor) if wanted.cursor else None
        found: dict[str, TraceSummary] = {}
        for candidates in self._candidates(project, wanted):
            trace_ids = [trace_id for _, trace_id in candidates]
            current = self._among(project, trace_ids, _SUMMARY, where, parameters)
            for summary in map(_summary, current):
                if not before or _position_of(summary) < before:
                    found[summary.trace_id] = summary
            # A trace that has gained its root may now start before others that are yet to be read.
            if sum(_position_of(each) >= candidates[-1] for each in found.values()) >= wanted.limit:
                break
        return sorted(found.values(), key=_position_of, reverse=True)[: wanted.limit]

    def follow(
        self,
        project: str,
        cursor: str,
        settled_ns: int,
        limit: int = 100,
        where: str = "true",
        parameters: Parameters | None = None,
    ) -> tuple[Summaries, str]:
        """Traces in the order that they were projected, and the cursor to go on from.

        `arrival_cursor` gives the first. A trace comes again if it gains a span or is redelivered.
        No insert from before `settled_ns` may be under way, or the cursor would pass it.
        """
        rows = self.select(
            project,
            f"projected_ns, {_SUMMARY}",
            f"(projected_ns, trace_id) > %(after)s AND projected_ns <= %(settled)s AND ({where})",
            {**(parameters or {}), "after": _position(cursor), "settled": settled_ns},
            f"ORDER BY projected_ns, trace_id LIMIT {limit:d}",
        )
        following = _cursor((rows[-1][0], rows[-1][1])) if rows else cursor
        return [_summary(row[1:]) for row in rows], following

    def _among(
        self,
        project: str,
        trace_ids: Iterable[str],
        columns: str,
        where: str = "true",
        parameters: Parameters | None = None,
    ) -> Iterator[Sequence[Any]]:
        """Like `select`, for known ids. FINAL would read their neighbours in every part too."""
        visible, bound = self.visible(project)
        for batch in key_batches(trace_ids):
            yield from self._store.query(
                f"SELECT {columns} FROM ({_CURRENT_ROWS}) WHERE ({visible}) AND ({where})",
                {**(parameters or {}), **bound, "ids": batch},
            )

    def _candidates(self, project: str, wanted: TraceFilter) -> Iterator[Sequence[_Position]]:
        """Matching rows, newest first, superseded ones among them.

        Sorting those out for the few rows of the page alone keeps a listing quick in a large table.
        """
        where, parameters = wanted.conditions()
        before = _position(wanted.cursor) if wanted.cursor else None
        if wanted.search:
            in_json, search_parameters = search_condition(wanted.search)
            parameters |= search_parameters | {"project": project}
            matching = f"SELECT trace_id FROM spans WHERE project = %(project)s AND {in_json}"
            # The newest traces often fill the page, which spares reading every span.
            newest, more = self._newest(project, where, parameters, before, _SEARCHED_FIRST)
            if newest:
                among = {"ids": [trace_id for _, trace_id in newest]}
                hits = self._store.query(f"{matching} AND trace_id IN %(ids)s", parameters | among)
                found = {trace_id for (trace_id,) in hits}
                if found:
                    yield [position for position in newest if position[1] in found]
            if not more:
                return
            before, where = newest[-1], f"{where} AND trace_id IN ({matching})"
        size, more = wanted.limit + wanted.limit // 4 + 1, True
        # If a first try falls short, a bulk deletion may have left many rows to step over.
        undeleted = f"{where} AND NOT ({OF_HIDDEN_TRACE})"
        while more:
            positions, more = self._newest(project, where, parameters, before, size)
            where = undeleted
            if positions:
                yield positions
                before, size = positions[-1], min(size * 4, _MOST_CANDIDATES)

    def _newest(
        self, project: str, where: str, parameters: Parameters, before: _Position | None, size: int
    ) -> tuple[Sequence[_Position], bool]:
        """Distinct positions, and whether there may be more."""
        visible, bound = self.visible(project)
        rows = self._store.query(
            f"SELECT start_ns, trace_id FROM traces WHERE ({visible}) AND {where} "
            + ("AND (start_ns, trace_id) < %(before)s " if before else "")
            + f"ORDER BY start_ns DESC, trace_id DESC LIMIT {size}",
            {**parameters, **bound, "before": before},
        )
        return [*dict.fromkeys((row[0], row[1]) for row in rows)], len(rows) == size


def page_cursor(last: TraceSummary) -> str:
    return _cursor(_position_of(last))


def arrival_cursor(since_ns: int) -> str:
    return _cursor((since_ns, "0" * _TRACE_ID_DIGITS))


def _cursor(position: _Position) -> str:
    return f"{position[0]}-{position[1]}"


def _position(cursor: str) -> _Position:
    if match := _CURSOR.fullmatch(cursor):
        return int(match[1]), match[2]
    raise GoldtraceError(f"{cursor!r} is not a cursor. Pass the one that the last page gave.")


def _position_of(summary: TraceSummary) -> _Position:
    return summary.start_ns, summary.trace_id


def _summary(row: Sequence[Any]) -> TraceSummary:
    return TraceSummary(**dict(zip(SUMMARY_COLUMNS, row, strict=True)))


def _from_sample(rows: list[SpanRow]) -> Trace:
    """Like its summary, it has some labels and claims no totals."""
    seen, error = read_trace([to_span(row) for row in rows]), too_long_error()
    return Trace(
        trace_id=seen.trace_id,
        started_at=seen.started_at,
        user=seen.user,
        conversation=seen.conversation,
        error=error,
        complete=False,
        replayable=False,
        not_replayable_reason=error,
        spans=seen.spans,
    )


def _unknown(trace_id: str) -> NotFoundError:
    return NotFoundError(f"No trace has the id {trace_id}. `goldtrace traces list` shows the ids.")

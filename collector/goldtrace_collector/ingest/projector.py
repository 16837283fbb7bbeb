"""Moves events from the log into the store, and commits only behind what is on disk."""

import hashlib
import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

from goldtrace_collector.ingest.early_summaries import EarlySummaries
from goldtrace_collector.ingest.gathering import BATCH_BYTES, POLL_SECONDS, Gatherer
from goldtrace_collector.ingest.recent_traces import RecentTraces
from goldtrace_collector.log.base import Consumer, Entry, EventLog, Record, Stream
from goldtrace_collector.log.deletion_ledger import deleted_among
from goldtrace_collector.log.ledger import Ledger
from goldtrace_collector.log.span_events import decode_spans
from goldtrace_collector.log.span_rows import SpanRow
from goldtrace_collector.metrics import Metrics
from goldtrace_collector.store.connection import Store
from goldtrace_collector.store.content import ContentStore, decode_content
from goldtrace_collector.store.spans import by_trace, insert_spans, stored_receipts
from goldtrace_collector.store.summaries import derive_stored, is_too_long, write_summaries
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.events import NewerEventError, UnreadableEventError, encode_event
from goldtrace_schemas.retrying import Backoff

logger = logging.getLogger(__name__)

PROJECTED_STREAMS = (Stream.SPANS, Stream.CONTENT)

_LONGEST_RETRY_SECONDS = 4
_FOREIGN = "Another program wrote this message."


class ProjectorStoppedError(GoldtraceError):
    status = 503


@dataclass
class _Projection:
    decode: Callable[[bytes], Sequence[Any]]
    apply: Callable[[Sequence[Any]], None]
    unreadable_run: int = 0


class Projector:
    def __init__(
        self,
        log: EventLog,
        ledger: Ledger,
        store: Store,
        content: ContentStore,
        metrics: Metrics,
        max_unreadable_run: int,
    ) -> None:
        self._log = log
        self._ledger = ledger
        self._store = store
        self._metrics = metrics
        self._max_unreadable_run = max_unreadable_run
        self._projections = {
            Stream.SPANS: _Projection(decode_spans, self._apply_spans),
            Stream.CONTENT: _Projection(lambda event: [decode_content(event)], content.apply),
        }
        self.early = EarlySummaries()
        self._recent = RecentTraces()
        # Why a stream is not being projected just now.
        self.problems: dict[Stream, str] = {}

    def run(self, stream: Stream, stopping: threading.Event) -> None:
        """Follows a stream until told to stop, retrying for as long as the log or store fails."""
        pauses = Backoff(0.2, _LONGEST_RETRY_SECONDS)
        while not stopping.is_set():
            try:
                # A new consumer is handed again whatever the last one did not commit.
                with closing(self._log.consumer(stream)) as consumer:
                    gatherer = Gatherer(consumer, stopping)
                    while not stopping.is_set():
                        self._step(stream, consumer, gatherer.batch())
                        self.problems.pop(stream, None)
                        pauses.reset()
            except ProjectorStoppedError as error:
                self._metrics.stopped.set(1)
                self._report(stream, error)
                return
            except Exception as error:
                self._metrics.retries.inc()
                self._report(stream, error)
                stopping.wait(pauses.next())

    def catch_up(self) -> None:
        """Projects all that the log holds, for a process in which `run` is not running."""
        for stream in PROJECTED_STREAMS:
            if self._log.lag(stream):
                with closing(self._log.consumer(stream)) as consumer:
                    while self._log.lag(stream):
                        self._step(stream, consumer, consumer.poll(POLL_SECONDS, BATCH_BYTES))

    def replay(self, stream: Stream) -> int:
        """Projects again every event that the log still holds, and says how many."""
        events = 0
        with closing(self._log.consumer(stream, from_start=True)) as consumer:
            while entries := consumer.poll(0, BATCH_BYTES):
                # The unreadable ones are the live projector's to divert.
                items, _ = self._decode(stream, entries)
                self._projections[stream].apply(items)
                events += len(entries)
        return events

    def project_event(self, stream: Stream, event: bytes) -> None:
        """Projects one event from outside the log, such as a dead letter."""
        if (projection := self._projections.get(stream)) is None:
            raise UnreadableEventError("It is no span and no content, so it can only be discarded.")
        projection.apply(projection.decode(event))

    def _step(self, stream: Stream, consumer: Consumer, entries: list[Entry]) -> None:
        """Project one batch, and commit it."""
        if not entries:
            return
        items, unreadable = self._decode(stream, entries)
        run = self._unreadable_run(stream, entries, unreadable)
        self._projections[stream].apply(items)
        if unreadable:
            self._divert(stream, [(entries[at], why) for at, why in unreadable.items()])
        consumer.commit()
        self._projections[stream].unreadable_run = run

    def _decode(self, stream: Stream, entries: list[Entry]) -> tuple[list[Any], dict[int, str]]:
        items: list[Any] = []
        unreadable = {}
        for at, entry in enumerate(entries):
            try:
                if entry.record.value is not None:
                    items += self._projections[stream].decode(entry.record.value)
            except UnreadableEventError as error:
                unreadable[at] = _FOREIGN if entry.foreign else str(error)
            except NewerEventError:
                if not entry.foreign:
                    raise
                unreadable[at] = _FOREIGN
        return items, unreadable

    def _unreadable_run(self, stream: Stream, batch: list[Entry], reasons: dict[int, str]) -> int:
        run = self._projections[stream].unreadable_run
        for at in range(len(batch)):
            # A run of our own events means a bad release. Others' must not be able to stop us.
            if batch[at].foreign:
                continue
            run = run + 1 if at in reasons else 0
            if run >= self._max_unreadable_run:
                raise ProjectorStoppedError(
                    f"The projector stopped at {run} unreadable {stream} events in a row, and the "
                    f"log keeps what follows. {reasons[at]} To set them aside as dead letters "
                    "instead, restart with a higher GOLDTRACE_MAX_UNREADABLE_RUN."
                )
        return run

    def _divert(self, stream: Stream, unreadable: list[tuple[Entry, str]]) -> None:
        letters = [dead_letter(stream, entry, reason) for entry, reason in unreadable]
        self._log.append(Stream.DEAD_LETTERS, letters)
        self._metrics.dead_letters.inc(len(letters))
        logger.warning(
            "Set aside %d unreadable %s events; see `goldtrace dead-letters`.", len(letters), stream
        )

    def _apply_spans(self, rows: Sequence[SpanRow]) -> None:
        """The only way that spans enter the store."""
        projects = defaultdict(list)
        for row in rows:
            projects[row.project].append(row)
        for project, its_rows in projects.items():
            traces = by_trace(its_rows)
            for trace_id in deleted_among(self._ledger, project, traces):
                del traces[trace_id]
            if traces:
                self._store_traces(project, traces)
        self._metrics.projected.inc(len(rows))

    def _store_traces(self, project: str, traces: dict[str, list[SpanRow]]) -> None:
        def insert() -> dict[str, int]:
            insert_spans(self._store, [row for rows in traces.values() for row in rows])
            # Looking only after the insert means that of two projectors with halves of one
            # trace, at least one sees both.
            return stored_receipts(self._store, project, traces)

        # ClickHouse works on another core meanwhile. The guess is nearly always right.
        with ThreadPoolExecutor(1) as beside:
            inserting = beside.submit(insert)
            derived, receipts = {}, {}
            for trace_id, rows in traces.items():
                held = self._recent.take(project, trace_id).add(rows)
                if not is_too_long(len(held), held.size):
                    ready_made = self.early.take(project, trace_id, held.receipt_sum)
                    derived[trace_id], receipts[trace_id] = (
                        held.derive(ready_made),
                        held.receipt_sum,
                    )
                    self._recent.keep(project, held)
        stored = inserting.result()
        unsure = [each for each in traces if stored.get(each) != receipts.get(each, -1) % 2**64]
        derived |= derive_stored(self._store, project, unsure, partial(self._recent.keep, project))
        write_summaries(self._store, project, derived)

    def _report(self, stream: Stream, error: Exception) -> None:
        if stream not in self.problems or isinstance(error, ProjectorStoppedError):
            expected = isinstance(error, GoldtraceError)
            logger.error("Cannot project %s: %s", stream, error, exc_info=not expected)
        self.problems[stream] = str(error)


def dead_letter(stream: Stream, entry: Entry, reason: str) -> Record:
    record = entry.record
    fields = {
        "stream": stream,
        "partition": entry.partition,
        "offset": entry.offset,
        "at_ns": time.time_ns(),
        "reason": reason,
        "weight": record.weight,
        "key": record.key,
        "value": record.value,
    }
    return letter_record(fields)


def letter_record(fields: dict[str, Any]) -> Record:
    """Named by content, so that a redelivery replaces the letter rather than adding one."""
    letter_id = hashlib.sha256(fields["value"] or b"").hexdigest()[:16]
    return Record(encode_event("dead_letter", fields), key=letter_id.encode())

"""What the HTTP and gRPC receivers share: limits, and the way to the log."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from google.protobuf.message import Message
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from goldtrace_collector.ingest.early_summaries import EarlySummaries
from goldtrace_collector.ingest.preparation import Export, Prepared, Preparer, Recipe
from goldtrace_collector.ingest.preparing_process import Answer, PreparingProcess
from goldtrace_collector.log.base import EventLog, Record, Stream
from goldtrace_collector.log.deletion_ledger import deleted_among
from goldtrace_collector.log.ledger import Ledger
from goldtrace_collector.log.span_events import without_traces
from goldtrace_collector.log.span_rows import storable
from goldtrace_collector.metrics import Metrics
from goldtrace_collector.settings import Role, Settings
from goldtrace_schemas.errors import GoldtraceError, TooLargeError, UnavailableError
from goldtrace_schemas.span import Span
from goldtrace_traces.otlp import Decoded, decode_logs, decode_traces
from goldtrace_traces.redaction import RedactionRules, Redactor, load_key

logger = logging.getLogger(__name__)

# An exporter gives a request ten seconds in all, so it must hear of trouble before that.
ANSWER_SECONDS = 8
RETRY_SECONDS = 1
SLOW_UPLOAD_SECONDS = 3
_WORKERS = 8
# A smaller request costs less to prepare here than to send to another process.
_APART_FROM_BYTES = 64 * 1024
# Decoded spans take many times their bytes, and each process decodes one request at a time.
_MOST_PROCESSES = 2
# How many times the largest request its spans may come to, as they are stored.
_MOST_GROWTH = 4


class BusyError(UnavailableError):
    status = 429


@dataclass(frozen=True)
class Signal:
    decode: Callable[[bytes, str], Decoded]
    response: Callable[..., Message]
    rejected_field: str

    def reply(self, accepted: Prepared) -> Message:
        if not accepted.rejected:
            return self.response()
        partial: dict[str, Any] = {
            self.rejected_field: accepted.rejected,
            "error_message": storable(accepted.reason),
        }
        return self.response(partial_success=partial)


TRACES = Signal(decode_traces, ExportTraceServiceResponse, "rejected_spans")
LOGS = Signal(decode_logs, ExportLogsServiceResponse, "rejected_log_records")


class Intake:
    def __init__(
        self,
        settings: Settings,
        log: EventLog,
        ledger: Ledger,
        metrics: Metrics,
        early: EarlySummaries,
    ) -> None:
        self.max_request_bytes = settings.max_request_mib * 2**20
        self._max_in_flight = settings.max_in_flight_mib * 2**20
        self._home = settings.home
        self._made_preparer: Preparer | None = None
        self._log = log
        # On Kafka, deleted traces are left to the projector, which spares each request a read.
        self._ledger = None if settings.kafka else ledger
        self._early, self._summarizes = early, settings.plays(Role.PROJECTOR)
        self._metrics = metrics
        self._in_flight = 0
        self._lock = threading.Lock()
        self._processes: list[PreparingProcess] = []
        # How to end each upload that is under way, and when it began.
        self._uploads: dict[Callable[[], object], float] = {}
        self._workers = ThreadPoolExecutor(_WORKERS, thread_name_prefix="intake")
        metrics.in_flight.set_function(lambda: self._in_flight)

    def redactor(self) -> Redactor:
        return self._preparer().redactor

    def accept(self, project: str, spans: Sequence[Span]) -> None:
        """Redact the spans, and return once the log has them."""
        self._append([self._preparer().spans(project, spans)])

    def submit(self, export: Export) -> Future[Prepared]:
        """Start on an OTLP request, without blocking. The future is done once the log has it."""
        began = time.monotonic()
        if len(export.body) < _APART_FROM_BYTES:
            accepted = self._workers.submit(self._accept_here, export)
        else:
            accepted = self._least_busy_process().submit(export)
        seconds = self._metrics.acknowledge_seconds
        accepted.add_done_callback(lambda _: seconds.observe(time.monotonic() - began))
        return accepted

    def require_size(self, size: int) -> None:
        if size > self.max_request_bytes:
            raise TooLargeError(
                f"The request is over the limit of {self.max_request_bytes // 2**20} MiB, counted "
                "after decompression. Send smaller batches, or raise GOLDTRACE_MAX_REQUEST_MIB."
            )

    @contextmanager
    def request(self) -> Iterator[Callable[[int], None]]:
        """Wraps the handling of one request, which must declare the bytes that it holds.

        Every failure leaves as a `GoldtraceError`: an exporter drops a batch on a 500.
        """
        held, is_open = 0, True

        def hold(size: int) -> None:
            nonlocal held
            with self._lock:
                if not is_open or self._in_flight + size > self._max_in_flight:
                    self._end_slow_uploads()
                    raise BusyError("Too many requests are being written. Send this one again.")
                self._in_flight += size
                held += size

        try:
            yield hold
        except Exception as error:
            refusal = _as_refusal(error)
            self._metrics.refused.labels(refusal.status).inc()
            raise refusal from None
        finally:
            with self._lock:
                self._in_flight -= held
                is_open = False

    @contextmanager
    def uploading(self, end: Callable[[], object]) -> Iterator[None]:
        """Wrap the wait for a body. If it is slow while others need the room, `end` is called.

        `end` may be called from any thread, and must not block.
        """
        with self._lock:
            self._uploads[end] = time.monotonic()
        try:
            yield
        finally:
            with self._lock:
                self._uploads.pop(end, None)

    def end_slow_uploads(self, if_over: int) -> None:
        """End the slow uploads, if more than that many are under way."""
        with self._lock:
            if len(self._uploads) > if_over:
                self._end_slow_uploads()

    def _end_slow_uploads(self) -> None:
        for end, began in list(self._uploads.items()):
            if time.monotonic() - began > SLOW_UPLOAD_SECONDS:
                del self._uploads[end]
                end()

    def close(self) -> None:
        self._workers.shutdown(cancel_futures=True)
        for process in self._processes:
            process.close()

    def _preparer(self) -> Preparer:
        """Made on first use, because most commands ingest nothing."""
        with self._lock:
            if self._made_preparer is None:
                rules, key = RedactionRules.from_environment(), load_key(self._home)
                most = _MOST_GROWTH * self.max_request_bytes
                self._made_preparer = Preparer(Recipe(rules, key, most, self._summarizes))
            return self._made_preparer

    def _least_busy_process(self) -> PreparingProcess:
        """Another is started only when all are busy."""
        recipe = self._preparer().recipe
        with self._lock:
            running = self._processes = [each for each in self._processes if not each.has_ended]
            if len(running) < _MOST_PROCESSES and all(each.backlog() for each in running):
                running.append(PreparingProcess(recipe, self._finish))
            return min(running, key=PreparingProcess.backlog)

    def _accept_here(self, export: Export) -> Prepared:
        prepared = self._preparer().export(export)
        self._append([prepared])
        return prepared

    def _finish(self, answers: list[Answer]) -> None:
        """One append serves all the requests that are ready."""
        failure = None
        try:
            self._append([answer for _, answer in answers if isinstance(answer, Prepared)])
        except Exception as error:
            failure = error
        for future, answer in answers:
            if isinstance(answer, Exception):
                future.set_exception(answer)
            elif failure:
                future.set_exception(failure)
            else:
                future.set_result(answer)

    def _append(self, requests: list[Prepared]) -> None:
        records = [record for prepared in requests for record in self._undeleted(prepared)]
        for prepared in requests:
            self._early.offer(prepared.summaries)
        if records:
            self._log.append(Stream.SPANS, records)
            self._metrics.accepted.inc(sum(record.weight for record in records))
        self._metrics.rejected.inc(sum(prepared.rejected for prepared in requests))

    def _undeleted(self, prepared: Prepared) -> list[Record]:
        """Keep a deleted trace's text out of the embedded log's file."""
        if self._ledger is None:
            return prepared.records
        # The one process that holds this log made every decision, so its view is never stale.
        project = prepared.project
        deleted = deleted_among(self._ledger, project, prepared.trace_ids, max_age=math.inf)
        if not deleted:
            return prepared.records
        return [kept for record in prepared.records for kept in without_traces(record, deleted)]


def _as_refusal(error: Exception) -> GoldtraceError:
    if isinstance(error, GoldtraceError):
        return error
    if isinstance(error, TimeoutError):
        return UnavailableError("The event log did not take the request in time. Send it again.")
    logger.error("An OTLP request failed", exc_info=error)
    return UnavailableError("The request failed; the server's log says why. Send it again.")


def refusal_headers(error: GoldtraceError) -> dict[str, str]:
    if isinstance(error, UnavailableError):
        return {"Retry-After": str(RETRY_SECONDS)}
    return {"WWW-Authenticate": "Bearer"} if error.status == 401 else {}

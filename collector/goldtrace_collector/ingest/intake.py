"""What the HTTP and gRPC receivers share: limits, decoding, redaction and the append."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from queue import LifoQueue
from typing import Any

from google.protobuf.message import Message
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from goldtrace_collector.ingest.early_summaries import EarlySummaries
from goldtrace_collector.ingest.preparation import Job, Prepared, Preparer, Recipe
from goldtrace_collector.ingest.preparing_process import PreparingProcess
from goldtrace_collector.log.base import EventLog, Stream
from goldtrace_collector.log.deletion_ledger import deleted_among
from goldtrace_collector.log.ledger import Ledger
from goldtrace_collector.log.span_events import storable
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
# Decoded spans take many times their bytes, so only this many requests are prepared at once.
_PREPARED_AT_ONCE = 2
# A smaller request costs less to prepare here than to send to another process.
_APART_FROM_BYTES = 64 * 1024
# How many times the largest request its spans may come to, as they are stored.
_MOST_GROWTH = 4


class BusyError(UnavailableError):
    status = 429


@dataclass(frozen=True)
class Signal:
    decode: Callable[[bytes, str], Decoded]
    response: Callable[..., Message]
    rejected_field: str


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
        self._early = early if settings.plays(Role.PROJECTOR) else None
        self._metrics = metrics
        self._in_flight = 0
        self._lock = threading.Lock()
        # Each request takes one of these in turn, even if it is too small to be sent there.
        self._idle: LifoQueue[PreparingProcess] = LifoQueue()
        for _ in range(_PREPARED_AT_ONCE):
            self._idle.put(PreparingProcess())
        # How to end each upload that is under way, and when it began.
        self._uploads: dict[Callable[[], object], float] = {}
        self._workers = ThreadPoolExecutor(_WORKERS, thread_name_prefix="intake")
        metrics.in_flight.set_function(lambda: self._in_flight)

    def redactor(self) -> Redactor:
        return self._preparer().redactor

    def _preparer(self) -> Preparer:
        """Made on first use, because most commands ingest nothing."""
        with self._lock:
            if self._made_preparer is None:
                rules, key = RedactionRules.from_environment(), load_key(self._home)
                most = _MOST_GROWTH * self.max_request_bytes
                self._made_preparer = Preparer(Recipe(rules, key, most, bool(self._early)))
            return self._made_preparer

    def accept(self, project: str, spans: Sequence[Span]) -> None:
        """Redact the spans, and return once the log has them."""
        job = Job(project, partial(Decoded, list(spans)))
        self._append(self._undeleted(job, self._preparer().prepare))

    def _append(self, prepared: Prepared) -> None:
        if self._early:
            self._early.offer(prepared.summaries)
        if prepared.records:
            self._log.append(Stream.SPANS, prepared.records)
            self._metrics.accepted.inc(sum(record.weight for record in prepared.records))

    def submit(
        self, project: str, signal: Signal, body: Callable[[], bytes], content_type: str
    ) -> Future[Message]:
        """Accepts an OTLP request on a worker thread, which also calls `body`."""
        return self._workers.submit(self._export, project, signal, body, content_type)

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
        while not self._idle.empty():
            self._idle.get().close()

    def _undeleted(self, job: Job, prepare: Callable[[Job], Prepared]) -> Prepared:
        """Keep a deleted trace's text out of the embedded log's file."""
        prepared = prepare(job)
        if self._ledger is None:
            return prepared
        # The one process that holds this log made every decision, so its view is never stale.
        deleted = deleted_among(self._ledger, job.project, prepared.trace_ids, max_age=math.inf)
        return prepare(job._replace(left_out=set(deleted))) if deleted else prepared

    def _prepare(
        self, project: str, signal: Signal, body: Callable[[], bytes], content_type: str
    ) -> Prepared:
        preparer, process = self._preparer(), self._idle.get()
        try:
            job = Job(project, partial(signal.decode, content := body(), content_type))
            if len(content) < _APART_FROM_BYTES:
                return self._undeleted(job, preparer.prepare)
            return self._undeleted(job, partial(process.prepare, preparer.recipe))
        finally:
            self._idle.put(process)

    def _export(
        self, project: str, signal: Signal, body: Callable[[], bytes], content_type: str
    ) -> Message:
        with self._metrics.acknowledge_seconds.time():
            prepared = self._prepare(project, signal, body, content_type)
            self._append(prepared)
        if not prepared.rejected:
            return signal.response()
        self._metrics.rejected.inc(prepared.rejected)
        rejection: dict[str, Any] = {
            signal.rejected_field: prepared.rejected,
            "error_message": storable(prepared.reason),
        }
        return signal.response(partial_success=rejection)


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

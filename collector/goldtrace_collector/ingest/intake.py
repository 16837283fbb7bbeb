"""The way to the log, for requests over HTTP and gRPC and for imported spans."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from google.protobuf.message import Message
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from goldtrace_collector.ingest.admission import Admission
from goldtrace_collector.ingest.early_summaries import EarlySummaries
from goldtrace_collector.ingest.preparation import Export, Prepared, Preparer, Recipe
from goldtrace_collector.ingest.preparing_process import Answer, PreparingProcess
from goldtrace_collector.log.base import EventLog, Record, Stream
from goldtrace_collector.log.deletion_ledger import deleted_among
from goldtrace_collector.log.ledger import Ledger
from goldtrace_collector.log.span_events import without_traces
from goldtrace_collector.metrics import Metrics
from goldtrace_collector.settings import Role, Settings
from goldtrace_schemas.characters import whole_characters
from goldtrace_schemas.span import Span
from goldtrace_traces.otlp import Decoded, decode_logs, decode_traces
from goldtrace_traces.redaction import RedactionRules, Redactor, load_key

_WORKERS = 8
# A smaller request costs less to prepare here than to send to another process.
_APART_FROM_BYTES = 64 * 1024
# Decoded spans take many times their bytes, and each process decodes one request at a time.
_MOST_PROCESSES = 2
# How many times the largest request its spans may come to, as they are stored.
_MOST_GROWTH = 4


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
            "error_message": whole_characters(accepted.reason),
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
        self.admission = Admission(settings, metrics)
        self._home = settings.home
        self._made_preparer: Preparer | None = None
        self._log = log
        # On Kafka, deleted traces are left to the projector, which spares each request a read.
        self._ledger = None if settings.kafka else ledger
        self._early, self._summarizes = early, settings.plays(Role.PROJECTOR)
        self._metrics = metrics
        self._lock = threading.Lock()
        self._processes: list[PreparingProcess] = []
        # Even a small request may swell, and more threads would only share the GIL.
        self._preparing_here = threading.Semaphore(2)
        self._workers = ThreadPoolExecutor(_WORKERS, thread_name_prefix="intake")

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

    def close(self) -> None:
        self._workers.shutdown(cancel_futures=True)
        for process in self._processes:
            process.close()

    def _preparer(self) -> Preparer:
        """Made on first use, because most commands ingest nothing."""
        with self._lock:
            if self._made_preparer is None:
                rules, key = RedactionRules.from_environment(), load_key(self._home)
                most = _MOST_GROWTH * self.admission.max_request_bytes
                self._made_preparer = Preparer(Recipe(rules, key, most, self._summarizes))
            return self._made_preparer

    def _least_busy_process(self) -> PreparingProcess:
        """Another is started only when all are busy."""
        recipe = self._preparer().recipe
        with self._lock:
            for process in self._processes:
                process.kill_if_stuck()
            running = self._processes = [each for each in self._processes if not each.has_ended]
            if len(running) < _MOST_PROCESSES and all(each.backlog() for each in running):
                running.append(PreparingProcess(recipe, self._finish))
            return min(running, key=PreparingProcess.backlog)

    def _accept_here(self, export: Export) -> Prepared:
        with self._preparing_here:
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
        if rejected := sum(prepared.rejected for prepared in requests):
            self._metrics.rejected.inc(rejected)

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

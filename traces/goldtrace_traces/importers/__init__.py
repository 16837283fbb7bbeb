"""Traces in files.

`records` splits a file into JSON objects. Each is OTLP, another tool's record or a line of a plain
log, and becomes spans. `convert` spools them as OTLP lines, which is also what an export holds.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from importlib import import_module
from typing import IO, Any, Protocol

import orjson

from goldtrace_schemas.errors import GoldtraceError, TooLargeError, refuse_newer
from goldtrace_schemas.span import Span
from goldtrace_traces.importers.plain_logs import LogOptions, PlainLog
from goldtrace_traces.importers.records import stream_records
from goldtrace_traces.otlp import from_json, to_json

__all__ = ["Contents", "LogOptions", "batches", "convert", "otlp_lines", "read_otlp_lines"]

# Modules of this package, each a `Reader`. A record that none takes is read as a plain log.
_READERS = ("langsmith_runs", "langfuse_traces", "tempo", "jaeger")

# On each exported line. OTLP has its readers ignore a key that they do not know.
FORMAT_KEY = "goldtraceFormat"
EXPORT_FORMAT = 1

# Together, the largest request that a collector takes by default.
MAX_SPAN_BYTES = 60 * 2**20
_BATCH_BYTES = 4 * 2**20


class Reader(Protocol):
    """The one function of a module that reads another tool's traces."""

    def read(self, record: dict[str, Any]) -> list[Span] | None:
        """Turn one JSON object into spans, or return None if this tool did not write it.

        Ids must be the same on every import. Raise `GoldtraceError` for a record that is this
        tool's and cannot be read; the caller adds the file and the line.
        """


@dataclass
class Contents:
    trace_ids: set[str] = field(default_factory=set)
    spans: int = 0
    # Metrics, and log records of no trace, which the Collector writes into the same file.
    skipped: int = 0


def otlp_lines(spans: list[Span]) -> bytes:
    """What the OpenTelemetry Collector's file exporter writes: one request a line."""
    requests = (request | {FORMAT_KEY: EXPORT_FORMAT} for request in to_json.requests(spans))
    return b"".join(orjson.dumps(request) + b"\n" for request in requests)


def read_otlp_lines(body: bytes) -> list[Span]:
    spans = []
    for request in map(from_json.parse, body.splitlines()):
        _refuse_newer_export(request)
        spans += _otlp_spans(request, Contents())
    return spans


def convert(
    files: Iterable[tuple[IO[bytes], str]], options: LogOptions, spool: IO[bytes]
) -> Contents:
    """Checks every (file, name), and writes their spans to `spool` as OTLP lines.

    Sending from the spool afterwards is what lets one bad line stop the whole import.
    """
    contents = Contents()
    for file, name in files:
        for place, spans in _read(file, name, PlainLog(options), contents):
            for span in spans:
                line = otlp_lines([span])
                if len(line) > MAX_SPAN_BYTES:
                    raise TooLargeError(
                        f"{place}: a span is over the limit of {MAX_SPAN_BYTES // 2**20} MiB."
                    )
                spool.write(line)
                if span.kind != "log":
                    contents.trace_ids.add(span.trace_id)
                    contents.spans += 1
    return contents


def batches(spool: IO[bytes]) -> Iterator[bytes]:
    spool.seek(0)
    while lines := spool.readlines(_BATCH_BYTES):
        yield b"".join(lines)


def _read(
    file: IO[bytes], name: str, log: PlainLog, contents: Contents
) -> Iterator[tuple[str, list[Span]]]:
    for place, record in stream_records(file, name):
        try:
            yield place, _spans(record, log, contents)
        except RecursionError as error:
            raise GoldtraceError(f"{place}: a value is nested too deeply.") from error
        except GoldtraceError as error:
            raise GoldtraceError(f"{place}: {error}") from error


def _spans(record: Any, log: PlainLog, contents: Contents) -> list[Span]:
    if not isinstance(record, dict):
        raise GoldtraceError("expected a JSON object. Mend or remove it.")
    _refuse_newer_export(record)
    if "resourceSpans" in record or "resourceLogs" in record:
        return _otlp_spans(record, contents)
    if "resourceMetrics" in record:
        contents.skipped += 1
        return []
    for name in _READERS:
        reader: Reader = import_module(f"{__name__}.{name}")
        if (spans := reader.read(record)) is not None:
            return spans
    return log.spans(record)


def _refuse_newer_export(record: Any) -> None:
    if isinstance(record, dict):
        refuse_newer("this export", record.get(FORMAT_KEY), EXPORT_FORMAT)


def _otlp_spans(request: Any, contents: Contents) -> list[Span]:
    spans, logs = from_json.spans(request), from_json.logs(request)
    if spans.rejected or logs.rejected > logs.of_no_trace:
        raise GoldtraceError(spans.reason or logs.reason)
    contents.skipped += logs.of_no_trace
    return spans.spans + logs.spans

"""Traces between files and the store. Both ways spool, so that the home is held only briefly."""

import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any

from goldtrace.client import Client, connect
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.wording import counted
from goldtrace_traces.importers import LogOptions, batches, convert

_SETTLE_SECONDS = 30


@dataclass(frozen=True)
class Imported:
    traces: int
    spans: int
    new_spans: int
    deleted_spans: int  # left out, since their traces were deleted for good
    skipped: int


def import_traces(files: Iterable[tuple[IO[bytes], str]], options: LogOptions) -> Imported:
    with tempfile.TemporaryFile() as spool:
        try:
            contents = convert(files, options, spool)
        except GoldtraceError as error:
            raise GoldtraceError(f"{error} Nothing was imported.") from error
        if not spool.tell():
            raise GoldtraceError("There is no trace in what was given, so nothing was imported.")
        with connect() as client:
            new, deleted = _send(client, batches(spool))
    return Imported(len(contents.trace_ids), contents.spans, new, deleted, contents.skipped)


def _send(client: Client, bodies: Iterator[bytes]) -> tuple[int, int]:
    new = deleted = 0
    for body in bodies:
        try:
            reply = client.traces.import_lines(body)
            new, deleted = new + reply.new_spans, deleted + reply.deleted_spans
        except GoldtraceError as error:
            if not new:
                raise
            raise GoldtraceError(
                f"{error} {counted(new, 'span')} had been stored; import again to add the rest."
            ) from error
    # So that the next command sees them. A busy server may never be quite level.
    deadline = time.monotonic() + _SETTLE_SECONDS
    while new and client.operations.status().lag and time.monotonic() < deadline:
        time.sleep(0.1)
    return new, deleted


def export_traces(
    prefixes: Sequence[str], filters: dict[str, Any], limit: int | None, spool: IO[bytes]
) -> int:
    """Those named, or else those that match. Returns how many, with `spool` rewound."""
    with connect() as client:
        ids = [client.traces.get(prefix).trace_id or "" for prefix in prefixes]
        ids = ids or [trace.trace_id for trace in client.traces.list(limit, **filters)]
        spool.writelines(client.traces.export_lines(ids))
    spool.seek(0)
    return len(ids)
